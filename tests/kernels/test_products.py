"""The two CPU kernels that only the reader and the LSTM use: the dense layer, and Muon's iteration."""

from functools import partial

import pytest
import torch

from fused_kernels.linear import eager, linear
from fused_kernels.orthogonalise import orthogonalise
from tests.kernels.parity import assert_parity, differentiate, launches, needs_numba, relative_error, strided

pytestmark = needs_numba


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("with_bias", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 7, 17, 65), (3, 100, 130, 33), (2, 150, 300, 200)], ids=str)
def test_linear_on_numba(shape, with_bias, masked):
    B, T, inputs, outputs = shape
    real = torch.rand(B, T) < 0.8 if masked else None
    tensors = [strided(torch.randn(B, T, inputs)), torch.randn(outputs, inputs) / inputs**0.5]
    tensors += [torch.randn(outputs)] * with_bias
    gradients = [torch.randn(B, T, outputs)]
    if masked:
        tensors[0][~real] = gradients[0][~real] = float("nan")

    def run(function, dtype):
        return differentiate(lambda x, w, b=None: function(x, w, b, real), [x.to(dtype) for x in tensors], gradients)

    with launches("linear_rows" if B * T > 256 else "linear_panel", "linear_outer_sum", backend="numba"):
        fused = run(partial(linear, backend="numba"), torch.float32)
    assert_parity(fused, run(eager.linear, torch.float32), run(eager.linear, torch.float64), torch.float32)


def test_a_rows_result_on_numba_does_not_depend_on_the_others():
    x, weight = torch.randn(700, 150), torch.randn(70, 150)
    assert torch.equal(linear(x, weight, backend="numba")[5:6], linear(x[5:6], weight, backend="numba"))


@pytest.mark.parametrize("backend", ["eager", "numba"])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(backend):
    matrices = [torch.randn(shape) * scale for shape in ((12, 40), (40, 12)) for scale in (1e-3, 1e3)]
    for matrix, result in zip(matrices, orthogonalise(matrices, backend=backend), strict=True):
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        values = left.T @ result @ right.T
        torch.testing.assert_close(values, values.diag().diag())
        assert values.diag().min() > 0.6 and values.diag().max() < 1.25


def test_orthogonalising_on_numba_is_as_exact_as_eager():
    matrices = [torch.randn(shape) for shape in ((8, 8), (9, 33), (256, 95), (128, 256), (70, 70))] + [
        torch.zeros(8, 9)
    ]
    with launches("newton_schulz", backend="numba"):
        fused = orthogonalise(matrices, backend="numba")
    plain, exact = (orthogonalise([x.to(dtype) for x in matrices], backend="eager") for dtype in (torch.float32, float))
    for ours, theirs, truth in zip(fused, plain, exact, strict=True):
        assert relative_error(ours, truth) <= 2 * relative_error(theirs, truth) + 2e-6


def test_orthogonalising_on_numba_zeroes_subnormal_rows_and_keeps_faint_ones():
    matrix = torch.randn(12, 40) * torch.tensor([1e-42, 1e-6] + [1.0] * 10)[:, None]
    with launches("newton_schulz", backend="numba"):
        (fused,) = orthogonalise([matrix], backend="numba")
    (exact,) = orthogonalise([matrix.double()], backend="eager")
    assert matrix[0].any() and not fused[0].any()
    assert relative_error(fused, exact) < 1e-5 and relative_error(fused[1], exact[1]) < 1e-4
