"""The shortcuts that the eager definitions take on a CPU give what `where` and `@` give, whatever is not finite."""

import pytest
import torch

from fused_kernels import LSTM, BiLSTM, char_cnn, coattention, span_scores
from fused_kernels.lstm import direct
from fused_kernels.lstm import eager as lstm_definition
from fused_kernels.masks import zero_padding
from fused_kernels.products import product
from fused_kernels.span_scores import eager as span_definition
from tests.kernels.parity import assert_exact, differentiate

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")
NOT_FINITE = [float("nan"), float("inf"), float("-inf")]
REAL = torch.tensor([[True, False, True, True], [False] * 4, [True] * 4])


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("real", [REAL, torch.ones_like(REAL)], ids=["ragged", "whole"])
def test_zero_padding_is_a_selection(real, dtype):
    x, gradient = torch.randn(2, 3, 4, 37).to(dtype)
    x[:, :, :3] = x[:, :, -3:] = gradient[:, :, 5:8] = torch.tensor(NOT_FINITE)
    expected = differentiate(lambda x: torch.where(real[..., None], x, 0), [x], [gradient])
    assert_same(differentiate(lambda x: zero_padding(x, real), [x], [gradient]), expected)


@pytest.mark.parametrize("value", [1.0, *NOT_FINITE])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_is_a_matmul_whose_gradients_lie_like_its_operands(transposed, value):
    for spoiled in range(3):
        a, b, gradient = tensors = torch.randn(3, 4, 5), torch.randn(3, 5, 6), torch.randn(3, 4, 6)
        tensors[spoiled][0, :2, 2] = value
        inputs = [x.mT.contiguous().mT if transposed else x for x in (a, b)]
        found = differentiate(lambda a, b: product(a, b, REAL), inputs, [gradient])
        assert_same(found, differentiate(lambda a, b: torch.where(REAL[..., None], a @ b, 0), inputs, [gradient]))
        assert [x.stride() for x in found[1]] == [x.stride() for x in inputs]


def test_a_trace_of_whole_texts_still_masks():
    def call(context, question, context_mask, question_mask):
        return coattention(context, question, context_mask, question_mask, backend="eager")

    texts, whole = torch.randn(2, 3, 4, 8), torch.ones_like(REAL)
    with pytest.warns(torch.jit.TracerWarning):
        graph = torch.jit.trace(call, (*texts, whole, whole))
    texts[:, ~REAL] = float("nan")
    torch.testing.assert_close(graph(*texts, REAL, REAL), call(*texts, REAL, REAL))


@pytest.mark.parametrize(("M", "K"), [(4, 1), (4, 3), (4, 9), (0, 3)])
def test_spans_scored_one_length_at_a_time_are_the_same(M, K, monkeypatch):
    def run():
        return differentiate(lambda *x: span_scores(*x, REAL[:, :M], max_length=K, backend="eager"), inputs, [gradient])

    start, end = torch.randn(2, 3, 4, 7, dtype=torch.float64).masked_fill(~REAL[..., None], float("nan"))
    inputs, gradient = [start[:, :M], end[:, :M], torch.randn(7, dtype=torch.float64)], torch.randn(3, M, K)
    at_once = run()
    monkeypatch.setattr(span_definition, "_CACHED", -1)
    assert_exact(run(), at_once)


@pytest.mark.parametrize("options", [{"bidirectional": True}, {"bias": False}], ids=str)
@pytest.mark.parametrize(("lengths", "training"), [([7, 7, 7], True), ([7, 7, 7], False), ([1, 6, 3], False)], ids=str)
def test_the_lstm_without_padding_or_with_mostly_padding_is_its_definition(lengths, training, options, monkeypatch):
    lstm, calls = LSTM(4, 5, batch_first=True, backend="eager", **options).double(), []
    x, lengths, D = torch.randn(3, 7, 4).double(), torch.tensor(lengths), 1 + lstm.bidirectional
    x[torch.arange(7) >= lengths[:, None]] = float("nan")
    inputs, run = [x, *torch.randn(2, D, 3, 5).double()], direct.lstm
    monkeypatch.setattr(direct, "lstm", lambda *arguments: calls.append(1) or run(*arguments))

    def ours(x, *state):
        output, final = lstm(x, state, lengths=lengths)
        return output, *final

    def defined(x, *state):
        return lstm_definition.layer(x, lengths, [(*each, None, None)[:4] for each in lstm.all_weights], *state)

    with torch.set_grad_enabled(training):
        assert_exact(*(differentiate(f, inputs, None) if training else f(*inputs) for f in (ours, defined)))
    assert calls == [1]


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("op", ["char_cnn", "coattention", "lstm"])
def test_a_result_without_padding_can_be_changed_in_place(op, autocast):
    """Where nothing is masked no copy is made, so the result could be a tensor that backward needs."""
    x = torch.randn(1, 4, 3, requires_grad=True)
    calls = {
        "char_cnn": lambda: char_cnn(
            torch.ones(2, 5).long(), x[0], torch.ones(2, 3, 2), torch.ones(2), backend="eager"
        ),
        "coattention": lambda: coattention(x, x, backend="eager"),
        "lstm": lambda: BiLSTM(3, 2, backend="eager")(x, torch.tensor([4]))[0],
    }
    with torch.autocast("cpu", enabled=autocast):
        result = calls[op]()
    (once,) = torch.autograd.grad(result.sum(), x, retain_graph=True)
    assert_same(torch.autograd.grad(result.mul_(2).sum(), x)[0], 2 * once)
