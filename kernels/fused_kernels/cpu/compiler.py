"""From a Python function to machine code that PyTorch's threads can call, compiled on first use and then cached."""

import ctypes
import hashlib
import inspect
import struct
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, get_args

import numba
import torch
from llvmlite import binding, ir
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.misc.appdirs import AppDirs

from fused_kernels.cpu.pipeline import Pipeline
from fused_kernels.cpu.processor import target
from fused_kernels.cpu.vectors import FLOATS, Pointer
from fused_kernels.launch import compiling

# Kernels allocate nothing and raise nothing. Their vectors are explicit, so the vectorisers would only cost time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "pipeline_class": Pipeline}
_TYPES = {
    int: types.int64,
    float: types.float64,
    torch.float32: FLOATS,
    torch.int64: Pointer(types.int64),
    torch.int32: Pointer(types.int32),
    torch.bool: Pointer(types.uint8),
    torch.uint8: Pointer(types.uint8),
    torch.float16: Pointer(types.uint16),
}

# For the functions that kernels call.
helper: Callable[[Callable[..., Any]], Any] = numba.njit(
    no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS
)


class Kernel:
    """Decorates `function(task, scratch, ...)`, which does one task. Its annotations give the other arguments' types.

    `scratch` is memory that only the calling thread uses, and that holds whatever its last task left there.
    """

    long = False

    def __init__(self, function: Callable[..., None]) -> None:
        self.__name__, self.function = function.__name__, function
        annotations = [parameter.annotation for parameter in inspect.signature(function).parameters.values()][2:]
        self.kinds = [kind if kind in (int, float) else get_args(kind)[1] for kind in annotations]
        # Before the arguments come the next task, the number of tasks, and the scratch's address and size.
        self.layout = struct.Struct("4q" + "".join("d" if kind is float else "q" for kind in self.kinds))
        self.block = ctypes.c_int64 * (4 + len(self.kinds))

    @cached_property
    def compiled(self) -> Any:
        names = {"_body": helper(self.function), "_arguments": _unpacker([_TYPES[kind] for kind in self.kinds])}
        entry = FunctionType(_work.__code__, globals() | names)
        return native(entry, self.__name__, types.void(types.int64, types.int64, _TYPES[torch.int64]))


class LongKernel(Kernel):
    """One whose tasks take so long that it can wait for a sleeping thread to wake, and need not have one that spins."""

    long = True


_body: Any = None  # each kernel has a copy of `_work` with its own two
_arguments: Any = None


def _work(worker: int, _: int, block: Any) -> None:
    """One thread's part of a launch. It takes tasks until none is left, so a slow core takes fewer."""
    scratch = _floats_at(block[2]) + worker * block[3]
    task = _take(block)
    while task < block[1]:
        _body(task, scratch, *_arguments(block + 4))
        task = _take(block)


@intrinsic
def _take(_: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit


@intrinsic
def _floats_at(_: Any, address: Any) -> Any:
    return FLOATS(address), lambda context, builder, _, args: builder.inttoptr(args[0], context.get_value_type(FLOATS))


def _unpacker(kinds: Sequence[types.Type]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slots = [builder.gep(values[0], [ir.IntType(64)(index)]) for index in range(len(kinds))]
        typed = [context.get_value_type(kind).as_pointer() for kind in kinds]
        loaded = [builder.load(builder.bitcast(*pair)) for pair in zip(slots, typed, strict=True)]
        return context.make_tuple(builder, signature.return_type, loaded)

    return intrinsic(lambda _, block: (types.Tuple(kinds)(block), emit))


def native(function: Any, name: str, signature: Any) -> Any:
    """A C function. It is kept in NUMBA_CACHE_DIR, or else in the user's cache folder."""
    # Numba names its files after the function, and notices changes to one source file only.
    function.__qualname__ = f"{name}_{target().key}_{_source_digest()}"
    began = time.perf_counter()
    with _cached_outside_the_package(), event.install_listener("numba:run_pass", _Notice()):
        try:
            return _through_cache(function, signature)
        except (RuntimeError, OSError):  # no folder can be written, or the disk is full
            _say("they cannot be cached, so the next start compiles them again; set NUMBA_CACHE_DIR to a folder")
            return numba.cfunc(signature, **_OPTIONS)(function)
        finally:
            compiling[name] = time.perf_counter() - began


def shared(function: Any, name: str, signature: Any) -> Any:
    """A function that kernels call by name. Inlined, it would be compiled again for each of them."""
    _shared.append(compiled := native(function, name, signature))
    binding.add_symbol(f"fused_kernels_{name}", compiled.address)
    return types.ExternalFunction(f"fused_kernels_{name}", signature)


_shared: list[Any] = []  # keeps their code alive


def _through_cache(function: Any, signature: Any) -> Any:
    build = numba.cfunc(signature, cache=True, **_OPTIONS)
    try:
        return build(function)
    except Exception:  # a damaged entry raises whatever unpickling it does. Any other fault comes again below
        FunctionCache(function).flush()
        return build(function)


@contextmanager
def _cached_outside_the_package() -> Iterator[None]:
    """Numba's first choice is beside the source. pip would leave that behind, as an empty package of our name."""
    with global_compiler_lock:
        chosen = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = chosen or AppDirs("numba", appauthor=False).user_cache_dir
        try:
            yield
        finally:
            numba.config.CACHE_DIR = chosen


@cache
def _source_digest() -> str:
    package = Path(__file__).parents[1]
    patterns = "**/cpu/*.py", "*/cpu.py", "*/eager.py", "rounding.py"  # the last two hold constants that kernels use
    sources = sorted(path for pattern in patterns for path in package.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


class _Notice(event.Listener):
    """Hears of a compiler pass, which a function from the cache never causes."""

    def on_start(self, _: event.Event) -> None:
        _say("compiling for this processor, which takes a few seconds for each op")

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def _say(message: str) -> None:
    print(f"CPU kernels: {message}", file=sys.stderr, flush=True)
