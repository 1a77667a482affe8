"""Loads cached object code as a function in this process. That needs only llvmlite, as Numba is for compiling."""

import ctypes
import struct
import sys
import time
from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from typing import Any, NamedTuple

from llvmlite import binding

from fused_kernels.counting import compiling
from fused_kernels.cpu import cache as object_cache
from fused_kernels.cpu.cache import ObjectCode
from fused_kernels.cpu.processor import target

# A launch is one block of 64-bit numbers. These four come first, and then the kernel's arguments.
NEXT_TASK, TASKS, SCRATCH, SCRATCH_FLOATS, ARGUMENTS = range(5)


class Function(NamedTuple):
    address: int
    kinds: list[str]  # the type of each parameter, as in `ObjectCode`


loaded: dict[str, Function] = {}  # by symbol, which is `module.function`
_engines: list[Any] = []  # the JIT engines own the code, so they must never be freed


class Launchable:
    """What `launch.run` takes: a kernel, known by its module and its name.

    The module is imported, and Numba with it, only if the cache lacks the kernel. Its tasks must be long, since it
    runs on threads that sleep between launches.
    """

    long = True

    def __init__(self, module: str, name: str) -> None:
        self._module, self.__name__, self.symbol = module, name, f"{module}.{name}"

    def compile(self) -> ObjectCode:
        return getattr(import_module(self._module), self.__name__).compile()

    @cached_property
    def loaded(self) -> Function:
        return load(self.symbol, self.compile)

    @cached_property
    def layout(self) -> struct.Struct:
        """The binary layout of a launch's block of arguments."""
        arguments = "".join("d" if kind == "float" else "q" for kind in self.loaded.kinds[2:])
        return struct.Struct(f"{ARGUMENTS}q{arguments}")

    @cached_property
    def pointers(self) -> list[tuple[int, str]]:
        """The index and the dtype of each parameter that is an array, with the scratch at index 0."""
        return [(index, kind) for index, kind in enumerate(self.loaded.kinds[1:]) if kind not in ("int", "float")]

    @cached_property
    def block(self) -> Any:
        return ctypes.c_int64 * (self.layout.size // 8)


def load(symbol: str, compile: Callable[[], ObjectCode]) -> Function:
    """The function, from the cache if it is there, and otherwise compiled and added to it."""
    began = time.perf_counter()
    function = _from_cache(symbol)
    if function is None:
        _say("compiling for this processor, which takes some seconds, once")
        code = compile()
        try:
            object_cache.write(symbol, code)
        except OSError:
            _say(
                f"they cannot be kept in {object_cache.folder()}, so the next start compiles them again; "
                "set NUMBA_CACHE_DIR to a folder that only you can write"
            )
        function = _link(symbol, code)
    compiling[symbol] = time.perf_counter() - began
    return function


def _from_cache(symbol: str) -> Function | None:
    if symbol in loaded:
        return loaded[symbol]
    code = object_cache.read(symbol)
    if code is None or not all(map(_from_cache, code.needs)):
        return None
    return _link(symbol, code)


def _link(symbol: str, code: ObjectCode) -> Function:
    """Link object code into this process.

    Each function gets its own engine, as Numba's names are unique only within the process that compiled it.
    """
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    _engines.append(engine)
    for content in code.objects:
        engine.add_object_file(binding.ObjectFileRef.from_data(content))
    engine.finalize_object()
    function = Function(engine.get_function_address(symbol), code.kinds)
    binding.add_symbol(symbol, function.address)
    loaded[symbol] = function
    return function


def target_machine() -> Any:
    """A new LLVM target machine, for code that is loaded at any address, with the same options as Numba's."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor = target()
    relocation = "static" if processor.triple.startswith("x86") else "default"
    return binding.Target.from_triple(processor.triple).create_target_machine(
        processor.name, processor.features, reloc=relocation, codemodel="jitdefault", jit=True
    )


@cache
def _say(message: str) -> None:
    print(f"CPU kernels: {message}", file=sys.stderr, flush=True)
