"""The C functions through which compiled code is called.

Numba's functions have a calling convention of their own. Its C wrappers report errors through its runtime, so they
could not be loaded without it. Kernels raise nothing, and these wrappers need nothing.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from fused_kernels.cpu.loader import ARGUMENTS, NEXT_TASK, SCRATCH, SCRATCH_FLOATS, TASKS

_INDEX = ir.IntType(64)


def plain_entry(symbol: str, compiled: Any) -> ir.Module:
    """A C function with the same parameters and result as what Numba `compiled`."""
    value_type, signature = compiled.target_context.get_value_type, compiled.signature
    kind = ir.FunctionType(value_type(signature.return_type), [value_type(one) for one in signature.args])
    builder = _begin(symbol, kind)
    builder.ret(_call(builder, compiled, builder.function.args))
    return builder.module


def worker_entry(symbol: str, compiled: Any) -> ir.Module:
    """The C function `symbol(worker, _, block)`, which runs one thread's part of a launch.

    It takes tasks until none is left, so a slow core takes fewer.
    """
    builder = _begin(symbol, ir.FunctionType(ir.VoidType(), [_INDEX, _INDEX, _INDEX.as_pointer()]))
    worker, _, block = builder.function.args

    def field(index: int, kind: ir.Type = _INDEX) -> Any:
        return builder.load(builder.bitcast(builder.gep(block, [_INDEX(index)]), kind.as_pointer()), typ=kind)

    _, floats, *kinds = map(compiled.target_context.get_value_type, compiled.signature.args)
    scratch = builder.gep(field(SCRATCH, floats), [builder.mul(worker, field(SCRATCH_FLOATS))])
    arguments = [field(index, kind) for index, kind in enumerate(kinds, ARGUMENTS)]
    take, work, done = (builder.append_basic_block(name) for name in ("take", "work", "done"))
    builder.branch(take)
    with builder.goto_block(take):
        task = builder.atomic_rmw("add", builder.gep(block, [_INDEX(NEXT_TASK)]), _INDEX(1), "monotonic")
        builder.cbranch(builder.icmp_signed("<", task, field(TASKS)), work, done)
    with builder.goto_block(work):
        _call(builder, compiled, [task, scratch, *arguments])
        builder.branch(take)
    with builder.goto_block(done):
        builder.ret_void()
    return builder.module


def _begin(symbol: str, kind: ir.FunctionType) -> ir.IRBuilder:
    return ir.IRBuilder(ir.Function(ir.Module(), kind, symbol).append_basic_block())


def _call(builder: ir.IRBuilder, compiled: Any, arguments: Sequence[Any]) -> Any:
    convention, signature = compiled.target_context.call_conv, compiled.signature
    kind = convention.get_function_type(signature.return_type, signature.args)
    callee = ir.Function(builder.module, kind, compiled.fndesc.mangled_name)
    _, result = convention.call_function(builder, callee, signature.return_type, signature.args, arguments)
    return result
