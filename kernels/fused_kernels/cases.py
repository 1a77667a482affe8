"""What the `cases.py` in each op's folder provides, for the self-check, the compile checks and the benchmarks.

    check(sizes, backend, device)                 a small call: its result, and the tensors to differentiate it by
    LAUNCHES, EXTREMES                            if it has Triton kernels, their launches on meta tensors, by name
    benchmark(contexts, questions, device, dtype) if it is public, a `Benchmark` on texts of these lengths

The first of LAUNCHES is the model's own, and "other lengths" must not compile anything new. EXTREMES are the ends of
the op's range: "auto" relies on everything in between fitting too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from fused_kernels.backend import MODULES
from fused_kernels.occurrences import Occurrences, list_occurrences

# The ops' folders. Each kernel's name in `tuning.py` begins with one of them.
PUBLIC = "coattention", "char_cnn", "lstm", "span_scores"
OPS = *PUBLIC, "match", "chains", "linear", "orthogonalise"

Launches = Callable[[torch.dtype], None]


@dataclass(frozen=True)
class Sizes:
    """The sizes of the model that a self-check is for."""

    hidden_size: int = 100
    characters: tuple[int, int, int, int] = (250, 8, 5, 100)  # V, E, K and F
    max_span: int = 30


@dataclass(frozen=True)
class Benchmark:
    """One op's benchmark. `least_bytes` and `least_flops` are for forward, and for forward plus backward."""

    inputs: list[Tensor]
    ours: Callable[[str], Callable[..., Tensor]]  # maps a backend's name to a function of the inputs
    plain: dict[str, Callable[..., Tensor]]  # what a skilled user would write. "eager" is the reference
    least_bytes: tuple[int, int]  # each real input read once and each result written once
    least_flops: tuple[int, int]
    traceable: bool = True  # whether `torch.compile` can take the plain versions
    inexact: Mapping[str, str] = field(default_factory=dict)  # the plain versions that differ in value, and how


def of(folder: str) -> Any:
    return import_module(f"{__package__}.{folder}.cases")


def served_by(backend: str) -> list[str]:
    """The ops that have kernels for "triton" or for "numba"."""
    return [folder for folder in OPS if find_spec(f"{__package__}.{folder}.{MODULES[backend]}")]


def texts(U: int, device: torch.device) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor], Occurrences]:
    """A small context and question, each as indices into U words and lengths. No word is twice in one row."""
    lengths = torch.tensor([9, 4, 6]), torch.tensor([2, 5, 3])
    indices = [torch.rand(3, U).argsort(1)[:, : int(each.max())] for each in lengths]
    real = torch.cat([mask(each, each.device).flatten() for each in lengths]).numpy()
    listed = list_occurrences(torch.cat([each.flatten() for each in indices]).numpy()[real], real, U)
    context, question = ((x.to(device), each.to(device)) for x, each in zip(indices, lengths, strict=True))
    return context, question, Occurrences(*(torch.from_numpy(x).to(device) for x in listed))


def mask(lengths: Tensor, device: torch.device) -> Tensor:
    return (torch.arange(int(lengths.max())) < lengths[:, None]).to(device)


def meta(dtype: torch.dtype, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")
