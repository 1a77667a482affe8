"""A word's vector from its characters: lookup, convolution, max-pool and ReLU."""

from torch import Tensor

from fused_kernels.backend import choose
from fused_kernels.char_cnn import op
from fused_kernels.checks import FLOATS, INTEGERS, check_tensor, compute_dtype, partner_dtypes

# A Triton program keeps whole filters, of E * K weights each, on chip.
MAX_FILTER_SIZE = 256


def char_cnn(char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, *, backend: str = "auto") -> Tensor:
    """Embed words by their characters: relu(max over windows of the convolution), as [..., F].

    `char_ids` is [..., W], right-padded with 0; `embedding` is [V, E]; `weight` is [F, E, K] as in `nn.Conv1d`; `bias`
    is [F]. A word of n characters has the windows that start at 0..max(n - K, 0), and padding counts as a zero vector,
    so the result never depends on W, which may be less than K. An empty word gives zeros. Of equal windows the first
    takes the gradient.

    Windows that start in the padding are left out of the maximum. A plain `Conv1d` and `max` count them, so weights
    trained that way give other values here.

    An id outside the table counts as a character whose vector is zero, because raising would make the host wait for the
    GPU. On a GPU the kernels take E * K up to 256. `backend` is "auto", "triton", "numba" or "eager".
    """
    check_tensor("embedding", embedding, ("V", "E"), FLOATS)
    device, dtypes = embedding.device, partner_dtypes(embedding)
    check_tensor("weight", weight, ("F", embedding.shape[1], "K"), dtypes, device)
    check_tensor("bias", bias, (weight.shape[0],), dtypes, device)
    check_tensor("char_ids", char_ids, None, INTEGERS, device)
    if char_ids.dim() == 0:
        raise ValueError("char_ids must have shape [..., W], got a scalar")
    for name, parameter in (("embedding", embedding), ("weight", weight)):
        if parameter.numel() == 0:
            raise ValueError(f"{name} must not be empty, got shape {list(parameter.shape)}")

    dtype = compute_dtype(embedding)
    fits = weight.shape[1] * weight.shape[2] <= MAX_FILTER_SIZE
    too_large = None if fits else f"a filter of more than {MAX_FILTER_SIZE} weights does not fit on chip"
    chosen = choose("char_cnn", backend, device, dtype, too_large)
    words = char_ids.flatten(0, -2) if char_ids.dim() > 1 else char_ids[None]
    (result,) = op.char_cnn(chosen, backend, words, embedding, weight, bias, dtype)
    return result.view(*char_ids.shape[:-1], weight.shape[0])
