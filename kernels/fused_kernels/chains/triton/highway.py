"""A highway layer's gate in Triton. A program owns a run of entries, and nothing is saved but the inputs."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv
from fused_kernels.tuning import Tiles

_TILES = Tiles(1024, 4, 1)


def forward(x: Tensor, projected: Tensor) -> list[Tensor]:
    result, programs = torch.empty_like(x), cdiv(x.numel(), _TILES.rows)
    launch.run(highway_forward, programs, _TILES, x, projected, result, len(x), H=x.shape[1], BE=_TILES.rows)
    return [result]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool], x: Tensor, projected: Tensor
) -> list[Tensor]:
    gradients = [torch.empty_like(x), torch.empty_like(projected)]
    launch.run(
        highway_backward, cdiv(x.numel(), _TILES.rows), _TILES,
        *d_results, x, projected, *gradients, len(x), H=x.shape[1], BE=_TILES.rows,
    )  # fmt: skip
    return gradients


@triton.jit
def _own(x: tl.tensor, projected: tl.tensor, U: tl.tensor, H: tl.constexpr, BE: tl.constexpr) -> tuple[tl.tensor, ...]:
    """Load a program's entries.

    Returns their offsets in x and in `projected`, which of them exist, and x, the gate and the transform in fp32.
    """
    entry = tl.program_id(0).to(tl.int64) * BE + tl.arange(0, BE)
    wide, inside = entry + entry // H * H, entry < U.to(tl.int64) * H
    gate = tl.sigmoid(tl.load(projected + wide, inside, other=0.0).to(tl.float32))
    transformed = tl.load(projected + wide + H, inside, other=0.0).to(tl.float32)
    carried = tl.load(x + entry, inside, other=0.0).to(tl.float32)
    return entry, wide, inside, carried, gate, tl.where(transformed <= 0, 0.0, transformed)


@triton.jit(do_not_specialize=["U"])
def highway_forward(
    x: tl.tensor,  # [U, H]
    projected: tl.tensor,  # [U, 2H]
    result: tl.tensor,  # out [U, H]
    U: tl.tensor,
    H: tl.constexpr,
    BE: tl.constexpr,
) -> None:
    entry, _, inside, carried, gate, transformed = _own(x, projected, U, H, BE)
    tl.store(result + entry, (carried + gate * (transformed - carried)).to(result.dtype.element_ty), inside)


@triton.jit(do_not_specialize=["U"])
def highway_backward(
    d_result: tl.tensor,  # [U, H]
    x: tl.tensor,  # [U, H]
    projected: tl.tensor,  # [U, 2H]
    d_x: tl.tensor,  # out [U, H]
    d_projected: tl.tensor,  # out [U, 2H]
    U: tl.tensor,
    H: tl.constexpr,
    BE: tl.constexpr,
) -> None:
    dtype: tl.constexpr = x.dtype.element_ty
    entry, wide, inside, carried, gate, transformed = _own(x, projected, U, H, BE)
    d = tl.load(d_result + entry, inside, other=0.0).to(tl.float32)
    tl.store(d_x + entry, (d * (1 - gate)).to(dtype), inside)
    tl.store(d_projected + wide, (d * (transformed - carried) * gate * (1 - gate)).to(dtype), inside)
    tl.store(d_projected + wide + H, tl.where(transformed <= 0, 0.0, d * gate).to(dtype), inside)
