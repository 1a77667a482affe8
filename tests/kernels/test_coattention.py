from functools import partial

import pytest
import torch

from fused_kernels import coattention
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
    relative_error,
    strided,
)

KERNELS = [f"coattention_{name}" for name in ("summarise", "attend", "attend_backward", "summarise_backward")]
WHOLE_KERNELS = ["coattention_forward", "coattention_backward"]  # Numba's, where there is no projection
SHAPES = [(1, 1, 1, 1), (3, 7, 5, 9), (2, 65, 33, 17), (2, 70, 12, 200), (1, 129, 70, 65)]
if ON_GPU:
    SHAPES += [(32, 600, 60, 200), (200, 143, 12, 200), (2, 3000, 20, 512)]


def reference(context, question, projection=None, *, masks, scale):
    """One example at a time, on its real rows alone."""
    results = []
    for b, (real_context, real_question) in enumerate(zip(*masks, strict=True)):
        c, q = context[b][real_context], question[b][real_question]
        affinity = scale * c @ q.T
        mixed = affinity.softmax(1) @ torch.cat([q, affinity.softmax(0).T @ c], 1)
        if projection is not None:
            mixed = mixed @ (projection[b] if projection.dim() == 3 else projection)
        results.append(mixed.new_zeros(context.shape[1], mixed.shape[1]).index_put((real_context,), mixed))
    return torch.stack(results)


def make(B, M, N, H, dtype, projection=None):
    """Ragged masks with holes. The first example is whole."""
    masks = []
    for length in (M, N):
        mask = (torch.arange(length) < torch.randint(1, length + 1, (B, 1))) & (torch.rand(B, length) < 0.9)
        mask[0] = True
        masks.append(mask.to(DEVICE))
    inputs = [torch.randn(B, M, H), torch.randn(B, N, H)]
    if projection:
        inputs.append(torch.randn(projection) / H**0.5)
    gradient = torch.randn(B, M, projection[-1] if projection else 2 * H)
    return [x.to(DEVICE, dtype) for x in inputs], masks, [gradient.to(DEVICE, dtype)]


def call(context, question, projection=None, *, masks, scale, backend):
    return coattention(context, question, *masks, scale=scale, projection=projection, backend=backend)


def check(backend, inputs, masks, gradients, scale):
    doubles = [x.double() for x in inputs]
    exact = differentiate(partial(reference, masks=masks, scale=scale), doubles, gradients)
    eager = partial(call, masks=masks, scale=scale, backend="eager")
    assert_exact(differentiate(eager, doubles, gradients), exact)
    kernels = WHOLE_KERNELS if backend == "numba" and len(inputs) == 2 else KERNELS
    with launches(*kernels, backend=backend):
        fused = differentiate(partial(call, masks=masks, scale=scale, backend=backend), inputs, gradients)
    assert_parity(fused, differentiate(eager, inputs, gradients), exact, inputs[0].dtype)


@pytest.mark.parametrize(("backend", "dtype"), BACKENDS_AND_DTYPES)
class TestParity:
    @pytest.mark.parametrize("shape", SHAPES, ids=str)
    def test_sizes(self, backend, shape, dtype):
        check(backend, *make(*shape, dtype), scale=shape[3] ** -0.5)

    def test_peaked_softmaxes(self, backend, dtype):
        check(backend, *make(2, 70, 12, 200, dtype), scale=1.0)

    @pytest.mark.parametrize("projection", [(18, 1), (18, 129), (3, 18, 5)], ids=str)
    def test_projection(self, backend, projection, dtype):
        check(backend, *make(3, 20, 6, 9, dtype, projection), scale=-0.4)

    def test_projection_of_a_context_of_several_blocks(self, backend, dtype):
        check(backend, *make(2, 110, 11, 9, dtype, (18, 40)), scale=0.3)

    def test_long_context_is_split_and_merged(self, backend, dtype):
        inputs, masks, gradients = make(3, 1100, 5, 8, dtype)
        masks[0][0, :700] = False  # whole shares with nothing real
        masks[0][2] = False
        with launches(*["coattention_merge"] * (backend == "triton")):
            check(backend, inputs, masks, gradients, 0.5)

    def test_strided_inputs_and_expanded_gradient(self, backend, dtype):
        inputs, masks, _ = make(3, 20, 6, 9, dtype, (18, 7))
        check(backend, [strided(x) for x in inputs], [strided(mask) for mask in masks], None, 0.5)


@pytest.mark.parametrize("backend", BACKENDS)
class TestMasks:
    @pytest.mark.parametrize("projection", [None, (16, 5)])
    def test_nan_under_a_mask_reaches_nothing(self, backend, projection):
        inputs, masks, gradients = make(4, 70, 9, 8, torch.float32, projection)
        function = partial(call, masks=masks, scale=1.0, backend=backend)
        clean = differentiate(function, inputs, gradients)
        for tensor, mask in ((inputs[0], masks[0]), (inputs[1], masks[1]), (gradients[0], masks[0])):
            tensor[~mask] = float("nan")
        assert_identical(differentiate(function, inputs, gradients), clean)

    def test_nothing_real_on_one_side_gives_zeros(self, backend):
        inputs, masks, gradients = make(3, 9, 4, 8, torch.float32)
        masks[0][1], masks[1][1], masks[0][2], masks[1][2] = False, True, True, False
        outputs, found = differentiate(partial(call, masks=masks, scale=1.0, backend=backend), inputs, gradients)
        for tensor in outputs + found:
            assert tensor[0].any() and not tensor[1:].any()

    @pytest.mark.parametrize("dtype", [torch.int64, torch.uint8])
    def test_integers_and_none_are_masks_too(self, backend, dtype):
        inputs, masks, gradients = make(3, 9, 4, 8, torch.float32)

        def run(*masks):
            return differentiate(partial(call, masks=masks, scale=1.0, backend=backend), inputs, gradients)

        assert_identical(run(masks[0].to(dtype), 7 * masks[1].to(dtype)), run(*masks))
        assert_identical(run(None, masks[1]), run(torch.ones_like(masks[0]), masks[1]))
        assert_identical(run(), run(*map(torch.ones_like, masks)))

    @pytest.mark.parametrize("projection", [(16, 0), (3, 16, 0)], ids=str)
    def test_a_projection_of_width_0_gives_zero_gradients(self, backend, projection):
        inputs, masks, gradients = make(3, 9, 4, 8, torch.float32, projection)
        outputs, found = differentiate(partial(call, masks=masks, scale=1.0, backend=backend), inputs, gradients)
        assert outputs[0].shape == (3, 9, 0)
        assert_identical(found, [torch.zeros_like(x) for x in inputs])

    @pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 2), (2, 3, 0)], ids=str)
    def test_empty_dimensions(self, backend, shape):
        B, M, N = shape
        inputs = [torch.randn(B, length, 4, device=DEVICE) for length in (M, N)]
        masks = [torch.ones(B, length, dtype=torch.bool, device=DEVICE) for length in (M, N)]
        outputs, found = differentiate(partial(call, masks=masks, scale=1.0, backend=backend), inputs, None)
        assert outputs[0].shape == (B, M, 8)
        assert not any(tensor.any() for tensor in outputs + found)


@pytest.mark.parametrize("backend", BACKENDS)
class TestLargeLogits:
    def test_fp16_stays_finite_where_the_affinity_does_not_fit_it(self, backend):
        inputs, masks, gradients = make(2, 20, 6, 64, torch.float16)
        inputs = [100 * x for x in inputs]
        assert (inputs[0] @ inputs[1].mT).isinf().any()
        outputs, found = differentiate(partial(call, masks=masks, scale=1.0, backend=backend), inputs, gradients)
        assert all(x.isfinite().all() for x in outputs + found)
        exact = reference(*(x.double() for x in inputs), masks=masks, scale=1.0)
        assert relative_error(outputs[0], exact) < 2 * torch.finfo(torch.float16).eps

    def test_fp32_gradients_are_as_accurate_as_the_docs_say(self, backend):
        """Inputs are quarters, so the affinity itself is exact. They share an offset that takes it to 2,500."""
        inputs, masks, gradients = make(2, 70, 12, 16, torch.float32)
        inputs = [(4 * x).round().index_fill(2, torch.tensor(0, device=DEVICE), 200) / 4 for x in inputs]
        exact = differentiate(partial(reference, masks=masks, scale=1.0), [x.double() for x in inputs], gradients)[1]
        found = differentiate(partial(call, masks=masks, scale=1.0, backend=backend), inputs, gradients)[1]
        errors = [relative_error(*pair) for pair in zip(found, exact, strict=True)]
        assert max(errors) < (1e-2 if backend == "triton" else 2e-5)


@pytest.mark.parametrize(
    ("name", "wrong", "error"),
    [
        ("context", torch.zeros(2, 5), ValueError),
        ("context", torch.zeros(2, 5, 4, dtype=torch.int64), TypeError),
        ("question", torch.zeros(2, 3, 5), ValueError),
        ("question", torch.zeros(2, 3, 4, dtype=torch.float16), TypeError),
        ("question", torch.zeros(2, 3, 4, device="meta"), ValueError),
        ("context_mask", torch.ones(2, 5), TypeError),
        ("question_mask", torch.ones(2, 4, dtype=torch.bool), ValueError),
        ("question_mask", [[True] * 3] * 2, TypeError),
        ("projection", torch.zeros(4, 3), ValueError),
        ("projection", torch.zeros(3, 8, 3), ValueError),
        ("scale", torch.ones(()), TypeError),
        ("backend", "cuda", ValueError),
    ],
)
def test_errors_name_the_argument(name, wrong, error):
    arguments = {
        "context": torch.zeros(2, 5, 4),
        "question": torch.zeros(2, 3, 4),
        "context_mask": torch.ones(2, 5, dtype=torch.bool),
        "question_mask": torch.ones(2, 3, dtype=torch.bool),
    }
    with pytest.raises(error, match=f"^{name} must"):
        coattention(**arguments | {name: wrong})
