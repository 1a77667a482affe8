"""The int8 matrix product, as `rounding.py` defines it.

A *word* is four 8-bit numbers in one lane. `dot` adds the products of two words of inputs and two of weights to each
lane's 32-bit sum. Each processor has its own form of that, and all give the same sums. Words lie in memory that is
typed as floats, so pointers and strides count words.
"""

from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from fused_kernels.cpu.compiler import helper
from fused_kernels.cpu.layout import INPUT_SHIFT, PANEL, ROUNDED_ROWS
from fused_kernels.cpu.processor import NEON, PAIRS, VNNI, target
from fused_kernels.cpu.rows import ROUND
from fused_kernels.cpu.vectors import (
    FLOATS,
    INDEX,
    INTEGERS,
    LANES,
    REGISTER,
    Floats,
    emit_call,
    emit_load,
    emit_splat,
    emit_store,
    instruction,
    largest,
    load,
    splat,
    total,
    where,
)
from fused_kernels.int8 import GROUP, LARGEST, SMALLEST_PEAK

FORM = target().integer_form

_VECTORS = PANEL // LANES
_ROWS = {PAIRS: 2, VNNI: 3}.get(FORM, 2) if LANES == 8 else 4  # as many sums as leave registers for the operands


def emit_dot(builder: Any, form: str, sums: Any, inputs: list[Any], weights: list[Any]) -> Any:
    """Emit an int8 dot product that adds to `sums`, in one processor's `form`.

    All operands are vectors of 32-bit lanes. `inputs` and `weights` have two each, or in any form but PAIRS one each.
    """
    lanes = sums.type.count

    def vector(bits: int, count: int = 0) -> Any:
        return ir.VectorType(ir.IntType(bits), count or 32 * lanes // bits)

    pairs = [[builder.bitcast(x, vector(8)) for x in pair] for pair in zip(inputs, weights, strict=True)]
    if form == PAIRS:
        # Adding the halves before they are widened saves a quarter of the multiplications.
        family, width = ("avx2", "") if lanes == 8 else ("avx512", ".512")
        narrow, widen = ("pmadd.ub.sw", "pmadd.wd") if lanes == 8 else ("pmaddubs.w", "pmaddw.d")
        halves = builder.add(*(emit_call(builder, f"llvm.x86.{family}.{narrow}{width}", vector(16), *x) for x in pairs))
        ones = vector(16)([1] * 2 * lanes)
        return builder.add(sums, emit_call(builder, f"llvm.x86.{family}.{widen}{width}", sums.type, halves, ones))
    for pair in pairs:
        if form == VNNI:
            operands = pair if binding.llvm_version_info[0] >= 22 else [builder.bitcast(x, sums.type) for x in pair]
            sums = emit_call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", sums.type, sums, *operands)
        elif form == NEON:
            sums = emit_call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *pair)
        else:
            products = builder.mul(*(builder.sext(x, vector(16, 4 * lanes)) for x in pair))
            for byte in range(4):
                part = builder.shuffle_vector(products, products, vector(32)(list(range(byte, 4 * lanes, 4))))
                sums = builder.add(sums, builder.sext(part, sums.type))
    return sums


@instruction(types.none, FLOATS, INDEX, FLOATS, INDEX, FLOATS, INDEX, FLOATS, FLOATS, INDEX, INDEX)
def _tile(builder: Any, *arguments: Any) -> None:
    """Multiply one tile of up to _ROWS x PANEL. Each height has its own loop, so that every sum has a register."""
    *operands, rows = arguments
    done = builder.append_basic_block()
    switch = builder.switch(rows, done)
    for height in range(1, _ROWS + 1):
        block = builder.append_basic_block()
        switch.add_case(rows.type(height), block)
        builder.position_at_end(block)
        _emit_tile(builder, operands, height)
        builder.branch(done)
    builder.position_at_end(done)


def _emit_tile(builder: Any, operands: list[Any], height: int) -> None:
    c, c_row, addend, addend_row, words, row, scales, panel, groups = operands
    number = groups.type

    def at(pointer: Any, stride: Any, index: Any, offset: int = 0) -> Any:
        return builder.gep(pointer, [builder.add(builder.mul(stride, index), number(offset))])

    def integers(value: Any) -> Any:
        return builder.bitcast(value, INTEGERS)

    def vector(line: int, j: int, group: Any = None) -> Any:
        return emit_load(builder, at(panel, number(2 * PANEL), group or number(0), line * PANEL + j * LANES))

    places = product(range(height), range(_VECTORS))
    sums = {(i, j): cgutils.alloca_once_value(builder, integers(vector(1, j))) for i, j in places}
    rows = [at(words, row, number(i)) for i in range(height)]
    with cgutils.for_range(builder, groups) as loop:
        inputs = [
            [integers(emit_splat(builder, builder.load(at(x, number(2), loop.index, k)))) for k in range(2)]
            for x in rows
        ]
        for j in range(_VECTORS):
            weights = [integers(vector(2 + k, j, loop.index)) for k in range(2)]
            for i in range(height):
                builder.store(emit_dot(builder, FORM, builder.load(sums[i, j]), inputs[i], weights), sums[i, j])
    for (i, j), place in sums.items():
        scale = builder.fmul(emit_splat(builder, builder.load(builder.gep(scales, [number(i)]))), vector(0, j))
        value = builder.fmul(builder.sitofp(builder.load(place), REGISTER), scale, flags=("contract",))
        so_far = emit_load(builder, at(addend, addend_row, number(i), j * LANES))
        emit_store(builder, at(c, c_row, number(i), j * LANES), builder.fadd(value, so_far, flags=("contract",)))


@instruction(types.none, FLOATS, None, None)
def store_rounded(builder: Any, pointer: Any, value: Any, factor: Any) -> None:
    """Store value * factor as LANES int8 inputs. The product is rounded to fp32 first, as in the definition."""
    shifted = builder.fadd(builder.fmul(value, factor), REGISTER([ROUND + INPUT_SHIFT] * LANES))
    narrow = builder.trunc(builder.bitcast(shifted, INTEGERS), ir.VectorType(ir.IntType(8), LANES))
    builder.store(narrow, builder.bitcast(pointer, narrow.type.as_pointer()), align=1)


@helper
def round_row(words: Floats, x: Floats, depth: int) -> float:
    """Quantise one row of x into `words`, and return its scale.

    Bytes past the depth may hold anything, as their weights are zero.
    """
    peak = splat(SMALLEST_PEAK)
    poison = splat(0.0)
    for k in range(0, depth, LANES):
        value = load(x + k, depth - k)
        poison += value * 0.0
        value = where(value < 0.0, 0.0 - value, value)
        peak = where(value > peak, value, peak)
    top = largest(peak)
    factor = splat(LARGEST) / top
    for k in range(0, depth, LANES):
        store_rounded(words + k // 4, load(x + k, depth - k), factor)
    return top * (1 / LARGEST) + total(poison)


@helper
def multiply_add(
    c: Floats, c_row: int, addend: Floats, addend_row: int, x: Floats, x_row: int, panels: Floats,
    rows: int, columns: int, depth: int, scratch: Floats,
) -> None:  # fmt: skip
    """c = addend + x @ weights, for whole panels. A panel is its scales, its starting sums, then its rows of words."""
    words, row, groups = scratch + ROUNDED_ROWS, (depth + 15) // 16 * 4, (depth + GROUP - 1) // GROUP
    for first in range(0, rows, ROUNDED_ROWS):
        count = min(ROUNDED_ROWS, rows - first)
        for i in range(count):
            scratch[i] = round_row(words + i * row, x + (first + i) * x_row, depth)
        for j in range(0, columns, PANEL):
            for i in range(0, count, _ROWS):
                _tile(
                    c + ((first + i) * c_row + j), c_row, addend + ((first + i) * addend_row + j), addend_row,
                    words + i * row, row, scratch + i, panels + j * (2 * groups + 2), groups, min(_ROWS, count - i),
                )  # fmt: skip
