"""From a Python function to object code, by Numba. Its annotations give the types of its parameters."""

import inspect
from collections.abc import Callable
from typing import Any, get_args

import numba
from llvmlite import binding, ir
from numba import types

from fused_kernels.cpu import entries, loader
from fused_kernels.cpu.cache import ObjectCode
from fused_kernels.cpu.pipeline import Pipeline
from fused_kernels.cpu.vectors import FLOATS, Pointer

# Kernels allocate nothing and raise nothing, and Python never calls them directly.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "pipeline_class": Pipeline}
_OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_TYPES = {
    "int": types.int64,
    "float": types.float64,
    "float32": FLOATS,
    "int64": Pointer(types.int64),
    "int32": Pointer(types.int32),
    "bool": Pointer(types.uint8),
    "uint8": Pointer(types.uint8),
    "float16": Pointer(types.uint16),
    "any": Pointer(types.uint8),  # the bytes of an array of any dtype
}

# Decorates a function that kernels call, and that is inlined into each of them.
helper: Callable[[Callable[..., Any]], Any] = numba.njit(forceinline=True, **_OPTIONS)


class Kernel(loader.Launchable):
    """Decorates `function(task, scratch, ...)`, which does one task. It is compiled at its first launch.

    `scratch` is memory that only the calling thread uses, and that holds whatever its last task left there.
    """

    long = False

    def __init__(self, function: Callable[..., None]) -> None:
        super().__init__(function.__module__, function.__name__)
        self.function = function

    def compile(self) -> ObjectCode:
        return _object_code(self.symbol, self.function, entries.worker_entry)


def shared(function: Callable[..., Any]) -> Any:
    """Decorates a function that kernels call by name. Inlined, it would be compiled again for each of them."""
    symbol = f"{function.__module__}.{function.__name__}"
    loader.load(symbol, lambda: _object_code(symbol, function, entries.plain_entry))
    return types.ExternalFunction(symbol, _signature(function))


def compile_function(function: Callable[..., Any]) -> Any:
    """Numba's result for a function with annotations."""
    signature = _signature(function)
    return numba.njit(signature, **_OPTIONS)(function).overloads[signature.args]


def _object_code(symbol: str, function: Callable[..., Any], entry: Callable[[str, Any], ir.Module]) -> ObjectCode:
    compiled = compile_function(function)
    _, _, (body, bitcode) = compiled.library.serialize_using_object_code()
    needs = [one.name for one in binding.parse_bitcode(bitcode).functions if one.name in loader.loaded]
    machine, wrapper = loader.target_machine(), binding.parse_assembly(str(entry(symbol, compiled)))
    wrapper.triple, wrapper.data_layout = machine.triple, str(machine.target_data)
    return ObjectCode(_kinds(function), needs, [body, machine.emit_object(wrapper)])


def _signature(function: Callable[..., Any]) -> Any:
    result = function.__annotations__.get("return")
    returned = types.void if result is None else _TYPES[_kind(result)]
    return returned(*(_TYPES[kind] for kind in _kinds(function)))


def _kinds(function: Callable[..., Any]) -> list[str]:
    return [_kind(parameter.annotation) for parameter in inspect.signature(function).parameters.values()]


def _kind(annotation: Any) -> str:
    return annotation.__name__ if annotation in (int, float) else get_args(annotation)[1]
