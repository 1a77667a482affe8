"""The instructions that each thread computes from its own registers.

An approximate instruction whose error is a few units in the last place gives the exact result here. Only
`tanh.approx` errs by enough to matter, and it gets all the error that the manual allows.
"""

import numpy as np

from tests.ptx.forms import form
from tests.ptx.threads import reader, writer
from tests.ptx.types import TYPES, towards_zero

INTEGER = r"([su](?:16|32|64))"
BITS = r"(b(?:16|32|64))"
FLOAT = r"(f32|f64|b?f16(?:x2)?)"

TANH_ERROR = np.float32(2**-11)  # relative
CANONICAL_NAN = np.uint32(0x7FFFFFFF).view(np.float32)


def elementwise(function, operands, result, *sources):
    """`result` and `sources` are the operands' types."""
    target, *others = operands
    write = writer(target, result)
    reads = [reader(operand, kind) for operand, kind in zip(others, sources, strict=True)]
    finish = with_one_nan if result == "f32" else unchanged
    return lambda threads, on: write(threads, finish(function(*[read(threads) for read in reads])), on)


def with_one_nan(x):
    """The manual leaves a result's NaN unspecified. NumPy's would take its bits from one operand or the other."""
    is_nan = np.isnan(x)
    return np.where(is_nan, CANONICAL_NAN, x) if is_nan.any() else x


def same_type(pattern, function, sources):
    """Declare forms whose operands all have the one type that the pattern captures."""
    form(pattern)(lambda operands, kind: elementwise(function, operands, kind, *[kind] * sources))


def unchanged(x):
    return x


def wider(kind):
    return f"{kind[0]}{2 * TYPES[kind].bits}"


# Moves. A float is moved as its bits, so that a NaN stays the one that it was.


def as_bits(kind):
    return kind if kind == "pred" else f"b{TYPES[kind].bits}"


@form(r"mov\.(pred|[bsu](?:16|32|64)|f32|f64)")
def move(operands, kind):
    return elementwise(unchanged, operands, as_bits(kind), as_bits(kind))


@form(r"selp\.([bsu](?:16|32|64)|f32|f64)")
def select(operands, kind):
    bits = as_bits(kind)
    return elementwise(lambda a, b, first: np.where(first, a, b), operands, bits, bits, bits, "pred")


# Integers, which wrap around.


def quotient(a, b):
    """Rounded towards zero. Dividing by zero gives an unspecified value, which is all ones here."""
    return np.where(b == 0, ~np.zeros_like(a), (a - np.fmod(a, b)) // b)


def remainder(a, b):
    return a - quotient(a, b) * b


same_type(r"add\.([su](?:16|32|64|16x2))", np.add, 2)
same_type(rf"sub\.{INTEGER}", np.subtract, 2)
same_type(rf"mul\.lo\.{INTEGER}", np.multiply, 2)
same_type(rf"mad\.lo\.{INTEGER}", lambda a, b, c: a * b + c, 3)
same_type(rf"div\.{INTEGER}", quotient, 2)
same_type(rf"rem\.{INTEGER}", remainder, 2)
same_type(r"min\.([su](?:16|32|64|16x2))", np.minimum, 2)
same_type(r"max\.([su](?:16|32|64|16x2))", np.maximum, 2)
same_type(r"neg\.(s(?:16|32|64))", np.negative, 1)
same_type(r"abs\.(s(?:16|32|64))", np.abs, 1)


def whole_product(a, b):
    return a.astype(f"{a.dtype.kind}{2 * a.itemsize}") * b


@form(r"mul\.wide\.([su](?:16|32))")
def multiply_wide(operands, kind):
    return elementwise(whole_product, operands, wider(kind), kind, kind)


@form(r"mad\.wide\.([su](?:16|32))")
def multiply_add_wide(operands, kind):
    return elementwise(lambda a, b, c: whole_product(a, b) + c, operands, wider(kind), kind, kind, wider(kind))


def high_half(a, b):
    exact = a.astype(object) * b.astype(object) if a.itemsize == 8 else whole_product(a, b)
    return (exact >> 8 * a.itemsize).astype(a.dtype)


same_type(rf"mul\.hi\.{INTEGER}", high_half, 2)


# Bits.

same_type(r"and\.(pred|b(?:16|32|64))", np.bitwise_and, 2)
same_type(r"or\.(pred|b(?:16|32|64))", np.bitwise_or, 2)
same_type(r"xor\.(pred|b(?:16|32|64))", np.bitwise_xor, 2)
same_type(r"not\.(pred|b(?:16|32|64))", np.invert, 1)


def shifted(shift, a, amount):
    """An amount past the width counts as the width. NumPy then gives zero or the sign, as the manual does."""
    return shift(a, np.minimum(amount, 8 * a.itemsize).astype(a.dtype))


@form(rf"shl\.{BITS}")
def shift_left(operands, kind):
    return elementwise(lambda a, amount: shifted(np.left_shift, a, amount), operands, kind, kind, "u32")


@form(r"shr\.([bsu](?:16|32|64))")
def shift_right(operands, kind):
    return elementwise(lambda a, amount: shifted(np.right_shift, a, amount), operands, kind, kind, "u32")


@form(r"shf\.([lr])\.(wrap|clamp)\.b32")
def funnel_shift(operands, direction, mode):
    def function(low, high, amount):
        both = high.astype(np.uint64) << 32 | low
        amount = amount & 31 if mode == "wrap" else np.minimum(amount, 32)
        return both << amount >> 32 if direction == "l" else both >> amount

    return elementwise(function, operands, "b32", "b32", "b32", "u32")


@form(r"bfe\.([su](?:32|64))")
def extract_field(operands, kind):
    """A signed field is extended with its top bit, or with the source's if the field runs past that."""
    bits = TYPES[kind].bits

    def function(a, start, length):
        start, length = start & 0xFF, length & 0xFF
        above = bits - np.minimum(start + length, bits)
        field = shifted(np.right_shift, shifted(np.left_shift, a, above), above + start)
        return np.where(length == 0, np.zeros_like(a), field)

    return elementwise(function, operands, kind, kind, "u32", "u32")


@form(r"bfi\.(b32|b64)")
def insert_field(operands, kind):
    def function(field, into, start, length):
        ones = shifted(np.left_shift, np.ones_like(field), length & 0xFF) - 1
        place = shifted(np.left_shift, ones, start & 0xFF)
        return into & ~place | shifted(np.left_shift, field, start & 0xFF) & place

    return elementwise(function, operands, kind, kind, kind, "u32", "u32")


def permuted(a, b, selectors):
    """Each of four nibbles picks one of the eight bytes. Its top bit asks for that byte's sign in place of the byte."""
    nibbles = selectors[:, None] >> np.array([0, 4, 8, 12], np.uint32)
    picked = np.take_along_axis(np.stack([a, b], 1).view(np.uint8), nibbles & 7, 1)
    signs = (picked.view(np.int8) >> 7).view(np.uint8)
    return np.where(nibbles & 8, signs, picked).view(np.uint32)[:, 0]


same_type(r"prmt\.(b32)", permuted, 3)


@form(r"popc\.(b32|b64)")
def count_ones(operands, kind):
    return elementwise(np.bitwise_count, operands, "u32", kind)


# Floats. With no qualifier for rounding, it is to the nearest.


def fused(a, b, c):
    """The product is exact in float64."""
    return a.astype(np.float64) * b + c


def flushed(x):
    """Subnormal numbers become zeros of the same sign."""
    return np.where(np.abs(x) < np.finfo(np.float32).tiny, np.copysign(np.float32(0), x), x)


def approximate_tanh(x):
    error = np.where(x.view(np.uint32) & 1, TANH_ERROR, -TANH_ERROR)
    return np.tanh(x) * (1 + error)


same_type(rf"add(?:\.rn)?\.{FLOAT}", np.add, 2)
same_type(rf"sub(?:\.rn)?\.{FLOAT}", np.subtract, 2)
same_type(rf"mul(?:\.rn)?\.{FLOAT}", np.multiply, 2)
same_type(r"fma\.rn\.(f32|b?f16(?:x2)?)", fused, 3)
same_type(r"fma\.rn\.ftz\.(f32)", lambda *x: flushed(fused(*map(flushed, x)).astype(np.float32)), 3)
same_type(r"div\.(?:rn|full)\.(f32)", np.divide, 2)
same_type(rf"neg\.{FLOAT}", np.negative, 1)
same_type(rf"abs\.{FLOAT}", np.abs, 1)
same_type(rf"min\.{FLOAT}", np.fmin, 2)  # without .NaN, a NaN loses to a number
same_type(rf"max\.{FLOAT}", np.fmax, 2)
same_type(rf"min\.NaN\.{FLOAT}", np.minimum, 2)
same_type(rf"max\.NaN\.{FLOAT}", np.maximum, 2)
same_type(r"tanh\.approx\.(f32)", approximate_tanh, 1)

_FUNCTIONS = {"ex2": np.exp2, "lg2": np.log2, "sqrt": np.sqrt, "rcp": np.reciprocal, "rsqrt": lambda x: x**-0.5}


@form(r"(ex2|lg2|sqrt|rcp|rsqrt)\.approx(\.ftz)?\.f32")
def approximate(operands, name, flush):
    function = _FUNCTIONS[name]
    return elementwise((lambda x: flushed(function(flushed(x)))) if flush else function, operands, "f32", "f32")


# Comparisons.

_COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
_COMPARISONS |= {"gt": np.greater, "ge": np.greater_equal}


@form(r"setp\.(eq|ne|lt|le|gt|ge)\.([bsu](?:16|32|64))")
def compare_integers(operands, comparison, kind):
    return elementwise(_COMPARISONS[comparison], operands, "pred", kind, kind)


@form(r"setp\.(?:(eq|ne|lt|le|gt|ge)(u)?|(nan|num))\.(f32|f64|b?f16(?:x2)?)")
def compare_floats(operands, comparison, unordered, test, kind):
    """If either is NaN, a comparison is false, even `ne`. One that ends in "u" is then true."""

    def function(a, b):
        either_is_nan = np.isnan(a) | np.isnan(b)
        if test:
            return either_is_nan if test == "nan" else ~either_is_nan
        return np.where(either_is_nan, bool(unordered), _COMPARISONS[comparison](a, b))

    if not kind.endswith("x2"):
        return elementwise(function, operands, "pred", kind, kind)
    pair, *sources = operands
    low, high = pair.parts
    first = elementwise(lambda a, b: function(a, b)[:, 0], [low, *sources], "pred", kind, kind)
    second = elementwise(lambda a, b: function(a, b)[:, 1], [high, *sources], "pred", kind, kind)
    return lambda threads, on: (first(threads, on), second(threads, on))


# Conversions. The result's type rounds to the nearest as it is written.


@form(r"cvt\.([su](?:8|16|32|64))\.([su](?:8|16|32|64))")
@form(r"cvt\.(f32|f64)\.(b?f16)")
@form(r"cvt\.(f64)\.(f32)")
@form(r"cvt\.rn\.(b?f16)\.(f32)")
@form(r"cvt\.rn\.(f32)\.(f64|[su](?:8|16|32|64))")
def convert(operands, result, source):
    return elementwise(unchanged, operands, result, source)


@form(r"cvt\.rn\.(b?f16)\.([su](?:8|16|32))")
def convert_integer_to_half(operands, result, source):
    """On its way through fp32 it is rounded to an odd last bit, which makes the second rounding the right one."""

    def function(integers):
        cut = towards_zero(integers.astype(np.float64))
        return (cut.view(np.uint32) | (cut != integers)).view(np.float32)

    return elementwise(function, operands, result, source)


@form(r"cvt\.rn\.(b?f16x2)\.f32")
def convert_two(operands, result):
    """The first source goes to the upper half."""
    return elementwise(lambda upper, lower: np.stack([lower, upper], 1), operands, result, "f32", "f32")
