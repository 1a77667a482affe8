"""Loops that multiply in registers, with the products' instructions. Benchmarks time them for a peak rate."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from fused_kernels.cpu import integers, launch, threads
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.vectors import FLOATS, INDEX, INTEGERS, LANES, Floats, emit_load, emit_store, instruction
from fused_kernels.int8 import GROUP

_CHAINS = 12  # independent chains of instructions: enough to hide their latency, and few enough for 16 registers
_TURNS = 100_000


def multiply(in_int8: bool) -> int:
    """Keep every thread busy for a moment. Returns the number of multiply-adds."""
    tasks = threads.count()
    launch.run(spin, tasks, 0, np.zeros((tasks, (_CHAINS + 2) * LANES), np.float32), in_int8)
    return tasks * _TURNS * _CHAINS * LANES * (GROUP if in_int8 else 1)


def _loop(step: Any) -> Any:
    def emit(builder: Any, values: Any, turns: Any) -> None:
        places = [builder.gep(values, [turns.type(index * LANES)]) for index in range(_CHAINS + 2)]
        first, second, *starts = (emit_load(builder, place) for place in places)
        sums = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, turns):
            for each in sums:
                builder.store(step(builder, builder.load(each), first, second), each)
        for place, each in zip(places[2:], sums, strict=True):
            emit_store(builder, place, builder.load(each))

    return instruction(types.none, FLOATS, INDEX)(emit)


@_loop
def _floats(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return builder.fadd(builder.fmul(total, first, flags=("contract",)), second, flags=("contract",))


@_loop
def _integers(builder: Any, *values: Any) -> Any:
    total, *weights = (builder.bitcast(value, INTEGERS) for value in values)
    return builder.bitcast(integers.emit_dot(builder, integers.FORM, total, [total, total], weights), values[0].type)


@Kernel
def spin(task: int, _: Floats, values: Floats, in_int8: int) -> None:
    if in_int8:
        _integers(values + task * (_CHAINS + 2) * LANES, _TURNS)
    else:
        _floats(values + task * (_CHAINS + 2) * LANES, _TURNS)
