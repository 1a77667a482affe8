"""Muon's iteration in the form that a GPU gets."""

import pytest
import torch

from fused_kernels.orthogonalise import eager, grouped
from tests.kernels.parity import DEVICE, assert_exact, needs_bf16

SHAPES = (8, 8), (9, 33), (256, 95), (128, 256), (70, 70), (400, 130), (200, 210)


def test_padding_changes_nothing():
    matrices = [torch.randn(shape, dtype=torch.float64, device=DEVICE) for shape in SHAPES]
    matrices[0].zero_()
    assert_exact(grouped.orthogonalise(matrices, torch.float64), eager.orthogonalise(matrices))


@needs_bf16
@pytest.mark.parametrize("scale", [1e-8, 1, 1e4])
def test_bf16_points_the_same_way(scale):
    matrices = [scale * torch.randn(shape, device=DEVICE) for shape in SHAPES]
    found = grouped.orthogonalise(matrices, torch.bfloat16)
    for ours, exact in zip(found, eager.orthogonalise(matrices), strict=True):
        assert ours.dtype == torch.float32 and (ours - exact).norm() < 0.1 * exact.norm()
