from functools import partial

import pytest
import torch

from fused_kernels import span_scores
from tests.kernels.parity import (
    BACKENDS,
    BACKENDS_AND_DTYPES,
    DEVICE,
    ON_GPU,
    assert_exact,
    assert_identical,
    assert_parity,
    differentiate,
    launches,
    strided,
)

KERNELS = ["span_scores_forward", "span_scores_backward"]
# B, M, H, K
SHAPES = [(1, 1, 1, 1), (3, 7, 5, 30), (2, 37, 100, 30), (2, 9, 129, 3), (1, 40, 16, 33)]
if ON_GPU:
    SHAPES += [(32, 600, 100, 30), (3, 200, 700, 70)]


def real_spans(mask, K):
    real = mask.new_zeros(*mask.shape, K)
    for k in range(min(K, mask.shape[1])):
        real[:, : mask.shape[1] - k, k] = mask[:, : mask.shape[1] - k] & mask[:, k:]
    return real


def reference(mask, K, start, end, weight):
    """One length at a time, with zeros for spans that do not exist."""
    M, scores = mask.shape[1], start.new_zeros(*mask.shape, K)
    for k in range(min(K, M)):
        scores[:, : M - k, k] = ((start[:, : M - k] + end[:, k:]).relu() * weight).sum(2)
    return scores * real_spans(mask, K)


def finite(mask, K, backend, *inputs):
    """The op, with zeros for its -inf. The gradient still reaches those entries, and the op must ignore it."""
    scores = span_scores(*inputs, mask, max_length=K, backend=backend)
    assert torch.equal(scores.isneginf(), ~real_spans(mask, K))
    scores.data.nan_to_num_(float("nan"), neginf=0.0)
    return scores


def make(B, M, H, K, dtype):
    """The first text is whole. The others end early and have holes."""
    mask = (torch.arange(M) < torch.randint(1, M + 1, (B, 1))) & (torch.rand(B, M) < 0.8)
    mask[0] = True
    inputs = [torch.randn(shape).to(DEVICE, dtype) for shape in ((B, M, H), (B, M, H), (H,))]
    return mask.to(DEVICE), K, inputs, [torch.randn(B, M, K).to(DEVICE)]


def check(backend, mask, K, inputs, gradients):
    doubles = [x.double() for x in inputs]
    exact = differentiate(partial(reference, mask, K), doubles, gradients)
    eager = partial(finite, mask, K, "eager")
    assert_exact(differentiate(eager, doubles, gradients), exact)
    with launches(*KERNELS, backend=backend):
        fused = differentiate(partial(finite, mask, K, backend), inputs, gradients)
    assert_parity(fused, differentiate(eager, inputs, gradients), exact, inputs[0].dtype)


@pytest.mark.parametrize(("backend", "dtype"), BACKENDS_AND_DTYPES)
class TestParity:
    @pytest.mark.parametrize("shape", SHAPES, ids=str)
    def test_sizes(self, backend, shape, dtype):
        check(backend, *make(*shape, dtype))

    def test_strided_inputs_and_expanded_gradient(self, backend, dtype):
        mask, K, inputs, _ = make(2, 9, 6, 4, dtype)
        check(backend, strided(mask), K, [strided(x) for x in inputs], None)


@pytest.mark.parametrize("backend", BACKENDS)
class TestMeaning:
    def test_what_lies_under_the_mask_reaches_nothing(self, backend):
        mask, K, inputs, gradients = make(3, 9, 6, 4, torch.float32)
        mask[2] = False
        spoiled = [x.masked_fill(~mask[:, :, None], float("nan")) for x in inputs[:2]] + inputs[2:]
        wild = [gradients[0].masked_fill(~real_spans(mask, K), float("nan"))]
        op = partial(finite, mask, K, backend)
        assert_identical(differentiate(op, spoiled, wild), differentiate(op, inputs, gradients))

    def test_a_text_scores_the_same_alone(self, backend):
        mask, K, (start, end, weight), _ = make(3, 9, 6, 4, torch.float32)
        alone = finite(mask[1:2], K, backend, start[1:2], end[1:2], weight)
        torch.testing.assert_close(alone, finite(mask, K, backend, start, end, weight)[1:2])

    @pytest.mark.parametrize("shape", [(0, 5, 4), (2, 0, 4), (2, 5, 0)], ids=str)
    def test_empty_sizes(self, backend, shape):
        mask = torch.ones(shape[:2], dtype=torch.bool, device=DEVICE)
        inputs = [torch.randn(size, device=DEVICE) for size in (shape, shape, shape[2:])]
        outputs, found = differentiate(partial(finite, mask, 3, backend), inputs, None)
        assert outputs[0].shape == (*shape[:2], 3)
        assert not any(tensor.any() for tensor in outputs + found)

    def test_diverged_inputs_show(self, backend):
        mask, K, inputs, _ = make(1, 6, 4, 2, torch.float32)
        inputs[1][0, 3, 1] = float("nan")
        assert finite(mask, K, backend, *inputs)[0].isnan().nonzero().tolist() == [[2, 1], [3, 0]]


@pytest.mark.parametrize(
    ("name", "wrong", "error"),
    [
        ("start", torch.zeros(2, 5), ValueError),
        ("end", torch.zeros(2, 6, 4), ValueError),
        ("end", torch.zeros(2, 5, 4, dtype=torch.float16), TypeError),
        ("weight", torch.zeros(1, 4), ValueError),
        ("mask", torch.ones(2, 5), TypeError),
        ("mask", torch.ones(2, 5, dtype=torch.bool, device="meta"), ValueError),
        ("max_length", 0, ValueError),
        ("max_length", 2.0, ValueError),
    ],
)
def test_errors_name_the_argument(name, wrong, error):
    arguments = {
        "start": torch.zeros(2, 5, 4),
        "end": torch.zeros(2, 5, 4),
        "weight": torch.zeros(4),
        "mask": torch.ones(2, 5, dtype=torch.bool),
    }
    with pytest.raises(error, match=f"^{name} must"):
        span_scores(**arguments | {name: wrong})
