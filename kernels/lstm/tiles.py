"""What the recurrence's kernels share.

Tiles are [units, rows], the transpose of the usual. The weights are then the dot's left operand, which the warps
split between them, and a tile can have very few rows. Few rows mean short steps and many busy multiprocessors.
"""

import triton
import triton.language as tl


@triton.jit
def is_live(t: tl.tensor, length: tl.tensor) -> tl.tensor:
    """0 <= t < length. Loading one step ahead reaches t = -1."""
    return t.to(tl.uint32) < length.to(tl.uint32)


@triton.jit
def load_state(state: tl.tensor, offsets: tl.tensor, inside: tl.tensor) -> tl.tensor:
    """A [BH, BB] tile of a [D, B, H] tensor in fp32, or zeros if `state` is None."""
    if state is None:
        tile = tl.zeros(offsets.shape, tl.float32)
    else:
        tile = tl.load(state + offsets, inside, other=0.0).to(tl.float32)
    return tile


@triton.jit
def own_rows(
    lengths: tl.tensor, B: tl.tensor, T: tl.tensor, D: tl.constexpr, BB: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """This program's direction, its rows [1, BB] and their lengths, and the longest of them."""
    row = (tl.program_id(0) // D).to(tl.int64) * BB + tl.arange(0, BB)[None, :]
    length = tl.minimum(tl.maximum(tl.load(lengths + row, row < B, other=0), 0), T).to(tl.int32)
    return tl.program_id(0) % D, row, length, tl.max(length)
