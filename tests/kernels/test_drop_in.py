"""`LSTM` against `nn.LSTM`."""

import copy
import io
import pickle
import warnings

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pack_sequence, pad_packed_sequence

from fused_kernels import LSTM, BiLSTM
from tests.kernels.parity import (
    BACKENDS,
    DEVICE,
    KERNEL_BACKENDS,
    ON_GPU,
    assert_identical,
    differentiate,
    launches,
    needs_numba,
)

OPTIONS = st.fixed_dictionaries(
    {
        "input_size": st.integers(1, 9),
        "hidden_size": st.integers(3, 18),
        "num_layers": st.integers(1, 3),
        "bias": st.booleans(),
        "batch_first": st.booleans(),
        "dropout": st.sampled_from([0.0, 0.5, 1.0]),
        "bidirectional": st.booleans(),
        "proj_size": st.sampled_from([0, 0, 0, 2]),
        "dtype": st.sampled_from([torch.float32, torch.float32, torch.float64]),
    }
)
FORMS = ["dense", "unbatched", "packed", "packed in order", "lengths"]


def pair(*args, backend="auto", **options):
    with warnings.catch_warnings(action="ignore"):  # dropout with one layer
        theirs = nn.LSTM(*args, device=DEVICE, **options)
        ours = LSTM(*args, device=DEVICE, backend=backend, **options)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def run(module, form, lengths, x, *hx):
    """x is batch-major. Everything that the call returns, as tensors."""
    hx, first = hx or None, module.batch_first
    if form == "unbatched":
        output, state = module(x[0], hx and (hx[0][:, 0], hx[1][:, 0]))
        return output, *state
    x = x if first else x.transpose(0, 1)
    if form == "dense" or (form == "lengths" and type(module) is not nn.LSTM):
        output, state = module(x, hx, **({"lengths": lengths} if form == "lengths" else {}))
        assert first or output.is_contiguous()
        return output, *state
    output, state = module(pack_padded_sequence(x, lengths, first, enforce_sorted=form == "packed in order"), hx)
    assert isinstance(output, PackedSequence)
    return pad_packed_sequence(output, first, total_length=x.shape[first])[0], *state


@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
@pytest.mark.parametrize("forms", [[form] for form in FORMS] if ON_GPU else [FORMS], ids=" or ".join)
@pytest.mark.filterwarnings("ignore:LSTM")
def test_is_nn_lstm(backend, forms):
    """On a GPU nearly every example compiles new kernels, so there the forms are tests that can run side by side."""
    lengths, interpreted = st.lists(st.integers(1, 3), min_size=1, max_size=4), backend == "triton" and not ON_GPU
    drawn = given(st.just(backend), OPTIONS, st.sampled_from(forms), lengths, st.booleans(), st.integers(0, 1))
    examples = 25 if interpreted else 12 * len(forms)
    settings(suppress_health_check=list(HealthCheck), max_examples=examples)(drawn(compare_with_nn_lstm))()


def compare_with_nn_lstm(backend, options, form, lengths, with_state, spare):
    named = backend not in ("auto", "eager")
    options = options | ({"proj_size": 0, "dtype": torch.float32} if named else {})
    if backend == "triton":
        options["num_layers"] = min(options["num_layers"], 2 if len(lengths) == 2 else 1)  # the interpreter is slow
    torch.manual_seed(0)
    ours, theirs = pair(**options, backend=backend)
    lengths = torch.tensor(sorted(lengths, reverse=True) if form == "packed in order" else lengths)
    B, layers = len(lengths), ours.num_layers * (1 + ours.bidirectional)
    shapes = [(B, int(lengths.max()) + spare, ours.input_size)]
    shapes += [(layers, B, ours.proj_size or ours.hidden_size), (layers, B, ours.hidden_size)] * with_state
    inputs = [torch.randn(shape, device=DEVICE, dtype=options["dtype"]) for shape in shapes]

    def evaluate(module):
        # At 0 and 1 dropout draws nothing. cuDNN has no backward pass in evaluation mode.
        module.dropout = 0.0 if options["dropout"] == 0.5 else module.dropout
        leaves = [x.clone().requires_grad_() for x in inputs]
        outputs = run(module, form, lengths, *leaves)
        torch.manual_seed(1)
        incoming = [torch.randn(x.shape).to(x) for x in outputs]
        gradients = torch.autograd.grad(outputs, [*leaves, *module.parameters()], incoming)
        module.dropout = options["dropout"]
        with torch.no_grad():
            return outputs, gradients, run(module.eval(), form, lengths, *inputs)

    with launches(*["lstm_forward", "lstm_backward"] * named, backend=backend):
        found = evaluate(ours)
    torch.testing.assert_close(found, evaluate(theirs))


def test_has_the_attributes_and_the_first_weights_of_nn_lstm():
    made = []
    for kind in (LSTM, nn.LSTM):
        torch.manual_seed(0)
        made.append(kind(3, 4, 2, False, True, 0.25, True, dtype=torch.float64))
    ours, theirs = made
    assert isinstance(ours, nn.LSTM) and set(dir(theirs)) <= set(dir(ours)) and repr(ours) == repr(theirs)
    assert_identical((ours.state_dict(), ours.all_weights), (theirs.state_dict(), theirs.all_weights))


@pytest.mark.parametrize("backend", KERNEL_BACKENDS)
class TestOnKernels:
    def test_dropout_falls_between_layers_at_its_rate(self, backend):
        """The second layer is made to pass each input through, so a dropped one shows as a zero."""
        ours = LSTM(2, 32, 2, bias=False, dropout=0.25, backend=backend, device=DEVICE)
        with torch.no_grad():
            ours.weight_ih_l1.copy_(torch.eye(32).repeat(4, 1))
        with launches("lstm_forward", backend=backend):
            output, (h_n, _) = ours(torch.randn(1, 64, 2, device=DEVICE))
        assert (output == 0).float().mean().item() == pytest.approx(0.25, abs=0.04) and h_n[0].all()

    @pytest.mark.parametrize(
        "change",
        [
            lambda module: parametrizations.weight_norm(module, "weight_hh_l0"),
            lambda module: prune.l1_unstructured(module, "weight_ih_l0", 0.5),
            copy.deepcopy,
            lambda module: pickle.loads(pickle.dumps(module)),
        ],
    )
    def test_pytorchs_tools_work_on_it(self, backend, change):
        (ours, theirs), x = map(change, pair(3, 4, backend=backend)), torch.randn(3, 2, 3, device=DEVICE)
        ours.flatten_parameters()
        with launches("lstm_backward", backend=backend):
            for module in (ours, theirs):
                for _ in range(2):
                    module(x)[0].sum().backward()
                    torch.optim.SGD(module.parameters(), 0.1).step()
        torch.testing.assert_close(ours(x), theirs(x))

    def test_proj_size_is_refused_by_name(self, backend):
        with pytest.raises(RuntimeError, match='proj_size; use backend="auto"'):
            LSTM(3, 4, proj_size=2, backend=backend)

    def test_autocast(self, backend):
        (ours, theirs), x = pair(3, 4, 2, backend=backend), torch.randn(3, 2, 3, device=DEVICE)
        with launches("lstm_forward", backend=backend), torch.autocast(DEVICE.type, torch.float16):
            output = ours(x, (torch.zeros(2, 2, 4, device=DEVICE),) * 2)[0]
        torch.testing.assert_close(output, theirs(x)[0].half(), rtol=0, atol=2e-3)


@pytest.mark.parametrize("proj_size", [0, 2])
@pytest.mark.filterwarnings("ignore:LSTM")
def test_a_length_of_0_keeps_the_state_and_padding_is_never_read(proj_size):
    ours, theirs = pair(3, 4, 2, batch_first=True, bidirectional=True, proj_size=proj_size)
    x, *hx = (torch.randn(shape, device=DEVICE) for shape in ((2, 5, 3), (4, 2, proj_size or 4), (4, 2, 4)))
    x[0], x[1, 3:] = float("nan"), float("nan")
    (output, h_n, c_n), gradients = differentiate(lambda *xs: run(ours, "lengths", [0, 3], *xs), [x, *hx], None)
    assert_identical((h_n[:, 0], c_n[:, 0]), (hx[0][:, 0], hx[1][:, 0]))
    assert not output[0].any() and not output[1, 3:].any() and all(x.isfinite().all() for x in gradients)
    torch.testing.assert_close(output[1, :3], theirs(x[1, :3], (hx[0][:, 1].contiguous(), hx[1][:, 1].contiguous()))[0])


@pytest.mark.parametrize("backend", KERNEL_BACKENDS)
def test_a_replica_has_no_parameters_and_runs_the_kernel(backend):
    ours, x = LSTM(3, 4, backend=backend).to(DEVICE), torch.randn(5, 2, 3, device=DEVICE)
    replica = ours._replicate_for_data_parallel()  # as DataParallel does for each GPU
    for name, weight in ours.named_parameters():
        setattr(replica, name, weight * 1)
    assert not list(replica.parameters())
    with launches("lstm_forward", backend=backend):
        output = replica(x)[0]
    assert_identical([output], [ours(x)[0]])
    assert torch.autograd.grad(output.sum(), ours.weight_hh_l0)[0].any()


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_torchscript_gets_a_plain_lstm_and_leaves_ours_as_it_was():
    ours, x, file = LSTM(3, 4), torch.randn(5, 2, 3), io.BytesIO()
    torch.jit.save(torch.jit.script(nn.Sequential(ours)), file)
    file.seek(0)
    torch.testing.assert_close(torch.jit.load(file)(x), ours(x, lengths=[5, 5]))


@pytest.mark.parametrize(
    "arguments",
    [
        (torch.zeros(5, 2, 9),),
        (torch.zeros(3),),
        (torch.zeros(5, 2, 3, dtype=torch.float16),),
        (torch.zeros(5, 2, 3), (torch.zeros(1, 3, 4),) * 2),
        (torch.zeros(5, 2, 3), (torch.zeros(2, 4),) * 2),
        (torch.zeros(5, 3), (torch.zeros(1, 1, 4),) * 2),
    ],
)
def test_bad_input_raises_what_nn_lstm_raises(arguments):
    with pytest.raises(Exception) as expected:
        nn.LSTM(3, 4)(*arguments)
    for gradients in (True, False):
        with pytest.raises(expected.type), torch.set_grad_enabled(gradients):
            LSTM(3, 4)(*arguments)


@needs_numba
@pytest.mark.parametrize("form", ["dense", "packed", "lengths"])
def test_auto_takes_the_kernel_for_wide_layers_too(form):
    (ours, theirs), x = pair(3, 257), torch.randn(2, 3, 3)
    with torch.no_grad(), launches("lstm_forward", backend="numba"):
        torch.testing.assert_close(*(run(module, form, torch.tensor([3, 2]), x) for module in (ours, theirs)))


def test_packed_input_of_the_wrong_width_is_refused():
    with pytest.raises(RuntimeError, match="input_size"):
        LSTM(3, 4)(pack_sequence([torch.zeros(2, 9)]))


@pytest.mark.parametrize("lengths", [[1], [1, 6], [-1, 1], [1.0, 2.0]])
def test_bad_lengths_are_named(lengths):
    with pytest.raises((TypeError, ValueError), match="^lengths must"):
        LSTM(3, 4)(torch.zeros(5, 2, 3), lengths=lengths)


def test_a_parameter_of_the_wrong_shape_is_refused():
    ours = LSTM(3, 4)
    ours.bias_hh_l0 = nn.Parameter(torch.zeros(2))
    with pytest.raises((RuntimeError, ValueError), match="16"):
        ours(torch.zeros(5, 2, 3))


def test_bilstm_resets_and_flattens_as_nn_lstm_does():
    modules = BiLSTM(3, 4), nn.LSTM(3, 4, bidirectional=True)
    for module in modules:
        torch.manual_seed(5)
        module.reset_parameters()
        module.flatten_parameters()
    assert_identical(*(module.state_dict() for module in modules))
