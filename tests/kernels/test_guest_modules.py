"""`quantize` and `LSTM` among PyTorch's other tools: tracers, pruning and norms, hooks, and offloading."""

import copy
import io
import pickle
import weakref

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn.utils import parametrizations, parametrize, prune
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from fused_kernels import LSTM, BiLSTM, quantize
from tests.kernels.parity import assert_identical, needs_numba
from tests.kernels.test_quantize import by_definition, error, kernel

pytestmark = [
    needs_numba,
    pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*is deprecated", "ignore:LSTM with proj"),
]


class Caller(nn.Module):
    """Calls a batch-first LSTM in one of its forms, and gives plain tensors."""

    def __init__(self, lstm, form):
        super().__init__()
        self.lstm, self.form = lstm, form

    def forward(self, x, lengths):
        if self.form == "packed":
            output, state = self.lstm(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
            return pad_packed_sequence(output, batch_first=True)[0], *state
        if self.form == "state":
            output, state = self.lstm(x, self.lstm(x)[1])
        elif self.form == "unbatched":
            output, state = self.lstm(x[0])
        else:
            output, state = self.lstm(x, lengths=lengths)
        return output, *state


def batch(B, T):
    return torch.randn(B, T, 5), torch.randint(1, T + 1, (B,)).index_fill(0, torch.tensor(1), T)


def traced(module, inputs):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(module, inputs), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


def exported(module, inputs):
    B, T = Dim("B"), Dim("T")
    return torch.export.export(module, inputs, dynamic_shapes=({0: B, 1: T}, {0: B})).module()


@pytest.mark.parametrize(
    ("record", "form", "options"),
    [
        (traced, "state", {"num_layers": 2, "bidirectional": True}),
        (traced, "lengths", {"bias": False, "proj_size": 3}),
        (traced, "unbatched", {"proj_size": 3}),
        (traced, "packed", {"bidirectional": True}),
        (exported, "state", {"bias": False}),
        (exported, "lengths", {"num_layers": 2, "bidirectional": True, "proj_size": 3}),
    ],
)
def test_a_quantized_graph_is_right_at_any_length_and_batch(record, form, options):
    module = quantize(Caller(nn.LSTM(5, 6, batch_first=True, **options), form))
    graph = record(module, batch(3, 4))
    for inputs in (batch(2, 9), batch(5, 2)):
        with kernel():
            found = graph(*inputs)
        assert_identical(found, module(*inputs))
    with pytest.raises(RuntimeError, match="quantized LSTM has no gradient"):
        graph(inputs[0].requires_grad_(), inputs[1])[0].sum().backward()


def test_a_traced_quantized_graph_refuses_sizes_that_its_kernel_would_overrun():
    graph, (x, lengths) = traced(quantize(Caller(BiLSTM(5, 6), "lengths")), batch(3, 4)), batch(3, 4)
    with pytest.raises(RuntimeError, match="input must have 5 features, got 4"):
        graph(x[:, :, :4], lengths)
    with pytest.raises(RuntimeError, match=r"lengths must have shape \[3\]"):
        graph(x, lengths[:2])


@pytest.mark.parametrize("form", ["state", "lengths", "packed"])
@pytest.mark.parametrize(("backend", "proj_size"), [("auto", 0), ("auto", 3), ("numba", 0)])
def test_a_trace_of_lstm_is_right_at_any_length_and_batch(backend, proj_size, form):
    module = Caller(LSTM(5, 6, batch_first=True, bidirectional=True, proj_size=proj_size, backend=backend), form)
    graph = torch.jit.trace(module, batch(3, 4))
    for inputs in (batch(2, 9), batch(5, 2)):
        torch.testing.assert_close(graph(*inputs), module(*inputs))


def pruned_direction(lstm, name):
    prune.l1_unstructured(nn.utils.weight_norm(lstm, name), f"{name}_v", 0.1)


COMPUTED = {
    "prune": lambda lstm, name: prune.l1_unstructured(lstm, name, 0.5),
    "weight_norm": nn.utils.weight_norm,
    "spectral_norm": nn.utils.spectral_norm,
    "weight_norm, then prune": pruned_direction,
    "parametrized weight_norm": parametrizations.weight_norm,
    "parametrized spectral_norm": parametrizations.spectral_norm,
    "parametrized dropout": lambda lstm, name: parametrize.register_parametrization(lstm, name, nn.Dropout()),
}


@pytest.mark.parametrize("kind", [LSTM, BiLSTM])
@pytest.mark.parametrize("way", COMPUTED)
def test_a_computed_weight_is_rounded_as_a_call_would_compute_it(way, kind):
    def made():
        lstm = LSTM(5, 6, batch_first=True) if kind is LSTM else BiLSTM(5, 6)
        COMPUTED[way](lstm, "weight_ih_l0")
        return Caller(lstm, "lengths")

    module, inputs = made(), batch(3, 4)
    module.load_state_dict(stored := made().state_dict())
    quantised = quantize(module)
    assert_identical(module.state_dict(), stored)
    assert all(each.training for each in module.modules())
    with torch.no_grad():
        module.eval()(*inputs)  # a hook that reads a later one's result is right from the second call
        assert error(quantised(*inputs), module(*inputs)) < 0.03
    quantised.load_state_dict(pickle.loads(pickle.dumps(quantised)).state_dict())


def test_a_pruned_layer_beside_the_lstm_is_copied():
    model = nn.Sequential(prune.l1_unstructured(nn.Linear(5, 5), "weight", 0.5), nn.LSTM(5, 6))
    x = torch.randn(4, 3, 5)
    with torch.no_grad():
        assert error([quantize(model)(x)[0]], [model(x)[0]]) < 0.03


def test_what_changes_a_call_in_an_unknown_way_is_refused():
    lstm = nn.LSTM(5, 6)
    lstm.raw = lstm.weight_hh_l0
    del lstm.weight_hh_l0
    lstm.weight_hh_l0 = 2 * lstm.raw
    lstm.register_forward_pre_hook(lambda module, _: setattr(module, "weight_hh_l0", 2 * module.raw))
    with pytest.raises(TypeError, match="module.0.weight_hh_l0 is not a parameter"):
        quantize(nn.Sequential(lstm))
    lstm = nn.LSTM(5, 6)
    lstm.forward = lambda x: nn.LSTM.forward(lstm, 2 * x)
    with pytest.raises(TypeError, match="whose own forward would be lost"):
        quantize(lstm)


def test_hooks_are_kept_with_their_options():
    lstm, x, seen = nn.LSTM(5, 6), torch.randn(4, 3, 5), []
    plain, lstm.gain = quantize(lstm), 3
    lstm.register_forward_pre_hook(lambda _, args, kwargs: ((2 * args[0],), kwargs), with_kwargs=True)
    lstm.register_forward_hook(lambda module, _, result: module.gain * result[0])
    lstm.register_forward_hook(lambda module, *_: seen.append(module), always_call=True)
    lstm.register_load_state_dict_pre_hook(lambda module, *_: seen.append(module))
    quantised = quantize(lstm)
    assert_identical(quantised(x), 3 * plain(2 * x)[0])
    with pytest.raises(ValueError, match="input must have shape"):
        quantised(x[:, :, :4])
    quantised.load_state_dict(plain.state_dict())
    assert seen == [quantised] * 3


def test_a_hook_that_is_a_method_of_the_model_belongs_to_the_copy():
    class Model(nn.Sequential):
        def note(self, _, __, result):
            self.noted = result

    model = Model(nn.LSTM(5, 6))
    model[0].register_forward_hook(model.note)
    quantised = quantize(model)
    assert quantised(torch.randn(4, 3, 5)) is quantised.noted and not hasattr(model, "noted")


@pytest.mark.parametrize(
    "change",
    [
        lambda lstm: lstm.weight_hh_l1.neg_(),
        lambda lstm: lstm.weight_ih_l0_scale.data.mul_(2),
        lambda lstm: lstm.bias_l1.numpy().fill(0.5),
        lambda lstm: setattr(lstm, "weight_ih_l0", lstm.weight_ih_l0.flip(0)),
    ],
)
@torch.no_grad()
def test_a_change_to_a_quantized_buffer_is_followed(change):
    quantised, x = quantize(nn.LSTM(5, 6, 2)), torch.randn(4, 3, 5)
    before = quantised(x)[0]
    change(quantised)
    with kernel():
        found = quantised(x)[0]
    assert error([found], [before]) > 0.05 and found.equal(copy.deepcopy(quantised)(x)[0])


@torch.no_grad()
def test_a_float_weight_in_a_quantized_lstm_is_refused():
    for quantised in (quantize(nn.LSTM(5, 6)), by_definition(quantize(nn.LSTM(5, 6)))):
        quantised.weight_hh_l0 = torch.randn(24, 6) / 10
        with pytest.raises(TypeError, match="weight_hh must have dtype torch.int8"):
            quantised(torch.randn(4, 3, 5))


@pytest.mark.parametrize("mode", ["inference", "training", "quantized"])
def test_weights_can_be_freed_and_restored_between_calls(mode):
    lstm, (x, lengths) = LSTM(5, 6, batch_first=True, bidirectional=True), batch(3, 4)
    lstm = quantize(lstm) if mode == "quantized" else lstm
    with torch.set_grad_enabled(mode == "training"):
        expected = lstm(x, lengths=lengths)
        for tensor in (x, lengths, *lstm.state_dict().values()):
            kept, storage = tensor.clone(), tensor.untyped_storage()
            storage.resize_(0)
            storage.resize_(kept.nbytes)
            tensor.copy_(kept)
        assert_identical(lstm(x, lengths=lengths), expected)


@pytest.mark.parametrize("mode", ["inference", "training", "quantized"])
def test_freed_weights_are_not_read(mode):
    lstm, x = quantize(LSTM(5, 6)) if mode == "quantized" else LSTM(5, 6), torch.randn(4, 3, 5)
    with torch.set_grad_enabled(mode == "training"):
        lstm(x)
        lstm.weight_hh_l0.untyped_storage().resize_(0)
        with pytest.raises(RuntimeError, match="weights have been freed"):
            lstm(x)


@torch.no_grad()
def test_a_call_keeps_no_weight_alive():
    lstm = LSTM(5, 6)
    with kernel():
        lstm(torch.randn(4, 3, 5))
    storage = weakref.ref(lstm.weight_hh_l0.untyped_storage())
    lstm.weight_hh_l0.data = torch.zeros(24, 6)
    assert storage() is None
