"""Matching's cases, as `fused_kernels/cases.py` describes them. It is not public, so it has no benchmark."""

from functools import partial

import torch
from torch import Tensor

from fused_kernels.cases import Sizes, meta, texts
from fused_kernels.match import KEY_SIZE, match


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    context, question, occurrences = texts(11, device)
    words = torch.randn(11, sizes.hidden_size + KEY_SIZE).to(device).requires_grad_()
    forms = [(text[0][:, :, None] % torch.tensor([7, 5, 3], device=device)).int() for text in (context, question)]
    found = match(words, (*context, forms[0]), (*question, forms[1]), occurrences, backend=backend)
    return torch.cat(list(found), 1), [words]


def _launch(B: int, M: int, N: int, E: int, dtype: torch.dtype) -> None:
    from fused_kernels.match import triton

    both = [x for T in (M, N) for x in (meta(torch.int64, B, T), meta(torch.int64, B), meta(torch.int32, B, T, 3))]
    inputs = meta(dtype, 1024, E + KEY_SIZE), *both, meta(torch.int32, B * (M + N)), meta(torch.int32, 1024)
    context, question, *saved = triton.forward(*inputs)
    triton.backward([context, question], saved, [True], *inputs)


LAUNCHES = {"fast": partial(_launch, 128, 32, 32, 90), "other lengths": partial(_launch, 1, 37, 1, 90)}
EXTREMES = {f"E {E}": partial(_launch, 8, 600, 60, E) for E in (1, 1100)}
