"""The threads that do a launch's tasks.

An op runs on PyTorch's own, through its stable C interface, so no second pool spins against the first. Long tasks have
threads of their own, which sleep when they are idle, and need no PyTorch.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_forked = _counted = False


def _note_fork() -> None:
    """Put a forked child on one thread, as OpenMP would wait for ever for threads that only the parent has.

    A program that has only imported this package keeps its setting.
    """
    global _forked
    _forked = True
    _sleepers.cache_clear()
    if _counted:
        count()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def count() -> int:
    """How many threads to use: PyTorch's setting if it is loaded, and otherwise the usable cores.

    Ask before work begins on a CPU. A forked child's PyTorch is then put on one thread, whatever it has set.
    """
    global _counted
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "get_num_threads"):  # it is absent, or another thread is still importing it
        return _usable_cores()
    _counted = True
    if _forked and torch.get_num_threads() > 1:
        torch.set_num_threads(1)
    return torch.get_num_threads()


def _usable_cores() -> int:
    """The cores that this process may run on, or OMP_NUM_THREADS if that is fewer, as for PyTorch."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(asked) or cores) if asked.isdecimal() else cores


def call(workers: int, function: Any, context: Any) -> None:
    """Call the C `function(worker, _, context)` on up to `workers` of PyTorch's threads.

    If the caller is itself one of those threads at work, the function is called once, on that thread.
    """
    if _parallel_for()(0, workers, 1, function, context):
        raise RuntimeError("PyTorch could not run work on its threads")


def call_without_spinning(workers: int, address: int, context: Any, memory: object) -> None:
    """Like `call`, but on threads of our own, and only for a function that takes tasks until none is left.

    OpenMP's threads spin, and then all wait for the last. On a busy machine that one may not be running, which costs a
    whole time slice. Here the caller waits only for threads that have begun. `memory` is kept alive for those.
    """
    function = _CALLBACK(address)

    def work(worker: int, _: object = memory) -> None:
        function(worker, 0, context)

    helpers: list[Any] = []
    with suppress(RuntimeError):  # no thread can start, as when Python is exiting, so the caller does it all
        helpers += (_sleepers().submit(work, worker) for worker in range(1, workers))
    work(0)
    for helper in [helper for helper in helpers if not helper.cancel()]:
        helper.result()


@cache
def _sleepers() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "fused_kernels")


def share_out(function: Callable[[_Item], None], items: Sequence[_Item]) -> None:
    """Call a Python function on each item, one item to a thread. Every operator within stays on its thread.

    While one thread is in Python, the others compute. After an error, or Ctrl-C, no further item is begun.
    """
    if count() == 1 or len(items) < 2 * count():  # so few would leave threads idle, so each operator gets them all
        for item in items:
            function(item)
        return
    waiting = iter(items)
    errors: list[BaseException] = []

    def work(*_: object) -> None:
        try:
            for item in waiting:
                if not errors:
                    function(item)
        except BaseException as error:  # nothing can be raised through C
            errors.append(error)

    call(count(), _CALLBACK(work), None)
    if errors:
        raise errors[0]


@cache
def _parallel_for() -> Any:
    import torch

    name = {"darwin": "libtorch_cpu.dylib", "win32": "torch_cpu.dll"}.get(sys.platform, "libtorch_cpu.so")
    function = ctypes.CDLL(os.path.join(os.path.dirname(torch.__file__), "lib", name)).torch_parallel_for
    function.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
    return function
