"""Counters that threads share. What a thread wrote before it changed one is seen by a thread that reads the change."""

from typing import Any

from llvmlite import ir
from numba import types

from fused_kernels.cpu.processor import target
from fused_kernels.cpu.vectors import INDEX, Pointer, emit_call, instruction

_COUNTER = Pointer(types.int64)
_WHOLE_SYSTEM = 15  # the one option of ARM's instruction barrier


@instruction(INDEX, _COUNTER)
def read(builder: Any, counter: Any) -> Any:
    return builder.load_atomic(counter, "acquire", 8, typ=ir.IntType(64))


@instruction(types.none, _COUNTER, INDEX)
def write(builder: Any, counter: Any, value: Any) -> None:
    builder.atomic_rmw("xchg", counter, value, "release")


@instruction(INDEX, _COUNTER)
def increment(builder: Any, counter: Any) -> Any:
    """Add one, and return the value from before."""
    return builder.atomic_rmw("add", counter, ir.IntType(64)(1), "acq_rel")


@instruction(types.boolean, _COUNTER, INDEX)
def claim(builder: Any, counter: Any, expected: Any) -> Any:
    """Add one if the counter holds `expected`, and return whether it did. This alone orders no other memory."""
    exchange = builder.cmpxchg(counter, expected, builder.add(expected, expected.type(1)), "monotonic", "monotonic")
    return builder.extract_value(exchange, 1)


@instruction(INDEX, _COUNTER)
def read_after_pause(builder: Any, counter: Any) -> Any:
    """Like `read`, but it first idles for some tens of nanoseconds, which a thread that shares the core can use."""
    if target().triple.startswith("x86"):
        emit_call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    elif target().triple.startswith(("aarch64", "arm64")):
        emit_call(builder, "llvm.aarch64.isb", ir.VoidType(), ir.IntType(32)(_WHOLE_SYSTEM))
    return builder.load_atomic(counter, "acquire", 8, typ=ir.IntType(64))
