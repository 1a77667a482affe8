"""What the `cases.py` in each op's folder provides, for the self-check, the compile checks and the benchmarks.

    check(sizes, backend, device)                 a small call: its result, and the tensors to differentiate it by
    LAUNCHES, EXTREMES                            Triton's launches on meta tensors, by name
    benchmark(contexts, questions, device, dtype) a `Benchmark` on texts of these lengths

The first of LAUNCHES is the model's own, and "other lengths" must not compile anything new. EXTREMES are the ends of
the op's range: "auto" relies on everything in between fitting too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

# By the name that users call, each public op's folder. A name in `tuning.py` begins with that of its folder.
FOLDERS = {"coattention": "coattention", "char_cnn": "char_cnn", "BiLSTM": "lstm", "span_scores": "span_scores"}

Launches = Callable[[torch.dtype], None]


@dataclass(frozen=True)
class Sizes:
    """Of the model that a self-check is for."""

    hidden_size: int = 100
    characters: tuple[int, int, int, int] = (250, 8, 5, 100)  # V, E, K and F
    max_span: int = 30


@dataclass(frozen=True)
class Benchmark:
    """The least work is for forward, and then for forward and backward together."""

    inputs: list[Tensor]
    ours: Callable[[str], Callable[..., Tensor]]  # a backend's name to a function of the inputs
    plain: dict[str, Callable[..., Tensor]]  # what a skilled user would write. "eager" is the reference
    least_bytes: tuple[int, int]  # each real input read once and each result written once
    least_flops: tuple[int, int]
    traceable: bool = True  # whether `torch.compile` can take the plain versions
    inexact: Mapping[str, str] = field(default_factory=dict)  # plain versions that compute something else, and what


def of(folder: str) -> Any:
    return import_module(f"{__package__}.{folder}.cases")


def mask(lengths: Tensor, device: torch.device) -> Tensor:
    return (torch.arange(int(lengths.max())) < lengths[:, None]).to(device)


def meta(dtype: torch.dtype, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")
