"""Short chains of PyTorch operators, each fused into one Triton launch each way, since launches dominate their time.

The reader uses them; they are not part of the public interface. A CPU has no kernels for them, and runs `eager.py`.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.backend import choose, preferred
from fused_kernels.chains import eager, op
from fused_kernels.checks import cast, check_tensor, compute_dtype
from fused_kernels.occurrences import Occurrences, check_occurrences

Text = tuple[Tensor, Tensor]  # indices into the words [B, T], and lengths [B]


def look_up(
    words: Tensor, context: Text, question: Text, occurrences: Occurrences, *, backend: str = "auto"
) -> tuple[Tensor, Tensor]:
    """Gather each text's rows of `words` [U, P], as [B, T, P]. The padding is finite, and must get no gradient."""
    if not _fused("look_up", backend, words):
        return F.embedding(context[0], words), F.embedding(question[0], words)
    check_occurrences(occurrences, words, context[0], question[0])
    first, second = op.look_up("triton", backend, words, *context, *question, *occurrences)
    return first, second


def highway(x: Tensor, projected: Tensor, *, backend: str = "auto") -> Tensor:
    """A highway layer's mix of x [U, H] and its transform. `projected` [U, 2H] is the gate, then that transform."""
    if not _fused("highway", backend, projected):
        return eager.highway(x, projected)
    check_tensor("projected", projected, (len(x), 2 * x.shape[1]), (projected.dtype,), x.device)
    return op.highway("triton", backend, cast(x, projected.dtype), projected)[0]


def pool(states: Tensor, hidden: Tensor, weight: Tensor, lengths: Tensor, *, backend: str = "auto") -> Tensor:
    """`states` [B, N, H] averaged under the softmax of `relu(hidden) @ weight`, for [B, N, L] and [L], as [B, H].

    Padding gets no weight, except in a text of length 0, whose positions are all weighted equally.
    """
    if not _fused("pool", backend, states):
        return eager.pool(states, hidden, weight, lengths)
    check_tensor("hidden", hidden, (*states.shape[:2], len(weight)), (hidden.dtype,), states.device)
    return op.pool("triton", backend, *(cast(x, compute_dtype(states)) for x in (states, hidden, weight)), lengths)[0]


def pointer_logits(
    states: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor, *, backend: str = "auto"
) -> Tensor:
    """K logits for each of the `states` [B, M, H], as [K, B, M] in at least fp32, with -inf in the padding.

    `weight` is [K, H] with a `bias` [K], or else [B, K, H] with none.
    """
    if not _fused("pointer_logits", backend, states):
        return eager.pointer_logits(states, weight, bias, lengths)
    (B, _, H), dtype = states.shape, compute_dtype(states)
    check_tensor("weight", weight, (B, "K", H) if bias is None else (len(bias), H), (weight.dtype,), states.device)
    inputs = cast(states, dtype), cast(weight, dtype), None if bias is None else cast(bias, dtype)
    return op.pointer_logits("triton", backend, *inputs, lengths)[0]


def pointer_losses(
    start: Tensor, end: Tensor, first: Tensor, last: Tensor, may_be_empty: Tensor, *, backend: str = "auto"
) -> Tensor:
    """Each row's cross-entropy of the logits `start` [B, M] at `first` [B], plus that of `end` at `last`."""
    if not _fused("pointer_losses", backend, start):
        return eager.pointer_losses(start, end, first, last, may_be_empty)
    check_tensor("end", end, start.shape, (torch.float32,), start.device)
    return op.pointer_losses("triton", backend, start, end, first, last, may_be_empty)[0]


def _fused(name: str, backend: str, x: Tensor) -> bool:
    return preferred(backend, x.device) == "triton" and choose(name, backend, x.device, compute_dtype(x)) == "triton"
