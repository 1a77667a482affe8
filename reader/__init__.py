"""Extractive question answering: given a passage and a question, point at the answer."""

import sys


def _is_command() -> bool:
    """Whether this process is `fused-reader`, `python -m reader` or a command such as `python -m reader.ask`."""
    if sys.argv[:1] == ["-m"]:  # as it is until Python has found the module, which stands just before the arguments
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m").partition(".")[0] == __name__
    return "".join(sys.argv[:1]).removesuffix(".exe").endswith("fused-reader")


if _is_command():
    try:
        from reader.interrupts import end_quietly_on_interrupt

        end_quietly_on_interrupt()
    except KeyboardInterrupt:
        sys.exit(130)

TYPE_CHECKING = False  # importing it from `typing` would take longer than all the rest of this file
if TYPE_CHECKING:
    from reader.api import Reader
    from reader.documents.collection import Documents
    from reader.errors import InputError
    from reader.formats.load import load_examples
    from reader.formats.vectors import load_vectors

__version__ = "0.3.0"
__all__ = ["Documents", "InputError", "Reader", "load_examples", "load_vectors"]

# Each name is imported when it is first used, so that a command waits only for the libraries that it needs.
_MODULES = {
    "Documents": "reader.documents.collection",
    "InputError": "reader.errors",
    "Reader": "reader.api",
    "load_examples": "reader.formats.load",
    "load_vectors": "reader.formats.vectors",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
