"""Coattention's cases, as `fused_kernels/cases.py` describes them."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.cases import Benchmark, Sizes, mask, meta
from fused_kernels.coattention import coattention

WIDTH = 200


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    width = 2 * sizes.hidden_size
    context, question = (torch.randn(2, length, width).to(device).requires_grad_() for length in (70, 12))
    masks = [mask(torch.tensor([length, 5]), device) for length in (70, 12)]
    return coattention(context, question, masks[0], masks[1], scale=width**-0.5, backend=backend), [context, question]


def _launch(B: int, M: int, N: int, H: int, P: int, dtype: torch.dtype) -> None:
    from fused_kernels.coattention import triton

    texts, masks = (meta(dtype, B, M, H), meta(dtype, B, N, H)), (meta(torch.bool, B, M), meta(torch.bool, B, N))
    inputs = *texts, *masks, 1.0, meta(dtype, 2 * H, P)
    result, *saved = triton.forward(*inputs)
    triton.backward([result], saved, [True] * len(inputs), *inputs)


LAUNCHES = {
    "H 200, P 800": partial(_launch, 128, 160, 32, 200, 800),
    "other lengths": partial(_launch, 135, 37, 1, 200, 800),
    "H 200, P 400, split": partial(_launch, 8, 600, 60, 200, 400),
    "fast": partial(_launch, 128, 32, 32, 128, 256),
}
EXTREMES = {f"H {H}": partial(_launch, 8, 600, 60, H, 2 * H) for H in (1, 128, 512)}


def plain_coattention(context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor) -> Tensor:
    affinity = context @ question.mT
    summary = affinity.masked_fill(~context_mask[:, :, None], float("-inf")).softmax(1).mT @ context
    weights = affinity.masked_fill(~question_mask[:, None, :], float("-inf")).softmax(2) * context_mask[:, :, None]
    return weights @ torch.cat([question, summary], 2)


def _two_sdpa_calls(context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor) -> Tensor:
    c, q = context[:, None], question[:, None]
    summary = F.scaled_dot_product_attention(q, c, c, context_mask[:, None, None], scale=1.0)
    result = F.scaled_dot_product_attention(c, q, torch.cat([q, summary], 3), question_mask[:, None, None], scale=1.0)
    return result[:, 0] * context_mask[:, :, None]


def benchmark(contexts: Tensor, questions: Tensor, device: torch.device, dtype: torch.dtype) -> Benchmark:
    masks = {"context_mask": mask(contexts, device), "question_mask": mask(questions, device)}
    # The inputs have about the magnitude of an LSTM's outputs.
    inputs = [torch.randn(*real.shape, WIDTH, device=device, dtype=dtype) / 3 for real in masks.values()]
    row, (context_rows, question_rows) = WIDTH * dtype.itemsize, (real.numel() for real in masks.values())
    read = row * int(contexts.sum() + questions.sum())
    forward = read + 2 * row * context_rows
    backward = read + 2 * row * int(contexts.sum()) + row * (context_rows + question_rows)
    flops = 8 * WIDTH * int((contexts * questions).sum())
    return Benchmark(
        inputs,
        lambda backend: lambda *texts: coattention(*texts, *masks.values(), backend=backend),
        {"eager": partial(plain_coattention, **masks), "two SDPA calls": partial(_two_sdpa_calls, **masks)},
        (forward, forward + backward),
        (flops, 3 * flops),
    )
