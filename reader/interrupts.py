"""Makes Ctrl-C end a command with status 130 and no traceback. A program that imports the package is unaffected."""

import os
import signal
import sys
from types import FrameType

STATUS = 130

_interrupted = False


def end_quietly_on_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return  # a shell starts a background job with Ctrl-C ignored
    report_uncaught, report_unraisable = sys.excepthook, sys.unraisablehook
    sys.excepthook = lambda *error: sys.exit(STATUS) if _interrupted else report_uncaught(*error)
    # In a destructor, a callback from C or an exit handler, Python would print the interrupt and carry on.
    sys.unraisablehook = lambda error: os._exit(STATUS) if _interrupted else report_unraisable(error)
    signal.signal(signal.SIGINT, _interrupt)


def was_interrupted() -> bool:
    """Whether Ctrl-C was pressed. A library may have turned the KeyboardInterrupt into an error of its own."""
    return _interrupted


def _interrupt(_: int, frame: FrameType | None) -> None:
    global _interrupted
    _interrupted = True
    if _is_importing(frame):
        os._exit(STATUS)  # an extension module may swallow an error that is raised while it loads, or abort on it
    raise KeyboardInterrupt


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
