"""The char-CNN's cases, as `fused_kernels/cases.py` describes them."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.cases import Benchmark, Sizes, mask, meta
from fused_kernels.char_cnn import char_cnn

# Thousandths of SQuAD's tokens that have 1, 2, ... 16 characters.
_WORD_LENGTHS = (164, 133, 165, 131, 92, 78, 76, 58, 41, 28, 15, 9, 5, 3, 1, 1)


def _parameter_shapes(V: int, E: int, K: int, filters: int) -> list[tuple[int, ...]]:
    return [(V, E), (filters, E, K), (filters,)]


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    ids = torch.randint(sizes.characters[0], (20, 16)) * (torch.arange(16) < torch.randint(0, 17, (20, 1)))
    # Quarters are exact in every dtype, so that rounding cannot change which window wins.
    table, weight, bias = (
        (torch.randint(-2, 3, shape) / 4).to(device).requires_grad_() for shape in _parameter_shapes(*sizes.characters)
    )
    return char_cnn(ids.to(device, torch.int32), table, weight, bias, backend=backend), [table, weight, bias]


def _launch(words: int, W: int, V: int, E: int, K: int, filters: int, dtype: torch.dtype) -> None:
    from fused_kernels.char_cnn import triton

    table, weight, bias = (meta(torch.float32, *shape) for shape in _parameter_shapes(V, E, K, filters))
    inputs = meta(torch.int32, words, W), table, weight, bias, dtype
    result, *saved = triton.forward(*inputs)
    triton.backward([result], saved, [True] * len(inputs), *inputs)


LAUNCHES = {
    "100 filters of 5 x 8": partial(_launch, 4096, 16, 250, 8, 5, 100),
    "other lengths": partial(_launch, 1, 7, 250, 8, 5, 100),
    "fast": partial(_launch, 4096, 16, 250, 8, 3, 40),
}
EXTREMES = {
    "1 filter of 1 x 1": partial(_launch, 64, 16, 2, 1, 1, 1),
    "300 filters of 4 x 64": partial(_launch, 64, 16, 5000, 64, 4, 300),
    "300 filters of 1 x 256": partial(_launch, 64, 16, 5000, 256, 1, 300),
}


def plain_char_cnn(char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    ids = char_ids.flatten(0, -2)
    real = ids != 0
    scores = F.conv1d((F.embedding(ids, embedding) * real[:, :, None]).mT, weight, bias)  # [words, F, windows]
    # A window counts if its last character is real. So does the first window of a short word.
    counts = torch.cat([real[:, :1], real[:, weight.shape[2] :]], 1)
    pooled = scores.masked_fill(~counts[:, None, :], float("-inf")).max(2).values
    return pooled.relu().view(*char_ids.shape[:-1], -1)


def benchmark(contexts: Tensor, questions: Tensor, device: torch.device, dtype: torch.dtype) -> Benchmark:
    """The benchmark in which every token of both texts is one word, with lengths drawn as in SQuAD."""
    real, W = torch.cat([mask(lengths, torch.device("cpu")) for lengths in (contexts, questions)], 1), 16
    drawn = torch.multinomial(torch.tensor(_WORD_LENGTHS).float(), real.numel(), replacement=True)
    characters = (1 + drawn.view(real.shape)) * real
    ids = torch.randint(33, 127, (*real.shape, W), dtype=torch.int32) * (torch.arange(W) < characters[..., None])
    ids, (_, E, K, filters) = ids.to(device), Sizes.characters
    inputs = [torch.randn(shape, device=device, dtype=dtype) / 3 for shape in _parameter_shapes(*Sizes.characters)]

    moved, per_window = ids.nbytes + real.numel() * filters * dtype.itemsize, 2 * filters * E * K
    flops = per_window * int((characters[real] - K + 1).clamp(min=1).sum())
    return Benchmark(
        inputs,
        lambda backend: partial(char_cnn, ids, backend=backend),
        {"eager": partial(plain_char_cnn, ids)},
        (moved, 2 * moved),
        (flops, flops + 2 * per_window * int(real.sum())),  # only the winning window has a gradient
    )
