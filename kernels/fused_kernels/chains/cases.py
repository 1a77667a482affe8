"""The chains' cases, as `fused_kernels/cases.py` describes them. They are not public, so they have no benchmark."""

from functools import partial

import torch
from torch import Tensor

from fused_kernels import chains
from fused_kernels.cases import Sizes, meta, texts


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    """A small call in which each chain feeds the next, as in a network."""
    (context, question, occurrences), H = texts(11, device), sizes.hidden_size
    inputs = [(torch.randn(shape) / 3).to(device).requires_grad_() for shape in ((11, H), (11, 2 * H), (H,))]
    words = chains.highway(inputs[0], inputs[1], backend=backend)
    states, asked = chains.look_up(words, context, question, occurrences, backend=backend)
    summary = chains.pool(asked, asked, inputs[2], question[1], backend=backend)
    start, end = chains.pointer_logits(states, torch.stack([summary, -summary], 1), None, context[1], backend=backend)
    return chains.pointer_losses(start, end, context[1] // 2, context[1] - 1, context[1] > 5, backend=backend), inputs


def _launch(B: int, M: int, N: int, U: int, H: int, dtype: torch.dtype) -> None:
    from fused_kernels.chains.triton import highway, look_up, pointer_logits, pointer_losses, pool

    floats, integers, logits = partial(meta, dtype), partial(meta, torch.int64), meta(torch.float32, B, M)
    lengths, occurrences = integers(B), (meta(torch.int32, B * (M + N)), meta(torch.int32, U))
    for module, results, inputs in (
        (look_up, 2, (floats(U, 4 * H), integers(B, M), lengths, integers(B, N), lengths, *occurrences)),
        (highway, 1, (floats(U, H), floats(U, 2 * H))),
        (pool, 1, (floats(B, N, H), floats(B, N, H // 2), floats(H // 2), lengths)),
        (pointer_logits, 1, (floats(B, M, H), floats(1, H), floats(1), lengths)),
        (pointer_logits, 1, (floats(B, M, H), floats(B, 2, H), None, lengths)),
        (pointer_losses, 1, (logits, logits, lengths, lengths, meta(torch.bool, B))),
    ):
        found = module.forward(*inputs)
        module.backward(found[:results], found[results:], [True] * len(inputs), *inputs)


LAUNCHES = {"H 200": partial(_launch, 128, 160, 32, 4096, 200), "other lengths": partial(_launch, 1, 37, 1, 1, 200)}
EXTREMES = {f"H {H}": partial(_launch, 8, 600, 60, 1000, H) for H in (2, 128, 2046)}
