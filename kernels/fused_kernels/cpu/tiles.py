"""The matrix product that every CPU kernel calls: c = addend + a @ b, a tile of registers at a time.

    c, addend   (first float, row stride). An addend with a stride of 0 is a bias, and it may be c itself
    a           (first float, row stride, depth stride). Its floats are read singly, so a transpose is free
    b           (first float, depth stride, panel stride). A panel is PANEL columns that lie side by side

Each entry sums over the depth in an order that the depth alone decides. So a row's result does not depend on the rows
around it, nor on how a product is split into tasks.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fused_kernels.cpu.compiler import helper, shared
from fused_kernels.cpu.layout import LINE, PANEL
from fused_kernels.cpu.rows import Matrix
from fused_kernels.cpu.vectors import (
    FLOATS,
    INDEX,
    LANES,
    REGISTER,
    Floats,
    emit_first,
    emit_load,
    emit_splat,
    emit_store,
    instruction,
    prefetch,
)

Operand = tuple[Floats, int, int]
Stretch = tuple[Floats, int]  # a pointer, and a count of floats from there

_VECTORS = PANEL // LANES
ROWS = 3 if LANES == 8 else 6  # AVX2 has 16 registers, and AVX-512 and NEON have 32
_NARROW_ROWS = 6  # rows of a tile of at most half a panel. With fewer sums, each would wait for its last addition
DEPTH = 128  # this depth of a panel is at most 32 KB, and stays in L1 while every row passes

_PARAMETERS = (FLOATS, INDEX, FLOATS, INDEX, FLOATS, INDEX, INDEX, FLOATS, INDEX, INDEX, INDEX, INDEX)
_NO_ADDEND = -1


@instruction(types.none, *_PARAMETERS)
def _tile(builder: Any, *arguments: Any) -> None:
    """Multiply one tile: up to ROWS rows of a panel, or _NARROW_ROWS rows of half a panel.

    Each size has its own loop, so that every sum has a register.
    """
    *operands, rows, columns, depth = arguments
    number = rows.type
    # A whole panel needs no mask. It is case 0, and the others go by their number of vectors.
    vectors = builder.udiv(builder.add(columns, number(LANES - 1)), number(LANES))
    case = builder.select(builder.icmp_signed("==", columns, number(PANEL)), number(0), vectors)
    done = builder.append_basic_block()
    switch = builder.switch(builder.add(builder.mul(case, number(_NARROW_ROWS)), rows), done)
    for width in range(_VECTORS + 1):
        tallest = _NARROW_ROWS if 0 < width <= _VECTORS // 2 else ROWS
        for height in range(1, tallest + 1):
            block = builder.append_basic_block()
            switch.add_case(number(width * _NARROW_ROWS + height), block)
            builder.position_at_end(block)
            last_lanes = builder.sub(columns, number((width - 1) * LANES)) if width else None
            _emit_tile(builder, operands, height, width or _VECTORS, last_lanes, depth)
            builder.branch(done)
    builder.position_at_end(done)


def _emit_tile(builder: Any, operands: list[Any], height: int, width: int, last_lanes: Any, depth: Any) -> None:
    """`height` rows of `width` vectors. The last vector has `last_lanes` lanes, or all of them if that is None."""
    c, c_row, addend, addend_row, a, a_row, a_depth, b, b_depth = operands
    number = depth.type
    masks = [None] * width
    if last_lanes is not None:
        masks[-1] = emit_first(builder, last_lanes)

    def at(pointer: Any, stride: Any, index: Any, vector: int = 0) -> Any:
        return builder.gep(pointer, [builder.add(builder.mul(stride, index), number(vector * LANES))])

    def add(place: Any, value: Any) -> None:
        builder.store(builder.fadd(builder.load(place), value, flags=("contract",)), place)

    def store_sums(masks: list[Any]) -> None:
        for (i, j), place in sums.items():
            emit_store(builder, at(c, c_row, number(i), j), builder.load(place), masks[j])

    places = product(range(height), range(width))
    sums = {place: cgutils.alloca_once_value(builder, REGISTER(None)) for place in places}
    # Empty inline assembly hides how the row pointers are related. Otherwise LLVM would derive each from the last, at
    # one more addition for each row.
    hide = ir.FunctionType(a.type, [a.type])
    rows = [builder.asm(hide, "", "=r,0", [at(a, a_row, number(i))], False) for i in range(height)]
    with cgutils.for_range(builder, depth) as loop:
        left = [emit_splat(builder, builder.load(at(row, a_depth, loop.index))) for row in rows]
        right = [emit_load(builder, at(b, b_depth, loop.index, j), mask) for j, mask in enumerate(masks)]
        # The shorter side stays in registers while the longer passes through one.
        for i, j in sorted(sums, key=lambda place: place[height < width]):
            add(sums[i, j], builder.fmul(left[i], right[j], flags=("contract",)))
    with builder.if_then(builder.icmp_signed("!=", addend_row, number(_NO_ADDEND))):
        for (i, j), place in sums.items():
            add(place, emit_load(builder, at(addend, addend_row, number(i), j), masks[j]))
    if last_lanes is None:
        store_sums(masks)
        return
    # A masked store takes dozens of cycles on AMD's AVX2, even if it masks nothing.
    with builder.if_else(builder.icmp_signed("==", last_lanes, number(LANES))) as (whole, part):
        with whole:
            store_sums([None] * width)
        with part:
            store_sums(masks)


@shared
def _product(
    c: Floats, c_row: int, addend: Floats, addend_row: int, a: Floats, a_row: int, a_depth: int,
    b: Floats, b_depth: int, b_panel: int, rows: int, columns: int, depth: int, ahead: Floats, ahead_floats: int,
) -> None:  # fmt: skip
    parts = max(1, (depth + DEPTH - 1) // DEPTH)
    fetched = share = 0
    if ahead_floats:
        tiles = parts * max(1, rows * columns // (ROWS * PANEL))
        share = (ahead_floats // (tiles * LINE) + 1) * LINE
    for j in range(0, columns, PANEL):
        most = _NARROW_ROWS if columns - j <= PANEL // 2 else ROWS
        for part in range(parts):
            k, end = part * depth // parts, (part + 1) * depth // parts
            so_far, so_far_row = (c, c_row) if part else (addend, addend_row)
            panel = b + (j // PANEL * b_panel + k * b_depth)
            i = 0
            while i < rows:
                # Two medium tiles keep the multipliers busier than a full one and a very short one.
                height = min(rows - i, most) if rows - i <= most or rows - i >= 2 * most else (rows - i + 1) // 2
                for at in range(fetched, min(fetched + share, ahead_floats), LINE):
                    prefetch(ahead + at)
                fetched += share
                _tile(
                    c + (i * c_row + j), c_row, so_far + (i * so_far_row + j), so_far_row,
                    a + (i * a_row + k * a_depth), a_row, a_depth, panel, b_depth,
                    height, min(columns - j, PANEL), end - k,
                )  # fmt: skip
                i += height


@helper
def multiply_add(c: Matrix, addend: Matrix, a: Operand, b: Operand, rows: int, columns: int, depth: int) -> None:
    _product(c[0], c[1], addend[0], addend[1], a[0], a[1], a[2], b[0], b[1], b[2], rows, columns, depth, c[0], 0)


@helper
def multiply(c: Matrix, a: Operand, b: Operand, rows: int, columns: int, depth: int) -> None:
    _product(c[0], c[1], c[0], _NO_ADDEND, a[0], a[1], a[2], b[0], b[1], b[2], rows, columns, depth, c[0], 0)


@helper
def multiply_fetching(
    c: Matrix, add: int, a: Operand, b: Operand, rows: int, columns: int, depth: int, ahead: Stretch
) -> None:
    """c = a @ b, or with `add` c += a @ b. Meanwhile `ahead` is fetched into the cache, a few lines with each tile.

    A product walks its operands by panels, which the processor's own prefetcher does not foresee.
    """
    _product(
        c[0], c[1], c[0], c[1] if add else _NO_ADDEND, a[0], a[1], a[2], b[0], b[1], b[2], rows, columns, depth,
        ahead[0], ahead[1],
    )  # fmt: skip
