"""Coattention: the kernels against plain PyTorch, torch.compile, and two scaled_dot_product_attention calls."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from bench import harness, workloads
from bench.harness import BOTH, FORWARD, Case, Provider
from bench.plain import plain_coattention
from kernels import coattention

WIDTH = 200


def two_sdpa_calls(context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor) -> Tensor:
    c, q = context[:, None], question[:, None]
    summary = F.scaled_dot_product_attention(q, c, c, context_mask[:, None, None], scale=1.0)
    result = F.scaled_dot_product_attention(c, q, torch.cat([q, summary], 3), question_mask[:, None, None], scale=1.0)
    return result[:, 0] * context_mask[:, :, None]


def cases(with_compile: bool) -> Iterator[Case]:
    device, dtype = harness.device_and_dtype()
    for name, lengths in workloads.shapes(device).items():
        context_mask, question_mask = (workloads.mask(length, device) for length in lengths)
        # About the size of an LSTM's outputs.
        inputs = [
            torch.randn(*mask.shape, WIDTH, device=device, dtype=dtype) / 3 for mask in (context_mask, question_mask)
        ]
        functions: dict[str, Provider] = {"eager": plain_coattention, "two SDPA calls": two_sdpa_calls}
        if with_compile:
            functions["torch.compile"] = harness.compiled(plain_coattention)
        if not harness.why_not_triton():
            functions["triton"] = partial(coattention, backend="triton")
        providers: dict[str, Provider] = {
            key: partial(function, context_mask=context_mask, question_mask=question_mask)
            for key, function in functions.items()
        }

        row, real_context = WIDTH * dtype.itemsize, int(lengths[0].sum())
        read = row * (real_context + int(lengths[1].sum()))
        forward = read + 2 * row * context_mask.numel()
        backward = read + 2 * row * real_context + row * (context_mask.numel() + question_mask.numel())
        flops = 8 * WIDTH * int((lengths[0] * lengths[1]).sum())
        yield Case(
            name, inputs, providers, {FORWARD: forward, BOTH: forward + backward}, {FORWARD: flops, BOTH: 3 * flops}
        )


if __name__ == "__main__":
    raise SystemExit(harness.op_main("coattn", __doc__, cases))
