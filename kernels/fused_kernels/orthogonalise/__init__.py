"""Muon's Newton-Schulz iteration. The reader's optimiser uses it; it is not part of the public interface."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fused_kernels.backend import choose, preferred
from fused_kernels.checks import cast
from fused_kernels.orthogonalise import eager, grouped, op


def orthogonalise(
    matrices: Sequence[Tensor], *, backend: str = "auto", dtype: torch.dtype | None = None
) -> list[Tensor]:
    """Each matrix with its singular vectors kept, and its singular values near 1. It has no derivative.

    `dtype` is that of the matmuls. Only a CPU has a kernel, for fp32. On a GPU, cuBLAS serves every backend.
    """
    device, dtype = matrices[0].device, dtype or matrices[0].dtype
    if device.type != "cpu" or dtype != matrices[0].dtype:
        return grouped.orthogonalise(matrices, dtype)
    if preferred(backend, device) != "numba" or choose("orthogonalise", backend, device, dtype) == "eager":
        return eager.orthogonalise(matrices)
    flat, sides = torch.cat([x.detach().flatten() for x in matrices]), [side for x in matrices for side in x.shape]
    return op.apart(cast(op.orthogonalise("numba", backend, flat, sides)[0], dtype), sides)
