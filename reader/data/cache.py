"""Tokenised training files and parsed vectors, kept between runs under the hash of their source's content."""

import hashlib
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reader.data.corpus import Corpus, training_corpus
from reader.data.vocabulary import Vocabulary, pack_strings, unpack_strings
from reader.errors import InputError, one_line
from reader.formats.load import load_examples
from reader.formats.storage import atomic_write, cache_folder
from reader.formats.vectors import load_vectors

# Raise this whenever reading, tokenising or the arrays' layout changes.
_VERSION = 1
_WORTH_A_PROCESS = 50_000_000  # bytes

_Arrays = dict[str, NDArray[Any]]


def fingerprint(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: expected a file, got a {'folder' if path.is_dir() else 'pipe or device'}")
    with path.open("rb") as file:
        digest = hashlib.sha256()
        while block := file.read(1 << 24):  # large, so that a thread seldom has to win the interpreter's lock back
            digest.update(block)
        return digest.hexdigest()


def cached_corpus(path: Path, digest: str, size: int, overlap: int) -> tuple[Corpus, list[str]]:
    """The training corpus of a file with that fingerprint, and the account of its repairs, skips and filters."""

    def build() -> _Arrays:
        examples = load_examples(path)
        corpus, notes = training_corpus(examples, size, overlap)
        words, account = pack_strings(corpus.words), pack_strings(examples.describe() + notes)
        return {"words": words, "tokens": corpus.tokens, "rows": corpus.rows, "account": account}

    arrays = _cached(_entry(f"corpus-{digest}-{size}-{overlap}"), build)
    return Corpus(unpack_strings(arrays["words"]), arrays["tokens"], arrays["rows"]), unpack_strings(arrays["account"])


def cached_vocabulary(path: Path, digest: str, dimensions: int | None) -> Vocabulary:
    def build() -> _Arrays:
        vocabulary = Vocabulary.of(*load_vectors(path, dimensions=dimensions))
        return {"words": pack_strings(vocabulary.words), "vectors": vocabulary.vectors}

    arrays = _cached(_vectors_entry(digest, dimensions), build)
    return Vocabulary(unpack_strings(arrays["words"]), arrays["vectors"])


class VectorLoader(AbstractContextManager["VectorLoader"]):
    """Hashes and loads a vector file while the caller does other things, such as importing torch and tokenising.

    A large file is parsed into the cache by another process. If that fails, parsing it here finds out why.
    """

    def __init__(self) -> None:
        self._loaded: Future[tuple[str, Vocabulary]] | None = None
        self._parser: subprocess.Popen[bytes] | None = None

    def start(self, path: Path, dimensions: int | None) -> "Future[tuple[str, Vocabulary]]":
        """The file's fingerprint and vocabulary. A second call returns what the first began."""
        if self._loaded is None:
            self._loaded = Future()
            Thread(target=self._load, args=(self._loaded, path, dimensions), daemon=True).start()
        return self._loaded

    def __exit__(self, *exception: object) -> None:
        if self._parser:
            self._parser.kill()
        self._loaded = self._parser = None

    def _load(self, loaded: "Future[tuple[str, Vocabulary]]", path: Path, dimensions: int | None) -> None:
        try:
            digest = fingerprint(path)
            if path.stat().st_size >= _WORTH_A_PROCESS and not _vectors_entry(digest, dimensions).exists():
                command = [sys.executable, "-m", __name__, str(path), digest, str(dimensions or 0)]
                self._parser = parser = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                parser.wait()
            if self._loaded is loaded:
                loaded.set_result((digest, cached_vocabulary(path, digest, dimensions)))
        except Exception as error:
            loaded.set_exception(error)


def _vectors_entry(digest: str, dimensions: int | None) -> Path:
    return _entry(f"vectors-{digest}-{dimensions or 0}")


def _entry(key: str) -> Path:
    return cache_folder() / "prepared" / f"{key}-v{_VERSION}.npz"


def _cached(path: Path, build: Callable[[], _Arrays]) -> _Arrays:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        arrays = build()  # not there, or damaged
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as out:
            np.savez(out, **arrays)  # type: ignore[arg-type]
    except OSError as error:
        warnings.warn(f"the next start will be as slow: cannot write the cache ({one_line(error)})", stacklevel=2)
    return arrays


if __name__ == "__main__":
    cached_vocabulary(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]) or None)
