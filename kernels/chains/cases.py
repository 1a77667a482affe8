"""The chains' launches, as `kernels/cases.py` describes them. They are not public, so they have no benchmark."""

from functools import partial

import torch

from fused_kernels.cases import meta


def _launch(B: int, M: int, N: int, U: int, H: int, dtype: torch.dtype) -> None:
    from fused_kernels.chains import (
        fused_highway,
        fused_look_up,
        fused_pointer_logits,
        fused_pointer_losses,
        fused_pool,
    )

    floats, integers, logits = partial(meta, dtype), partial(meta, torch.int64), meta(torch.float32, B, M)
    lengths, occurrences = integers(B), (meta(torch.int32, B * (M + N)), meta(torch.int32, U))
    for module, results, inputs in (
        (fused_look_up, 2, (floats(U, 4 * H), integers(B, M), lengths, integers(B, N), lengths, *occurrences)),
        (fused_highway, 1, (floats(U, H), floats(U, 2 * H))),
        (fused_pool, 1, (floats(B, N, H), floats(B, N, H // 2), floats(H // 2), lengths)),
        (fused_pointer_logits, 1, (floats(B, M, H), floats(1, H), floats(1), lengths)),
        (fused_pointer_logits, 1, (floats(B, M, H), floats(B, 2, H), None, lengths)),
        (fused_pointer_losses, 1, (logits, logits, lengths, lengths, meta(torch.bool, B))),
    ):
        found = module.forward(*inputs)
        module.backward(found[:results], found[results:], [True] * len(inputs), *inputs)


LAUNCHES = {"H 200": partial(_launch, 128, 160, 32, 4096, 200), "other lengths": partial(_launch, 1, 37, 1, 1, 200)}
EXTREMES = {f"H {H}": partial(_launch, 8, 600, 60, 1000, H) for H in (2, 128, 2046)}
