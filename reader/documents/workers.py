"""Files are read in other processes: on every core, and so that one which crashes or hangs its parser is only skipped.

The standard pools do not suit. They import the caller's script again, and cannot tell which file killed a worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue

from reader.documents.reading import Content, read_document
from reader.formats import limits

_MOST_WORKERS, _AHEAD = 8, 4  # the second is the files for each that may be read and not yet indexed


class _Worker:
    """It starts with its first file, and ends when its input closes, as that does if this process is killed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, path: Path) -> Content:
        command = [
            sys.executable,
            "-P",
            "-c",
            f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.serve()",
        ]
        pipe = subprocess.PIPE
        process = self._process = self._process or subprocess.Popen(
            command, stdin=pipe, stdout=pipe, start_new_session=True
        )
        assert process.stdin and process.stdout
        (timer := threading.Timer(limits.DOCUMENT_SECONDS, process.kill)).start()
        try:
            pickle.dump(path, process.stdin)
            process.stdin.flush()
            reply: Content | ImportError = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.stop()
            return Content([], f"reading it crashed, or took over the limit of {limits.DOCUMENT_SECONDS} seconds")
        finally:
            timer.cancel()
        if isinstance(reply, ImportError):
            raise reply
        return reply

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_all(paths: Iterable[Path]) -> Generator[Content, None, None]:
    """Each file's content, in order."""
    workers = [_Worker() for _ in range(min(cores(), _MOST_WORKERS))]
    idle: LifoQueue[_Worker] = LifoQueue()
    for worker in workers:
        idle.put(worker)

    def read(path: Path) -> Content:
        worker = idle.get()
        try:
            return worker.read(path.absolute())
        finally:
            idle.put(worker)

    pool, waiting = ThreadPoolExecutor(len(workers)), deque[Future[Content]]()
    try:
        for path in paths:
            waiting.append(pool.submit(read, path))
            if len(waiting) > _AHEAD * len(workers):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()


def serve() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError):
        while True:
            try:
                pickle.dump(read_document(pickle.load(sys.stdin.buffer)), replies)
            except ImportError as error:
                pickle.dump(error, replies)
            replies.flush()
    os._exit(0)  # with nothing flushed, as nobody is reading
