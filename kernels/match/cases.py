"""Matching's launches, as `kernels/cases.py` describes them. It is not public, so it has no benchmark."""

from functools import partial

import torch

from fused_kernels.cases import meta
from fused_kernels.match import KEY_SIZE


def _launch(B: int, M: int, N: int, E: int, dtype: torch.dtype) -> None:
    from fused_kernels.match import fused

    texts = [x for T in (M, N) for x in (meta(torch.int64, B, T), meta(torch.int64, B), meta(torch.int32, B, T, 3))]
    inputs = meta(dtype, 1024, E + KEY_SIZE), *texts, meta(torch.int32, B * (M + N)), meta(torch.int32, 1024)
    context, question, *saved = fused.forward(*inputs)
    fused.backward([context, question], saved, [True], *inputs)


LAUNCHES = {"fast": partial(_launch, 128, 32, 32, 90), "other lengths": partial(_launch, 1, 37, 1, 90)}
EXTREMES = {f"E {E}": partial(_launch, 8, 600, 60, E) for E in (1, 1100)}
