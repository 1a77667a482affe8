"""Inference by the shortcut: a few frames at a time, on weights that are read where they lie."""

import copy

import pytest
import torch
from torch import nn

from fused_kernels import LSTM, quantize
from tests.kernels.guards import fenced
from tests.kernels.parity import assert_identical, needs_numba, strided
from tests.kernels.test_drop_in import pair
from tests.kernels.test_quantize import error, kernel
from tests.kernels.test_teams import thread_count

pytestmark = [needs_numba, pytest.mark.filterwarnings("ignore:LSTM with projections")]


@pytest.fixture(autouse=True)
def only_the_shortcut(monkeypatch):
    """The general path launches through `launch.call`."""
    monkeypatch.setattr("fused_kernels.cpu.launch.call", None)
    with torch.no_grad():
        yield


def streamed(module, x, frames):
    outputs, state = [], None
    for chunk in x.split(frames):
        output, state = module(chunk, state)
        outputs.append(output)
    return torch.cat(outputs), *state


@pytest.mark.parametrize(("inputs", "units"), [(1, 1), (3, 17), (40, 32), (77, 100)])
@pytest.mark.parametrize(("batch", "frames"), [((), 1), ((1,), 3), ((2,), 2), ((3,), 4)])
def test_with_numba_a_stream_gives_the_whole_sequences_result(inputs, units, batch, frames):
    (ours, theirs), x = pair(inputs, units, 2), torch.randn(7, *batch, inputs)
    with kernel():
        torch.testing.assert_close(streamed(ours, strided(x), frames), streamed(theirs, x, 7))
    quantised = quantize(ours)
    assert_identical(streamed(quantised, x, frames), streamed(quantised, x, 7))


@pytest.mark.parametrize("rounded", [False, True])
def test_with_numba_a_wide_frame_is_shared_among_threads(rounded):
    from fused_kernels.lstm.cpu import plans
    from fused_kernels.lstm.roles import Shape

    (ours, theirs), x = pair(300, 520), torch.randn(2, 1, 300)
    module = quantize(ours) if rounded else ours
    assert plans.forward(Shape(1, 300, 520, 520, rounded, rounded), 1, 1, True, 3).workers == 3
    with thread_count(1):
        expected = streamed(module, x, 1)
    with thread_count(3):
        assert_identical(streamed(module, x, 1), expected)
    assert error(expected, streamed(theirs, x, 2)) < (0.03 if rounded else 2e-6)


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(("inputs", "units"), [(1, 2), (7, 9), (5, 19), (37, 35), (67, 65)])
@pytest.mark.parametrize("kind", ["fp32", "int8", "int8, projected"])
def test_with_numba_nothing_outside_a_tensor_is_touched(kind, inputs, units, at_end, monkeypatch):
    lstm = LSTM(inputs, units, 2, bidirectional=True, proj_size=units - 1 if "projected" in kind else 0)
    lstm = lstm if kind == "fp32" else quantize(lstm)
    hx = torch.randn(4, 2, lstm.proj_size or units), torch.randn(4, 2, units)
    calls = [(torch.randn(T, 2, inputs), hx) for T in (1, 5)]
    expected = [lstm(*call) for call in calls]
    for tensor in (*lstm.parameters(), *lstm.buffers()):
        tensor.data = fenced(tensor.data.flatten(), at_end).view(tensor.shape)
    monkeypatch.setattr(
        torch.Tensor, "new_empty", lambda _, *size: fenced(torch.full(size, torch.nan), at_end).view(size)
    )
    for (x, state), results in zip(calls, expected, strict=True):
        x, *state = (fenced(each, at_end).view(each.shape) for each in (x, *state))
        assert_identical(lstm(x, state), results)


def transpose_in_place(lstm):
    """The same address and the same shape."""
    lstm.weight_ih_l0.data = lstm.weight_ih_l0.data.t()


@pytest.mark.parametrize("steps", [1, 6])
@pytest.mark.parametrize(
    "change",
    [
        lambda lstm: lstm.weight_hh_l0.mul_(2),
        lambda lstm: lstm.weight_ih_l0.data[-1, -1].add_(1),
        lambda lstm: lstm.bias_hh_l0.detach().numpy().fill(0.5),
        lambda lstm: setattr(lstm.weight_hh_l0, "data", torch.randn(16, 4)),
        lambda lstm: setattr(lstm, "weight_hh_l0", nn.Parameter(torch.randn(16, 4))),
        lambda lstm: lstm.load_state_dict(nn.LSTM(16, 4).state_dict()),
        lambda lstm: lstm.load_state_dict(nn.LSTM(16, 4).state_dict(), assign=True),
        lambda lstm: torch.utils.swap_tensors(lstm.bias_ih_l0, nn.Parameter(torch.randn(16))),
        transpose_in_place,
    ],
)
def test_any_change_to_the_weights_is_followed(change, steps, monkeypatch):
    lstm, x, hx = LSTM(16, 4), torch.randn(steps, 1, 16), tuple(torch.randn(2, 1, 1, 4))
    lstm._flat_weight_refs = [None] * 4  # `swap_tensors` refuses a tensor that has weak references
    before = lstm(x, hx)[0]
    change(lstm)
    monkeypatch.undo()
    theirs = nn.LSTM(16, 4)
    theirs.load_state_dict(lstm.state_dict())
    with kernel():
        found = lstm(x, hx)
    assert not found[0].equal(before)
    torch.testing.assert_close(found, theirs(x, hx))


@pytest.mark.parametrize(
    "change",
    [
        lambda lstm: lstm.weight_hh_l0.neg_(),
        lambda lstm: lstm.weight_ih_l0.data.neg_(),
        lambda lstm: lstm.weight_hh_l0_scale.numpy().fill(0.01),
        lambda lstm: setattr(lstm, "weight_ih_l0", lstm.weight_ih_l0.flip(0)),
        lambda lstm: lstm.load_state_dict(quantize(nn.LSTM(16, 4)).state_dict()),
    ],
)
def test_a_frame_follows_any_change_to_quantized_buffers(change):
    lstm, x, hx = quantize(nn.LSTM(16, 4)), torch.randn(1, 1, 16), tuple(torch.randn(2, 1, 1, 4))
    before = lstm(x, hx)[0]
    change(lstm)
    assert not lstm(x, hx)[0].equal(before)
    assert_identical(lstm(x, hx), copy.deepcopy(lstm)(x, hx))


def test_a_weight_that_shrinks_where_it_lies_is_refused():
    lstm, x = LSTM(16, 4), torch.randn(1, 1, 16)
    lstm(x)
    lstm.weight_hh_l0.data = lstm.weight_hh_l0.data[:8]
    with pytest.raises(ValueError, match=r"weight_hh must have shape \[16, 4\], got \[8, 4\]"):
        lstm(x)


def test_results_are_not_overwritten_by_later_frames():
    lstm, x = LSTM(3, 4), torch.randn(2, 1, 1, 3)
    first = lstm(x[0])
    kept = copy.deepcopy(first)
    lstm(x[1], first[1])
    assert_identical(first, kept)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("where", ["x", "h_0", "weight_ih_l0", "weight_hh_l0"])
def test_with_numba_a_frame_spreads_what_is_not_finite_as_pytorch_does(where, value):
    (ours, theirs), x, hx = pair(19, 21), torch.randn(1, 2, 19), tuple(torch.randn(2, 1, 2, 21))
    {"x": x[0], "h_0": hx[0][0]}.get(where, getattr(ours, where, None))[1, -7] = value
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(x, hx), theirs(x, hx), equal_nan=True)
