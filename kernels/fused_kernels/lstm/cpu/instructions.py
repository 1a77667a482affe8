"""The inner loops of the LSTM's products, in LLVM's terms. `products.py` describes their operands.

Each has a form for fp32 and one for int8. Unpacked weights are addressed in bytes, as an int8 row may begin at any.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fused_kernels.cpu.integers import FORM, emit_dot
from fused_kernels.cpu.layout import INPUT_SHIFT, LANES, LINE, PANEL, SIGMOID_FACTOR, TANH_FACTOR
from fused_kernels.cpu.processor import PAIRS, VNNI
from fused_kernels.cpu.rows import EXP2_SERIES, LARGEST_POWER, ROUND
from fused_kernels.cpu.vectors import (
    FLOATS,
    INDEX,
    INTEGERS,
    REGISTER,
    VECTOR,
    Pointer,
    emit_call,
    emit_load,
    emit_prefetch,
    emit_splat,
    emit_store,
    instruction,
)
from fused_kernels.int8 import MOST_OF_A_SIGN

# The rows of a tile: as many sums as leave registers for the operands. AVX2 has 16, and AVX-512 and NEON have 32.
FLOAT_ROWS = 3 if LANES == 8 else 6
ROUNDED_ROWS = (3 if FORM == VNNI else 2) if LANES == 8 else 4
TWO_PANELS = 0  # the shape of a tile of one row and two panels. Any other shape is a number of rows, in one panel

QUAD_BYTES = 16  # of each row, which are transposed at once
FLOAT_STRIDE, ROUNDED_STRIDE = LANES, 2 * LANES  # the weights of a row that a dot product takes at once

_GATES = PANEL // LANES
_BYTES = Pointer(types.uint8)
_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))
_FUSE = ("contract",)
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23  # of a float


def _at(builder: Any, pointer: Any, stride: Any, index: Any, offset: int = 0) -> Any:
    """pointer + stride * index + offset."""
    stride, index = (_I64(x) if isinstance(x, int) else x for x in (stride, index))
    return builder.gep(pointer, [builder.add(builder.mul(stride, index), _I64(offset))])


def _load(builder: Any, pointer: Any, element: ir.Type, count: int) -> Any:
    kind = ir.VectorType(element, count)
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1, typ=kind)


def _shuffle(builder: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(order))(list(order)))


def _rows(builder: Any, weights: Any, row_bytes: Any, last: Any) -> list[Any]:
    """The addresses of LANES rows. Those past row `last` repeat it."""
    numbers = [builder.select(builder.icmp_signed("<", last, _I64(i)), last, _I64(i)) for i in range(LANES)]
    return [_at(builder, weights, row_bytes, number) for number in numbers]


def _emit_tiles(rounded: bool, builder: Any, shape: Any, *operands: Any) -> None:
    """Each shape has its own loop, so that every sum has a register."""
    done = builder.append_basic_block()
    switch = builder.switch(shape, done)
    for case in range(1 + (ROUNDED_ROWS if rounded else FLOAT_ROWS)):
        block = builder.append_basic_block()
        switch.add_case(_I64(case), block)
        builder.position_at_end(block)
        height, width = (1, 2) if case == TWO_PANELS else (case, 1)
        _emit_tile(builder, rounded, height, width, operands)
        builder.branch(done)
    builder.position_at_end(done)


def _emit_tile(builder: Any, rounded: bool, height: int, width: int, operands: Sequence[Any]) -> None:
    sums, sums_row, sums_panel, addend, addend_row, addend_panel, inputs, pitch, words, panel, pairs, ahead, pace = (
        operands
    )
    at = partial(_at, builder)

    def place(matrix: Any, row_stride: Any, panel_stride: Any, i: int, j: int) -> Any:
        return at(at(matrix, row_stride, i), panel_stride, j // _GATES, j % _GATES * LANES)

    def weights(j: int, line: int, pair: Any = 0, start: Any = words) -> Any:
        """Vector j of a line of words. Line -2 is the scales, and line -1 the starting sums."""
        return emit_load(builder, at(place(start, 0, panel, 0, j), 2 * PANEL, pair, line * PANEL))

    def word(i: int, pair: Any, k: int) -> Any:
        return emit_splat(builder, builder.load(at(rows[i], 2, pair, k)))

    places = list(product(range(height), range(width * _GATES)))
    for i, j in places:
        if j * LANES % LINE == 0:
            emit_prefetch(builder, place(addend, addend_row, addend_panel, i, j))
    starts = [builder.bitcast(weights(j, -1), INTEGERS) if rounded else REGISTER(None) for _, j in places]
    totals = {key: cgutils.alloca_once_value(builder, start) for key, start in zip(places, starts, strict=True)}
    # An empty instruction hides how the rows are related. LLVM would step from each to the next, at an addition a row.
    hide = ir.FunctionType(inputs.type, [inputs.type])
    rows = [builder.asm(hide, "", "=r,0", [at(inputs, pitch, i)], False) for i in range(height)]
    # AVX2's int8 product is one register short, so each row loads the second word of a pair for itself.
    aliases = [words] * height
    if rounded and (FORM, LANES) == (PAIRS, 8):
        aliases = [builder.asm(hide, "", "=r,0", [words], True) for _ in rows]

    with cgutils.for_range(builder, pairs) as loop:
        for line in range(PANEL // LINE if height > 1 else 0):
            emit_prefetch(builder, at(ahead, pace, loop.index, line * LINE))
        if rounded:
            left = [[word(i, loop.index, k) for k in range(2)] for i in range(height)]
            for j in range(width * _GATES):
                first = weights(j, 0, loop.index)
                for i in range(height):
                    right = [first, weights(j, 1, loop.index, aliases[i])]
                    builder.store(emit_dot(builder, FORM, builder.load(totals[i, j]), left[i], right), totals[i, j])
        else:
            for k in range(2):
                left = [word(i, loop.index, k) for i in range(height)]
                right = [weights(j, k, loop.index) for j in range(width * _GATES)]
                # The shorter side stays in registers while the longer passes through one.
                for i, j in sorted(places, key=lambda key: key[height < _GATES]):
                    term = builder.fmul(left[i], right[j], flags=_FUSE)
                    builder.store(builder.fadd(builder.load(totals[i, j]), term, flags=_FUSE), totals[i, j])

    for i, j in places:
        value = builder.load(totals[i, j])
        if rounded:
            scale = emit_splat(builder, builder.load(at(rows[i], pitch, 1, -1)))
            value = builder.fmul(builder.sitofp(value, REGISTER), builder.fmul(scale, weights(j, -2)), flags=_FUSE)
        so_far = emit_load(builder, place(addend, addend_row, addend_panel, i, j))
        emit_store(builder, place(sums, sums_row, sums_panel, i, j), builder.fadd(value, so_far, flags=_FUSE))


def _both_forms(emit: Callable[..., Any], result: types.Type, *parameters: types.Type) -> list[Any]:
    def form(rounded: bool) -> Any:
        return instruction(result, *parameters)(lambda builder, *operands: emit(rounded, builder, *operands))

    return [form(False), form(True)]


# tile(shape, sums, its two strides, addend, its two strides, inputs, pitch, words, panel stride, pairs, ahead, pace)
# sets sums = addend + inputs @ words over `pairs` pairs of words. For each pair it prefetches at `ahead`, which then
# moves on by `pace`.
float_tile, rounded_tile = _both_forms(
    _emit_tiles, types.none, INDEX, *2 * (FLOATS, INDEX, INDEX), *2 * (FLOATS, INDEX), INDEX, FLOATS, INDEX
)


def _emit_dots(rounded: bool, builder: Any, inputs: Any, weights: Any, depth: Any, last: Any) -> Any:
    """The last stride of a row ends where the row does. What it shares with the one before is masked."""
    stride, size = (ROUNDED_STRIDE, 1) if rounded else (FLOAT_STRIDE, 4)
    rows = _rows(builder, weights, builder.mul(depth, _I64(size)), last)
    totals = [cgutils.alloca_once_value(builder, (INTEGERS if rounded else REGISTER)(None)) for _ in rows]
    wide = ir.VectorType(_I32, stride)

    def add_floats(start: Any, fresh: Any) -> None:
        x = emit_load(builder, builder.gep(inputs, [start]))
        for row, total in zip(rows, totals, strict=True):
            before = builder.load(total)
            term = builder.fmul(x, emit_load(builder, _at(builder, row, size, start)), flags=_FUSE)
            after = builder.fadd(before, term, flags=_FUSE)
            builder.store(after if fresh is None else builder.select(fresh, after, before), total)

    def add_integers(start: Any, fresh: Any) -> None:
        """Widened first, these sums cannot overflow. LLVM makes one instruction of a product and its pairs' sums."""
        x = _load(builder, builder.gep(builder.bitcast(inputs, _I8.as_pointer()), [start]), _I8, stride)
        x = builder.sub(x, x.type([INPUT_SHIFT] * stride))
        x = builder.sext(x if fresh is None else builder.select(fresh, x, x.type(None)), wide)
        for row, total in zip(rows, totals, strict=True):
            terms = builder.mul(x, builder.sext(_load(builder, builder.gep(row, [start]), _I8, stride), wide))
            pairs = builder.add(*(_shuffle(builder, terms, terms, range(k, stride, 2)) for k in range(2)))
            builder.store(builder.add(builder.load(total), pairs), total)

    add = add_integers if rounded else add_floats
    with cgutils.for_range(builder, builder.udiv(depth, _I64(stride))) as loop:
        add(builder.mul(loop.index, _I64(stride)), None)
    rest = builder.urem(depth, _I64(stride))
    with builder.if_then(builder.icmp_signed("!=", rest, _I64(0))):
        shared = builder.insert_element(wide(None), builder.trunc(builder.sub(_I64(stride), rest), _I32), _I32(0))
        fresh = builder.icmp_signed(">=", wide(list(range(stride))), _shuffle(builder, shared, shared, [0] * stride))
        add(builder.sub(depth, _I64(stride)), fresh)

    result = _total_of_each(
        builder, [builder.load(total) for total in totals], builder.add if rounded else builder.fadd
    )
    return builder.sitofp(result, REGISTER) if rounded else result


def _total_of_each(builder: Any, vectors: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Lane i of the result is the total of vector i. Each round halves the vectors, and the lanes that each one has."""
    bit = 1
    while len(vectors) > 1:
        own = [lane + LANES if lane & bit else lane for lane in range(LANES)]
        partners = [lane ^ bit for lane in own]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [add(_shuffle(builder, a, b, own), _shuffle(builder, a, b, partners)) for a, b in pairs]
        bit *= 2
    return vectors[0]


# dots(inputs, weights, depth, last) gives the dot products of one staged row with LANES rows of weights, unscaled.
# The depth is at least one stride.
float_dots, rounded_dots = _both_forms(_emit_dots, VECTOR, FLOATS, _BYTES, INDEX, INDEX)


@instruction(types.none, FLOATS, _BYTES, INDEX, INDEX, INDEX)
def transpose_quads(builder: Any, words: Any, weights: Any, row_bytes: Any, last: Any, quads: Any) -> None:
    """Word k of each of LANES rows goes to the vector at `words + k * PANEL`, for `quads` times four words.

    The loads gather four words from every fourth row, so that no shuffle has to cross a 128-bit lane.
    """
    rows = _rows(builder, weights, row_bytes, last)

    def in_each_quad(a: Any, b: Any, order: Sequence[int]) -> Any:
        return _shuffle(builder, a, b, [first + k % 4 + k // 4 * LANES for first in range(0, LANES, 4) for k in order])

    with cgutils.for_range(builder, quads) as loop:
        gathered = []
        for i in range(4):
            pieces = [_load(builder, _at(builder, row, QUAD_BYTES, loop.index), _I32, 4) for row in rows[i::4]]
            while len(pieces) > 1:
                pairs = zip(pieces[::2], pieces[1::2], strict=True)
                pieces = [_shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
            gathered += pieces
        for half, interleaved in enumerate(((0, 4, 1, 5), (2, 6, 3, 7))):
            upper, lower = (in_each_quad(gathered[i], gathered[i + 1], interleaved) for i in (0, 2))
            for k, joined in enumerate(((0, 1, 4, 5), (2, 3, 6, 7))):
                target = _at(builder, words, 4 * PANEL, loop.index, (2 * half + k) * PANEL)
                emit_store(builder, target, builder.bitcast(in_each_quad(upper, lower, joined), REGISTER))


@instruction(types.boolean, FLOATS, INDEX)
def start_sums(builder: Any, words: Any, pairs: Any) -> Any:
    """Write the sums that one vector of a packed int8 panel starts from, and say whether `rounded_tile` could overflow.

    That takes weights that `int8.round_weights` did not make, and the form of the product that adds in 16 bits.
    """
    octets, halves = ir.VectorType(_I8, 4 * LANES), ir.VectorType(_I16, 2 * LANES)
    total, heavy = (cgutils.alloca_once_value(builder, kind(None)) for kind in (INTEGERS, halves))

    def call(name: str, *operands: Any) -> Any:
        kind = operands[0].type
        return emit_call(builder, f"llvm.{name}.v{kind.count}i{kind.element.width}", kind, *operands)

    with cgutils.for_range(builder, pairs) as loop:
        pair = [_load(builder, _at(builder, words, 2 * PANEL, loop.index, k * PANEL), _I8, 4 * LANES) for k in range(2)]
        if INPUT_SHIFT:
            ones = octets([1] * 4 * LANES)
            builder.store(emit_dot(builder, FORM, builder.load(total), [ones, ones], pair), total)
        if FORM == PAIRS:
            positive = [call("smax", x, octets(None)) for x in pair]
            negative = [builder.sub(above, x) for above, x in zip(positive, pair, strict=True)]
            for sizes in (positive, negative):
                twos = builder.bitcast(call("uadd.sat", *sizes), halves)
                low, high = builder.and_(twos, halves([255] * 2 * LANES)), builder.lshr(twos, halves([8] * 2 * LANES))
                builder.store(call("umax", builder.load(heavy), builder.add(low, high)), heavy)
    start = builder.mul(builder.load(total), INTEGERS([-INPUT_SHIFT] * LANES))
    emit_store(builder, _at(builder, words, PANEL, -1), builder.bitcast(start, REGISTER))
    heaviest = emit_call(builder, f"llvm.vector.reduce.umax.v{2 * LANES}i16", _I16, builder.load(heavy))
    return builder.icmp_unsigned(">", heaviest, _I16(MOST_OF_A_SIGN))


def _powers(factors: Sequence[float]) -> Any:
    """An instruction that replaces each x of a panel by `rows.exp2` of x times its vector's factor.

    Each step is taken for the whole panel. A vector at a time, the long chains would fill the processor's queues.
    """
    floats, integers = ir.VectorType(ir.FloatType(), PANEL), ir.VectorType(_I32, PANEL)

    def each(*values: float) -> Any:
        return floats([value for value in values for _ in range(PANEL // len(values))])

    def emit(builder: Any, panel: Any) -> None:
        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return emit_call(builder, f"llvm.fmuladd.v{PANEL}f32", floats, a, b, c)

        x, factor = _load(builder, panel, ir.FloatType(), PANEL), each(*factors)
        for relation, sign in ((">", 1), ("<", -1)):
            limit = each(*(sign * LARGEST_POWER / abs(value) for value in factors))
            x = builder.select(builder.fcmp_ordered(relation, x, limit), limit, x)
        rounder = each(ROUND + _EXPONENT_BIAS)
        shifted = multiply_add(x, factor, rounder)
        r, series = multiply_add(x, factor, builder.fsub(rounder, shifted)), each(EXP2_SERIES[-1])
        for coefficient in reversed(EXP2_SERIES[:-1]):
            series = multiply_add(series, r, each(coefficient))
        scale = builder.shl(builder.bitcast(shifted, integers), integers([_FRACTION_BITS] * PANEL))
        result = builder.fmul(series, builder.bitcast(scale, floats))
        builder.store(result, builder.bitcast(panel, floats.as_pointer()), align=4)

    return instruction(types.none, FLOATS)(emit)


# They give the p for which sigmoid(x) = 1 / (1 + p), or tanh(x) = (1 - p) / (1 + p).
powers_of_gates = _powers([SIGMOID_FACTOR, SIGMOID_FACTOR, TANH_FACTOR, SIGMOID_FACTOR])
powers_of_cells = _powers([TANH_FACTOR])


@instruction(_BYTES, FLOATS)
def as_bytes(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, _I8.as_pointer())
