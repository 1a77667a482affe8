"""Files are read in other processes: on every core, and so that one which crashes or hangs its parser is only skipped.

The limits on time and memory are kept here, so they hold whatever reads the file.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from loky import ProcessPoolExecutor

from reader.documents.reading import Content, Mishap, read_document
from reader.formats import limits

_MOST_WORKERS, _AHEAD = 8, 4  # the second is the files for each that may be read and not yet indexed
# No traceback for a crash, which is reported as one line. No buffers for threads that would never run.
_ENVIRONMENT = {"PYTHONFAULTHANDLER": "", "OPENBLAS_NUM_THREADS": "1"}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_all(paths: Sequence[Path]) -> Generator[Content, None, None]:
    """Each file's content, in order. A death does not say whose file caused it, so the first is tried again alone."""
    done, alone = 0, False
    while done < len(paths):
        try:
            with closing(_in_one_pool(paths[done : done + 1] if alone else paths[done:])) as contents:
                for content in contents:
                    done += 1
                    yield content
            alone = False
        except TimeoutError:
            done, alone = done + 1, False
            yield Content([], f"reading it took over the limit of {limits.DOCUMENT_SECONDS} seconds")
        except BrokenExecutor:
            if alone:
                done += 1
                yield Mishap([], "reading it crashed twice")
            alone = not alone


def _in_one_pool(paths: Sequence[Path]) -> Generator[Content, None, None]:
    count, waiting = min(cores(), _MOST_WORKERS, len(paths)), deque[Future[Content]]()
    with _starting():
        setup = os.getpid(), limits.DOCUMENT_MEMORY_BYTES
        pool = ProcessPoolExecutor(count, initializer=_prepare, initargs=setup, env=_ENVIRONMENT)
    try:
        for done in range(len(paths)):
            with _starting():
                for path in paths[done + len(waiting) : done + _AHEAD * count]:
                    waiting.append(pool.submit(read_document, path.absolute()))
            content = waiting[0].result(limits.DOCUMENT_SECONDS)
            waiting.popleft()
            yield content
    finally:
        pool.shutdown(kill_workers=bool(waiting))


@contextmanager
def _starting() -> Iterator[None]:
    """New processes must import nothing from the current folder, which may be the documents' own.

    A daemon, such as a worker of `multiprocessing.Pool`, may have no children lest they outlive it. Ours do not.
    """
    process, was_safe = multiprocessing.current_process(), os.environ.get("PYTHONSAFEPATH")
    was_daemon, process.daemon, os.environ["PYTHONSAFEPATH"] = process.daemon, False, "1"
    try:
        yield
    finally:
        process.daemon = was_daemon
        if not was_safe:
            os.environ.pop("PYTHONSAFEPATH", None)


def _prepare(parent: int, memory: int) -> None:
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
