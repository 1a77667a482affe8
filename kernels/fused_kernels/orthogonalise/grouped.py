"""The Newton-Schulz iteration on a GPU, where launches cost more than arithmetic, as a few batched matmuls.

Rows and columns of zeros stay zero, and change nothing else. So matrices of different shapes can share a batch.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from fused_kernels.launch import cdiv, padded
from fused_kernels.orthogonalise.eager import iterate

_FEWEST_ROWS = 128  # one cuBLAS tile


def orthogonalise(matrices: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """Orthogonalise each matrix, with the matmuls in `dtype`."""
    first = matrices[0]
    groups, places = _layout(tuple(matrix.shape for matrix in matrices), first.device)
    flat = torch.cat([_zero(first.dtype, first.device), *(matrix.flatten() for matrix in matrices)]).to(dtype)
    results = [iterate(flat[group]).flatten() for group in groups]
    flat = (torch.cat(results) if len(results) > 1 else results[0])[places].to(first.dtype)
    return [x.view_as(like) for x, like in zip(flat.split([m.numel() for m in matrices]), matrices, strict=True)]


@cache
def _zero(dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.zeros(1, dtype=dtype, device=device)


@cache  # never evicted, because a CUDA graph reads these
def _layout(shapes: tuple[torch.Size, ...], device: torch.device) -> tuple[list[Tensor], Tensor]:
    """Indices that gather each group as [matrices, rows, columns], with 0 for padding, and indices that undo that."""
    by_rows, count = defaultdict(list), 1
    for shape in shapes:
        entries = torch.arange(count, count := count + shape.numel()).view(shape)
        by_rows[max(_FEWEST_ROWS, padded(min(shape)))].append(entries.T if shape[0] > shape[1] else entries)
    groups = []
    for members in by_rows.values():
        sides = (cdiv(max(member.shape[side] for member in members), 8) * 8 for side in (0, 1))
        groups.append(torch.zeros(len(members), *sides, dtype=torch.int64))
        for slot, member in zip(groups[-1], members, strict=True):
            slot[: member.shape[0], : member.shape[1]] = member
    gathered, places = torch.cat([group.flatten() for group in groups]), torch.empty(count, dtype=torch.int64)
    places[gathered] = torch.arange(len(gathered))
    return [group.to(device) for group in groups], places[1:].to(device)
