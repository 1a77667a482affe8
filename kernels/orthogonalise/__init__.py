"""Muon's Newton-Schulz iteration. The reader's optimiser uses it; it is not part of the public interface."""

from collections.abc import Sequence

from torch import Tensor

from fused_kernels.backend import choose, preferred
from fused_kernels.orthogonalise import eager


def orthogonalise(matrices: Sequence[Tensor], *, backend: str = "auto") -> list[Tensor]:
    """Each matrix with its singular vectors kept, and its singular values near 1. It has no derivative.

    Only a CPU has a kernel. On a GPU, cuBLAS serves every backend.
    """
    device, dtype = matrices[0].device, matrices[0].dtype
    if preferred(backend, device) != "numba" or choose("orthogonalise", backend, device, dtype) == "eager":
        return eager.orthogonalise(matrices)
    from fused_kernels.orthogonalise import cpu

    return cpu.orthogonalise(matrices)
