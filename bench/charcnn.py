"""The char-CNN over every token of a batch: the kernels against plain PyTorch and torch.compile."""

from collections.abc import Iterator
from functools import partial

import torch

from bench import harness, workloads
from bench.harness import BOTH, FORWARD, Case, Provider
from bench.plain import plain_char_cnn
from kernels import char_cnn

CODES, CHAR_SIZE, FILTER_WIDTH, FILTERS = 250, 8, 5, 100


def cases(with_compile: bool) -> Iterator[Case]:
    device, dtype = harness.device_and_dtype()
    for name, lengths in workloads.shapes(device).items():
        ids = workloads.char_ids(torch.cat([workloads.mask(length, device) for length in lengths], 1))
        shapes = (CODES, CHAR_SIZE), (FILTERS, CHAR_SIZE, FILTER_WIDTH), (FILTERS,)
        inputs = [torch.randn(shape, device=device, dtype=dtype) / 3 for shape in shapes]
        functions: dict[str, Provider] = {"eager": plain_char_cnn, "kernels, eager": partial(char_cnn, backend="eager")}
        if with_compile:
            functions["torch.compile"] = harness.compiled(plain_char_cnn)
        if not harness.why_not_triton():
            functions["triton"] = partial(char_cnn, backend="triton")
        providers: dict[str, Provider] = {key: partial(function, ids) for key, function in functions.items()}

        characters = (ids != 0).sum(2)
        moved = ids.numel() * ids.element_size() + characters.numel() * FILTERS * dtype.itemsize
        per_window = 2 * FILTERS * CHAR_SIZE * FILTER_WIDTH
        flops = per_window * int((characters[characters > 0] - FILTER_WIDTH + 1).clamp(min=1).sum())
        both = flops + 2 * per_window * int((characters > 0).sum())  # only the winning window has a gradient
        yield Case(name, inputs, providers, {FORWARD: moved, BOTH: 2 * moved}, {FORWARD: flops, BOTH: both})


if __name__ == "__main__":
    raise SystemExit(harness.op_main("charcnn", __doc__, cases))
