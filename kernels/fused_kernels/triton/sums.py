"""Two sums that end several backward passes in Triton. Each is one launch, and adds in a fixed order."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv
from fused_kernels.tuning import Tiles

_PARTIALS, _ENTRIES = Tiles(64, 4, 1), tl.constexpr(32)
_PLACES, _WORDS, _COLUMNS = Tiles(64, 4, 3), tl.constexpr(16), tl.constexpr(64)


def over_programs(partials: Tensor, *like: Tensor) -> list[Tensor]:
    """The sum of the rows of `partials`, cut into up to three tensors with the shapes and dtypes of `like`."""
    sums, sizes = [torch.empty_like(x) for x in like], [x.numel() for x in like] + [0, 0]
    launch.run(
        sum_over_programs, cdiv(partials.shape[1], _ENTRIES.value), _PARTIALS,
        partials, *(*sums, None, None)[:3], len(partials), FIRST=sizes[0], SECOND=sizes[1], THIRD=sizes[2],
        BR=_PARTIALS.rows,
    )  # fmt: skip
    return sums


def by_word(context: Tensor, question: Tensor, places: Tensor, ends: Tensor) -> Tensor:
    """Sum each word's rows of both texts [B, T, P] into [U, P], using the fields of `Occurrences`."""
    U, (B, M, P) = len(ends), context.shape
    sums = context.new_empty(U, P)
    launch.run(
        sum_by_word, cdiv(U, _WORDS.value) * cdiv(P, _COLUMNS.value), _PLACES,
        context, question, places, ends, sums, U, B * M, P=P, BR=_PLACES.rows * 2 // context.element_size(),
    )  # fmt: skip
    return sums


@triton.jit
def _store_part(part: tl.tensor, entry: tl.tensor, total: tl.tensor, SIZE: tl.constexpr) -> None:
    if part is not None:
        tl.store(part + entry, total.to(part.dtype.element_ty), (entry >= 0) & (entry < SIZE))


@triton.jit(do_not_specialize=["rows"])
def sum_over_programs(
    partials: tl.tensor,  # [rows, FIRST + SECOND + THIRD]
    first: tl.tensor,  # out [FIRST]
    second: tl.tensor,  # out [SECOND], or None
    third: tl.tensor,  # out [THIRD], or None
    rows: tl.tensor,
    FIRST: tl.constexpr,
    SECOND: tl.constexpr,
    THIRD: tl.constexpr,
    BR: tl.constexpr,
) -> None:
    """A program owns a few columns, and sums them over all the rows."""
    WIDTH: tl.constexpr = FIRST + SECOND + THIRD
    entry, totals = tl.program_id(0) * _ENTRIES + tl.arange(0, _ENTRIES), tl.zeros([BR, _ENTRIES], tl.float32)
    for begin in range(0, rows, BR):
        row = begin + tl.arange(0, BR).to(tl.int64)[:, None]
        totals += tl.load(partials + row * WIDTH + entry[None, :], (row < rows) & (entry < WIDTH)[None, :], other=0.0)
    total = tl.sum(totals, 0)
    _store_part(first, entry, total, FIRST)
    _store_part(second, entry - FIRST, total, SECOND)
    _store_part(third, entry - FIRST - SECOND, total, THIRD)


@triton.jit(do_not_specialize=["U", "context_rows"])
def sum_by_word(
    context: tl.tensor,  # [B * M, P]
    question: tl.tensor,  # [B * N, P]
    places: tl.tensor,  # [B * (M + N)]
    ends: tl.tensor,  # [U]
    sums: tl.tensor,  # out [U, P]
    U: tl.tensor,
    context_rows: tl.tensor,
    P: tl.constexpr,
    BR: tl.constexpr,
) -> None:
    """A program owns some columns of 16 words, whose places are one run. It adds by a dot with a one-hot matrix.

    So a tile of rows is full whether its words are rare or common. One word's NaN reaches the other 15.
    """
    CHUNKS: tl.constexpr = (P + _COLUMNS - 1) // _COLUMNS
    word = tl.program_id(0) // CHUNKS * _WORDS + tl.arange(0, _WORDS)
    column = tl.program_id(0) % CHUNKS * _COLUMNS + tl.arange(0, _COLUMNS)[None, :]
    begin = tl.load(ends + tl.minimum(word, U) - 1, word > 0, other=0)
    end = tl.load(ends + tl.minimum(word, U - 1))
    total, last = tl.zeros([_WORDS, _COLUMNS], tl.float32), tl.max(end)
    for first in range(tl.min(begin), last, BR):
        index = first + tl.arange(0, BR)
        place = tl.load(places + index, index < last, other=0).to(tl.int64)[:, None]
        inside = (index < last)[:, None] & (column < P)
        rows = tl.load(context + place * P + column, inside & (place < context_rows), other=0.0)
        rows += tl.load(question + (place - context_rows) * P + column, inside & (place >= context_rows), other=0.0)
        owns = (begin[:, None] <= index[None, :]) & (index[None, :] < end[:, None])
        total = tl.dot(owns.to(tl.float32).to(rows.dtype), rows, total, input_precision="ieee")
    inside = (word < U)[:, None] & (column < P)
    tl.store(sums + word.to(tl.int64)[:, None] * P + column, total.to(sums.dtype.element_ty), inside)
