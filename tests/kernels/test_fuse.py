"""`fuse`, on models that use what PyTorch offers."""

import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

from fused_kernels import LSTM, fuse, quantize
from tests.kernels.parity import assert_identical, launches, needs_numba

pytestmark = [needs_numba, pytest.mark.filterwarnings("ignore:.*is deprecated")]


class Encoder(nn.LSTM):
    """A subclass that leaves the call as it is."""

    def __init__(self, width):
        super().__init__(width, width)
        self.gain = nn.Parameter(torch.ones(()))

    def width(self):
        return self.hidden_size


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = nn.LSTM(6, 6, 2), nn.LSTM(6, 6), Encoder(6)
        self.second.weight_hh_l0 = self.first.weight_hh_l1
        self.again = nn.ModuleList([self.first])

    def forward(self, x):
        x = self.second(self.first(x)[0])[0]
        return self.third(self.again[0](x)[0])[0] * self.third.gain


def kernels(*names):
    return launches("lstm_forward", *names, backend="numba")


def train(model, optimiser, x):
    for _ in range(2):
        optimiser.zero_grad()
        model(x).square().sum().backward()
        optimiser.step()


def test_modules_and_parameters_stay_the_same_objects():
    model = Model()
    modules, parameters, stored = list(model.modules()), list(model.parameters()), copy.deepcopy(model.state_dict())
    assert fuse(fuse(model)) is model and list(model.modules()) == modules
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    assert type(model.first) is type(model.second) is LSTM and model.again[0] is model.first
    assert isinstance(model.third, Encoder) and isinstance(model.third, LSTM) and model.third.width() == 6
    assert type(Encoder(6)) is Encoder and type(fuse(nn.LSTM(3, 4))) is LSTM
    assert_identical(model.state_dict(), stored)
    Model().load_state_dict(model.state_dict())
    model.load_state_dict(Model().state_dict())


@pytest.mark.parametrize(
    "prepare",
    [
        lambda lstm: None,
        lambda lstm: prune.l1_unstructured(lstm, "weight_ih_l0", 0.5),
        lambda lstm: nn.utils.weight_norm(lstm, "weight_ih_l0"),
        lambda lstm: parametrizations.weight_norm(lstm, "weight_ih_l0"),
        lambda lstm: lstm.register_forward_hook(lambda _, __, result: (2 * result[0], result[1])),
        lambda lstm: lstm.register_forward_pre_hook(lambda _, args: (args[0] + 1,)),
        lambda lstm: lstm.weight_ih_l0.register_hook(lambda gradient: 3 * gradient),
    ],
)
def test_an_optimiser_from_before_goes_on_training_the_same_model(prepare):
    x, results = torch.randn(5, 2, 6), []
    for convert in (lambda model: model, fuse):
        torch.manual_seed(1)
        model = Model()
        for lstm in (model.first, model.third):
            prepare(lstm)
        optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        train(model, optimiser, x)
        with kernels("lstm_backward") if convert is fuse else launches():
            train(convert(model), optimiser, x)
        with torch.no_grad():
            results.append((model.eval()(x), model.state_dict()))
    assert isinstance(model.first, LSTM) and isinstance(model.third, LSTM)
    torch.testing.assert_close(*results)


def saved_whole(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), saved_whole])
def test_a_copy_is_fused_too_and_keeps_its_ties(copied):
    model, x = fuse(Model()), torch.randn(5, 2, 6)
    other = copied(model)
    assert type(other.third) is type(model.third) and other.again[0] is other.first
    assert other.second.weight_hh_l0 is other.first.weight_hh_l1 is not model.first.weight_hh_l1
    with kernels():
        assert_identical(other(x), model(x))


@pytest.mark.parametrize("make", [lambda: nn.LSTM(6, 6), lambda: Encoder(6)])
def test_a_parametrization_can_be_copied_and_removed_and_earlier_copies_are_left(make):
    lstm, x = parametrizations.weight_norm(make(), "weight_hh_l0"), torch.randn(5, 2, 6)
    lstm.requires_grad_(False)(x)  # so that the weight that it last computed can be copied
    earlier = copy.deepcopy(lstm)
    with kernels():
        torch.testing.assert_close(copy.deepcopy(fuse(lstm))(x), earlier(x))
    parametrize.remove_parametrizations(lstm, "weight_hh_l0")
    assert not isinstance(earlier, LSTM) and type(lstm) is type(fuse(make()))
    with kernels():
        torch.testing.assert_close(lstm(x), earlier(x))


@torch.no_grad()
def test_a_fused_model_can_be_scripted_and_quantized():
    model, x = fuse(Model()), torch.randn(5, 2, 6)
    torch.testing.assert_close(torch.jit.script(nn.Sequential(model.first))(x), model.first(x))
    for lstm in (model.first, model.third):
        assert 0 < (quantize(lstm)(x)[0] - lstm(x)[0]).abs().max() < 0.02


def test_a_module_that_calls_in_its_own_way_is_left_alone():
    class OwnForward(nn.LSTM):
        def forward(self, x):
            return super().forward(x)[0]

    class OwnOrder(nn.LSTM):
        def permute_hidden(self, hx, permutation):
            return hx

    patched, named = nn.LSTM(3, 4), nn.LSTM(3, 4)
    patched.forward = lambda x: nn.LSTM.forward(patched, 2 * x)
    named.backend = "mine"
    model = nn.ModuleList([OwnForward(3, 4), OwnOrder(3, 4), patched, named, nn.GRU(3, 4), LSTM(3, 4, backend="eager")])
    kinds = list(map(type, model))
    assert list(map(type, fuse(model))) == kinds and model[-1].backend == "eager"


def test_what_is_no_module_is_refused():
    with pytest.raises(TypeError, match="model must be an nn.Module, got dict"):
        fuse({})
