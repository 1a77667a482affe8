"""Arrays that took long to prepare, kept in the cache under a name."""

import hashlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reader.data.vocabulary import pack_strings, unpack_strings
from reader.errors import InputError, one_line
from reader.formats.storage import atomic_write, cache_folder, remove_partial_files

Arrays = dict[str, NDArray[Any]]


def fingerprint(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: expected a file, got a {'folder' if path.is_dir() else 'pipe or device'}")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def prepared_folder() -> Path:
    return cache_folder() / "prepared"


def cached(name: str, build: Callable[[], Arrays], private: bool = False) -> Arrays:
    path = prepared_folder() / f"{name}.npz"
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            # Each array has a CRC, but a damaged zip index can hide a whole array, so the names are stored too.
            return {name: stored[name] for name in unpack_strings(stored["names"])}
    except Exception:  # the entry is missing or damaged, for which zipfile and numpy have a dozen errors
        arrays = build()
    from filelock import FileLock  # imported late, so that a cache hit does not pay for it

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / ".lock"):
            remove_partial_files(path.parent)
            with atomic_write(path, private) as out:
                np.savez(out, **arrays, names=pack_strings(list(arrays)))  # type: ignore[arg-type]
    except OSError as error:
        warnings.warn(f"the next start will be as slow: cannot write the cache ({one_line(error)})", stacklevel=2)
    return arrays
