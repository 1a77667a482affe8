"""The cache of compiled functions on disk, one to a file. What is read here will be run, so each entry is verified.

An entry's key covers the sources, the compiler's versions and settings, and the processor. The file begins with a hash
of the key and the content, so one that is damaged, or was made for anything else, is ignored. So is one that another
user could have written.
"""

import hashlib
import json
import os
import stat
import sys
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import llvmlite

from fused_kernels.cpu.processor import target

_PACKAGE = Path(__file__).parents[1]
_LIBRARY_SOURCES = "constants.py", "int8.py", "cpu/*.py", "cpu/routines/*.py", "*/cpu.py", "*/cpu/*.py"
_HASH_BYTES = hashlib.sha256().digest_size


class ObjectCode(NamedTuple):
    kinds: list[str]  # each parameter's type: "int", "float", or the dtype that a pointer leads to
    needs: list[str]  # the symbols of other compiled functions that it calls
    objects: list[bytes]


def folder() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen, "fused-kernels")
    system = sys.platform
    if system == "win32":
        caches = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif system == "darwin":
        caches = "~/Library/Caches"
    else:
        caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(caches), "fused-kernels")


def read(symbol: str) -> ObjectCode | None:
    """The entry for a function, named as `module.function`, if there is one that can be trusted."""
    if (key := _key(symbol)) is None:
        return None
    path = _path(symbol, key)
    try:
        if not _is_ours(path.parent.stat()):
            return None
        with path.open("rb") as file:
            if not _is_ours(os.fstat(file.fileno())):
                return None
            stored_hash, content = file.read(_HASH_BYTES), file.read()
    except OSError:
        return None
    if stored_hash != hashlib.sha256(key + content).digest():
        return None
    header, _, rest = content.partition(b"\n")
    kinds, needs, sizes = json.loads(header)
    objects = []
    for size in sizes:
        objects.append(rest[:size])
        rest = rest[size:]
    return ObjectCode(kinds, needs, objects)


def write(symbol: str, code: ObjectCode) -> None:
    """Store a function's entry. Raises OSError if the cache cannot be written, or could be written by others."""
    import tempfile

    if (key := _key(symbol)) is None:
        return
    path = _path(symbol, key)
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    if not _is_ours(path.parent.stat()):
        raise PermissionError(f"other users can write to {path.parent}")
    header = json.dumps([code.kinds, code.needs, [len(one) for one in code.objects]])
    content = b"".join([header.encode(), b"\n", *code.objects])
    descriptor, partial = tempfile.mkstemp(".partial", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(hashlib.sha256(key + content).digest() + content)
        os.chmod(partial, 0o644)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _is_ours(status: os.stat_result) -> bool:
    """Whether only this user or root can write a file. A container is often built by root and run by another user."""
    if not hasattr(os, "geteuid"):  # on Windows, the access list of the user's own folder guards it
        return True
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _path(symbol: str, key: bytes) -> Path:
    return folder() / f"{symbol.rpartition('.')[2]}-{key.hex()[:24]}"


def _key(symbol: str) -> bytes | None:
    """A function's cache key, from all sources in its module's folder and the library's. None if it has no file."""
    module = symbol.rpartition(".")[0]
    source = getattr(sys.modules[module], "__file__", None) if module in sys.modules else _source_of(module)
    if source is None or not os.path.isfile(source):
        return None
    return hashlib.sha256(symbol.encode() + _folder_hash(Path(source)) + _toolchain_hash()).digest()


def _source_of(module: str) -> str:
    """The path of a module's source, found without importing the module."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {module!r}", name=module)
    return spec.origin


@cache
def _folder_hash(source: Path) -> bytes:
    return _hash_of([source, *source.parent.glob("*.py")])


@cache
def _toolchain_hash() -> bytes:
    settings = {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}
    settings.pop("NUMBA_CACHE_DIR", None)
    settings.pop("NUMBA_NUM_THREADS", None)
    versions = sys.implementation.cache_tag, llvmlite.__version__, target().key, sorted(settings.items())
    numba_version = Path(_source_of("numba")).with_name("_version.py")
    library = [path for pattern in _LIBRARY_SOURCES for path in _PACKAGE.glob(pattern)]
    return repr(versions).encode() + _hash_of([numba_version]) + _hash_of(library)


def _hash_of(paths: Iterable[Path]) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(set(paths)))).digest()
