"""The error that bad input raises, and how a command reports it."""

import os
import sys
import warnings
from collections.abc import Callable


class InputError(ValueError):
    """A file, text or setting cannot be used. The message is one line that names the cause."""


def run_command(main: Callable[[], int | None]) -> None:
    """Run a command's `main` and exit. Bad input and failed I/O become one line on stderr."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:
        # Whoever read our output has gone. Without this the interpreter complains as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except (InputError, OSError) as error:
        print(f"error: {one_line(error)}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines())
