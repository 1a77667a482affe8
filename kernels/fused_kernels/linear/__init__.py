"""A dense layer that skips padding. The LSTM and the reader use it; it is not part of the public interface."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.backend import choose, preferred
from fused_kernels.checks import cast, check_tensor, compute_dtype, partner_dtypes
from fused_kernels.linear import op
from fused_kernels.masks import zero_padding


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, real: Tensor | None = None, *, backend: str = "auto"
) -> Tensor:
    """`F.linear` on x [B, T, I]. Rows where `real` [B, T] is False reach no gradient, and have undefined results.

    Only a CPU has a kernel, which skips those rows. On a GPU, cuBLAS serves every backend.
    """
    dtype = compute_dtype(x)
    if preferred(backend, x.device) != "numba" or choose("linear", backend, x.device, dtype) == "eager":
        return F.linear(x if real is None else zero_padding(x, real), weight, bias)
    check_tensor("weight", weight, ("P", x.shape[-1]), partner_dtypes(x), x.device)
    if bias is not None:
        check_tensor("bias", bias, weight.shape[:1], partner_dtypes(x), x.device)
    if real is not None:
        check_tensor("real", real, x.shape[:-1], (torch.bool,), x.device)
    return cast(op.linear("numba", backend, x, weight, bias, real)[0], dtype)
