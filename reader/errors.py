"""The error that bad input raises, and how a command reports it."""

import gc
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reader import interrupts


class InputError(ValueError):
    """A file, text or setting cannot be used. The message is one line that names the cause."""


def run_command(main: Callable[[], int | None]) -> None:
    """Run a command's `main`, and exit with its status. Bad input and failed I/O become one line on stderr."""
    interrupts.end_quietly_on_interrupt()
    warnings.formatwarning = lambda message, *_, **__: f"warning: {one_line(message)}\n"
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader of our output has closed the pipe. Without this, the interpreter complains as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except (InputError, OSError) as error:
        if not interrupts.was_interrupted():
            print(f"error: {one_line(error)}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = interrupts.STATUS
    gc.freeze()  # otherwise the garbage collection at exit takes a tenth of a short command's time
    sys.exit(interrupts.STATUS if interrupts.was_interrupted() else status)


@contextmanager
def out_of_memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # PyTorch has an OutOfMemoryError for a GPU, and its CPU allocator raises a plain RuntimeError.
        from_torch = type(error).__name__ == "OutOfMemoryError" or "DefaultCPUAllocator" in str(error)
        if not (from_torch or isinstance(error, MemoryError)):
            raise
        raise InputError(f"out of memory: {advice}") from error


def one_line(error: BaseException | str) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(" ".join(str(error).splitlines()))


def printable(text: str) -> str:
    """The text with every character escaped that a terminal would interpret or could not show."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
