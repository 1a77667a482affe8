"""Files are read in other processes: on every core, and so that one which crashes or hangs its parser is only skipped.

The limits on time and memory are kept here, so they hold whatever reads the file.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from typing import TypeVar

from loky import ProcessPoolExecutor

from reader.documents.reading import Content, Mishap, kind_of
from reader.formats import limits
from reader.formats.collector import collector_paused

_USUAL_WORKERS = 8  # unless the caller asks for another number
_MOST_WORKERS = 60  # Windows can wait for no more processes at once
_AHEAD = 6  # files for each worker that may be read and not yet taken
_ENVIRONMENT = {
    "PYTHONFAULTHANDLER": "",  # A crash is reported in one line, with no traceback.
    "OPENBLAS_NUM_THREADS": "1",  # Its threads would never run, but would each take a buffer.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # Beside psutil, loky would replace a large worker, outside `_starting`.
}
_ONE_START_AT_A_TIME = threading.Lock()  # a start changes the settings of the whole process
# Reading these makes millions of objects and hardly a cycle. Other kinds' libraries make cycles, which must be freed.
_KINDS_WITHOUT_GARBAGE = "CSV", "a workbook"

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_all(
    paths: Sequence[str | Path], read: Callable[[Path], T], most_workers: int | None = None
) -> Generator[T | Content, None, None]:
    """What `read` gives for each file in a worker, in order, or a `Content` that says why it gave nothing.

    A worker's death does not say which file caused it, so the first unfinished file is tried again alone.
    """
    done, alone, workers = 0, False, min(most_workers or _USUAL_WORKERS, cores(), _MOST_WORKERS)
    while done < len(paths):
        failure = None
        try:
            with closing(_in_one_pool(paths[done : done + 1] if alone else paths[done:], read, workers)) as results:
                for result in results:
                    done += 1
                    yield result
        except TimeoutError:
            failure = Content([], f"reading it took over the limit of {limits.DOCUMENT_SECONDS} seconds")
        except MemoryError:
            failure = Content([], f"reading it ran out of memory; the limit is {limits.DOCUMENT_MEMORY_BYTES:,} bytes")
        except BrokenExecutor:
            if not alone:
                alone = True
                continue
            failure = Mishap([], "reading it crashed twice")
        alone = False
        if failure:
            yield failure
            done += 1


def _in_one_pool(paths: Sequence[str | Path], read: Callable[[Path], T], workers: int) -> Generator[T, None, None]:
    count, waiting, pool = min(workers, len(paths)), deque[Future[T]](), None
    try:
        with _starting():
            setup = os.getpid(), limits.DOCUMENT_MEMORY_BYTES
            pool = ProcessPoolExecutor(count, initializer=_prepare, initargs=setup, env=_ENVIRONMENT)
            if os.name == "posix":
                # Starting this process unblocks SIGINT, so it must not be left to the start of the first worker.
                resource_tracker.ensure_running()
        for done in range(len(paths)):
            if len(waiting) <= _AHEAD * count // 2:  # several at a time, as `_starting` has its cost
                with _starting():
                    for path in paths[done + len(waiting) : done + _AHEAD * count]:
                        waiting.append(pool.submit(_read_in_worker, read, Path(path).absolute()))
            result = waiting[0].result(limits.DOCUMENT_SECONDS)
            waiting.popleft()
            yield result
    finally:
        if pool:
            with _interrupt_postponed():
                pool.shutdown(kill_workers=bool(waiting))


def _read_in_worker(read: Callable[[Path], T], path: Path) -> T:
    with collector_paused() if kind_of(path) in _KINDS_WITHOUT_GARBAGE else nullcontext():
        return read(path)


@contextmanager
def _starting() -> Iterator[None]:
    """New processes must import nothing from the current folder, which may be the documents' own.

    A daemon, such as a worker of `multiprocessing.Pool`, may have no children lest they outlive it. Ours do not.
    """
    with _ONE_START_AT_A_TIME, _interrupt_postponed(), _children_deaf_to_interrupt():
        process, was_safe = multiprocessing.current_process(), os.environ.get("PYTHONSAFEPATH")
        was_daemon, process.daemon, os.environ["PYTHONSAFEPATH"] = process.daemon, False, "1"
        try:
            yield
        finally:
            process.daemon = was_daemon
            if not was_safe:
                os.environ.pop("PYTHONSAFEPATH", None)


@contextmanager
def _interrupt_postponed() -> Iterator[None]:
    """Ctrl-C takes effect when this block ends. A worker that was left half started would print a traceback."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield  # Ctrl-C raises nothing in this thread.
        return
    frames = []
    signal.signal(signal.SIGINT, lambda _, frame: frames.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if frames:
            handler(signal.SIGINT, frames[0])


@contextmanager
def _children_deaf_to_interrupt() -> Iterator[None]:
    """A terminal sends Ctrl-C to the workers too. Those started in this block ignore it from their first moment."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
        restore = partial(ctypes.windll.kernel32.SetConsoleCtrlHandler, None, False)
    else:
        blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        restore = partial(signal.pthread_sigmask, signal.SIG_SETMASK, blocked_before)
    try:
        yield
    finally:
        restore()


def _prepare(parent: int, memory: int) -> None:
    """A worker ends when its parent does, even if that was killed, and may take no more than `memory` bytes."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    if os.name == "posix":
        import resource

        threading.Thread(target=end_with_parent, daemon=True).start()
        with suppress(ValueError):  # a lower limit is already in force
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
