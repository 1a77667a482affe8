"""Two types that Numba lacks: a vector register of LANES floats, and a pointer that can be moved.

Vectors have + - * / and comparisons, with each other and with numbers. Arithmetic follows IEEE 754, so NaN and infinity
propagate. The one liberty taken is that a product and a sum may fuse. A pointer has `p + n` and `p[n]`, unchecked.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fused_kernels.cpu.layout import LANES

Vector = Any
Floats = Annotated[Any, "float32"]
Integers = Annotated[Any, "int64"]
ShortIntegers = Annotated[Any, "int32"]
Flags = Annotated[Any, "bool"]
Halves = Annotated[Any, "float16"]
Bytes = Annotated[Any, "uint8"]

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
REGISTER, INTEGERS, _BITS = (ir.VectorType(element, LANES) for element in (_FLOAT, _INT, ir.IntType(1)))


class _Register(types.Type):
    def __init__(self, name: str, llvm: ir.Type) -> None:
        super().__init__(name)
        self.llvm = llvm


class Pointer(types.CPointer):
    """A pointer with arithmetic. It is a separate type, so that `+` is unchanged for other users of Numba."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(dtype)
        self.name = f"pointer to {dtype}"


register_model(_Register)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))
register_model(Pointer)(models.PointerModel)
VECTOR, _mask = _Register("vector", REGISTER), _Register("mask", _BITS)


def emit_splat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT(0)), empty, INTEGERS(None))


def emit_first(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes."""
    count = builder.select(builder.icmp_signed("<", count, count.type(LANES)), count, count.type(LANES))
    return builder.icmp_signed("<", INTEGERS(list(range(LANES))), emit_splat(builder, builder.trunc(count, _INT)))


def emit_load(builder: Any, pointer: Any, mask: Any = None) -> Any:
    """Emit a vector load. Lanes outside the mask are zero, and their memory is not touched."""
    pointer = builder.bitcast(pointer, REGISTER.as_pointer())
    if mask is None:
        return builder.load(pointer, align=4, typ=REGISTER)
    return emit_call(builder, f"llvm.masked.load.v{LANES}f32.p0", REGISTER, pointer, _INT(4), mask, REGISTER(None))


def emit_store(builder: Any, pointer: Any, value: Any, mask: Any = None) -> None:
    pointer = builder.bitcast(pointer, REGISTER.as_pointer())
    if mask is None:
        builder.store(value, pointer, align=4)
    else:
        emit_call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), value, pointer, _INT(4), mask)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(2), _INT(1))


def emit_call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _as_vector(context: Any, builder: Any, value: Any, kind: types.Type) -> Any:
    return value if kind == VECTOR else emit_splat(builder, context.cast(builder, value, kind, types.float32))


def _define(functions: tuple[Any, ...], result: types.Type, emit: Callable[..., Any]) -> None:
    """Give an operator a meaning where at least one side is a vector."""

    def typer(a: types.Type, b: types.Type) -> types.Type | None:
        return result if VECTOR in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_as_vector(context, builder, *x) for x in zip(values, signature.args, strict=True)))

    for function in functions:
        type_callable(function)(lambda context: typer)
        for sides in ((_Register, _Register), (_Register, types.Number), (types.Number, _Register)):
            lower_builtin(function, *sides)(lower)


_FUSE = ("contract",)
_define((operator.add, operator.iadd), VECTOR, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define((operator.sub, operator.isub), VECTOR, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define((operator.mul, operator.imul), VECTOR, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define((operator.truediv,), VECTOR, lambda builder, a, b: builder.fdiv(a, b))
_define((operator.gt,), _mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define((operator.lt,), _mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define((operator.le,), _mask, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_define((operator.eq,), _mask, lambda builder, a, b: builder.fcmp_ordered("==", a, b))

type_callable(operator.add)(lambda context: lambda a, b: a if isinstance(a, Pointer) else None)
lower_builtin(operator.add, Pointer, types.Integer)(lambda context, builder, _, args: builder.gep(args[0], [args[1]]))


def instruction(result: types.Type, *parameters: types.Type | None) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM callable from kernels. A parameter of None takes a vector or a number."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], parameters, strict=True)
            values = [
                context.cast(builder, value, kind, wanted) if wanted else _as_vector(context, builder, value, kind)
                for value, kind, wanted in given
            ]
            value = emit(builder, *values)
            return context.get_dummy_value() if value is None else value

        def typer(context: Any, *arguments: types.Type) -> tuple[Any, Any]:
            return result(types.StarArgTuple.from_types(arguments)), lower

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return decorate


FLOATS, INDEX = Pointer(types.float32), types.int64


@instruction(VECTOR, None)
def splat(builder: Any, value: Any) -> Any:
    return value


@instruction(VECTOR, FLOATS, INDEX)
def load(builder: Any, pointer: Any, count: Any) -> Any:
    """Load min(count, LANES) floats, padded with zeros. Masks are slow before AVX-512, so a full vector has none."""
    result = cgutils.alloca_once(builder, REGISTER)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(emit_load(builder, pointer), result)
        with part:
            builder.store(emit_load(builder, pointer, emit_first(builder, count)), result)
    return builder.load(result)


@instruction(types.none, FLOATS, None, INDEX)
def store(builder: Any, pointer: Any, value: Any, count: Any) -> None:
    """Store the first min(count, LANES) lanes."""
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True) as (whole, part):
        with whole:
            emit_store(builder, pointer, value)
        with part:
            emit_store(builder, pointer, value, emit_first(builder, count))


@instruction(types.none, FLOATS)
def prefetch(builder: Any, pointer: Any) -> None:
    """Prefetch a cache line. This is only a hint, so an invalid address is harmless."""
    emit_prefetch(builder, pointer)


@intrinsic
def absent(_: Any, pointer: Any) -> Any:
    """Whether the launcher passed None for this array."""
    return types.boolean(pointer), lambda context, builder, _, args: cgutils.is_null(builder, args[0])


def _recast(dtype: types.Type) -> Any:
    kind = Pointer(dtype)
    return instruction(kind, FLOATS)(lambda builder, x: builder.bitcast(x, ir.IntType(dtype.bitwidth).as_pointer()))


as_integers, as_long_integers = _recast(types.int32), _recast(types.int64)  # casts of a float pointer


@instruction(_mask, INDEX)
def first_lanes(builder: Any, count: Any) -> Any:
    return emit_first(builder, count)


@instruction(VECTOR, _mask, None, None)
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    return builder.select(mask, a, b)


@instruction(_mask, None, None)
def beats(builder: Any, challenger: Any, best: Any) -> Any:
    """Where `challenger` replaces `best` as in `torch.max`: it is greater, or it is the first NaN."""
    return builder.and_(builder.fcmp_unordered(">", challenger, best), builder.fcmp_ordered("==", best, best))


@instruction(VECTOR, None)
def power_of_two(builder: Any, shifted: Any) -> Any:
    """2 ** n, from a float whose lowest bits hold n. It is 0 for n = -127, and infinity for n = 128."""
    exponent = builder.add(builder.bitcast(shifted, INTEGERS), INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), REGISTER)


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for step in range(1, LANES.bit_length()):
        partners = INTEGERS([lane ^ (LANES >> step) for lane in range(LANES)])
        value = combine(value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, _INT(0))


@instruction(types.float32, None)
def total(builder: Any, value: Any) -> Any:
    return _fold(builder, value, builder.fadd)


@instruction(types.float32, None)
def largest(builder: Any, value: Any) -> Any:
    """The maximum over the lanes. It may miss a NaN, which does not matter for a softmax's shift."""
    return _fold(builder, value, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@instruction(types.none, FLOATS, INDEX, FLOATS, INDEX)
def transpose_square(builder: Any, target: Any, target_row: Any, source: Any, source_row: Any) -> None:
    """Transpose LANES x LANES floats, by interleaving the two halves of the rows log2(LANES) times."""

    def row(pointer: Any, stride: Any, index: int) -> Any:
        return builder.gep(pointer, [builder.mul(stride, stride.type(index))])

    half, rows = LANES // 2, [emit_load(builder, row(source, source_row, index)) for index in range(LANES)]
    orders = [INTEGERS([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for first in (0, half)]
    for _ in range(1, LANES.bit_length()):
        rows = [builder.shuffle_vector(rows[i], rows[i + half], order) for i in range(half) for order in orders]
    for index, value in enumerate(rows):
        emit_store(builder, row(target, target_row, index), value)
