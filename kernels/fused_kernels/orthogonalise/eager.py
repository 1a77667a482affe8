"""The Newton-Schulz iteration in plain PyTorch."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

# The quintic of Jordan et al. (2024), which takes singular values to about 1.
STEPS, A, B, C = 5, 3.4445, -4.775, 2.0315
EPSILON = 1e-12


def orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Orthogonalise each matrix. Those of the same shape are batched together."""
    by_shape = defaultdict(list)
    results: dict[int, Tensor] = {}
    for index, matrix in enumerate(matrices):
        by_shape[matrix.shape].append(index)
    for indices in by_shape.values():
        x = torch.stack([matrices[index] for index in indices])
        x = iterate(x.mT).mT.contiguous() if x.shape[1] > x.shape[2] else iterate(x)
        results.update(zip(indices, x, strict=True))
    return [results[index] for index in range(len(matrices))]


def iterate(x: Tensor) -> Tensor:
    """Run the iteration on x [matrices, rows, columns]. It is cheapest with the shorter side as the rows."""
    x = x / (x.norm(dim=(1, 2), keepdim=True) + EPSILON)
    for _ in range(STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=B, alpha=C), x, beta=A)
    return x
