"""Tokenised training files and parsed vectors, kept between runs under the hash of their source's content."""

from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np

from reader.data import pieces
from reader.data.corpus import Corpus, training_corpus
from reader.data.negatives import Answers, mined
from reader.data.prepared import Arrays, cached, fingerprint, prepared_folder
from reader.data.vocabulary import Vocabulary, pack_strings, unpack_strings
from reader.formats.load import load_examples
from reader.formats.records import find_roles, missing
from reader.formats.storage import erase, stamp_of
from reader.formats.vectors import load_vectors

# Raise this whenever reading, tokenising or the arrays' layout changes.
_VERSION = 4

Loading = Callable[[], tuple[str, Vocabulary]]  # a function that waits for a background load, and returns its result


def vectors_fingerprint(path: Path) -> str:
    return fingerprint(path / pieces.WEIGHTS if path.is_dir() else path)


def cached_corpus(
    path: Path, digest: str, size: int, overlap: int, plain: bool = False, negatives: bool = False, check: bool = True
) -> tuple[Corpus, list[str]]:
    """The training corpus of a file whose fingerprint is `digest`, and notes on its repairs, skips and filters."""

    def build() -> Arrays:
        examples = load_examples(path)
        corpus, notes = training_corpus(examples, size, overlap, plain)
        if "answer" not in find_roles(examples.names) and not len(corpus.rows):
            notes.append(missing("answer", examples.names))
        words, account = pack_strings(corpus.words), pack_strings(examples.describe() + notes)
        more = [mined(corpus, Answers(corpus) if check else None)] if negatives else []
        return {
            "words": words,
            "tokens": corpus.tokens,
            "rows": np.concatenate([corpus.rows, *more]),
            "account": account,
        }

    options = "-plain" if plain else ""
    if negatives:
        options += "-negatives-checked" if check else "-negatives"
    arrays = _cached_copy(path, "corpus", f"{digest}-{size}-{overlap}{options}", build)
    return Corpus(unpack_strings(arrays["words"]), arrays["tokens"], arrays["rows"]), unpack_strings(arrays["account"])


def cached_vocabulary(path: Path, dimensions: int | None) -> tuple[str, Vocabulary]:
    """The fingerprint and vocabulary of a vector file, or of a folder with a token table, which needs no cache."""
    if path.is_dir():
        table = pieces.load_table(path)
        return vectors_fingerprint(path), table

    def build() -> Arrays:
        return Vocabulary.of(*load_vectors(path, dimensions=dimensions)).arrays()

    digest = fingerprint(path)
    arrays = _cached_copy(path, "vectors", f"{digest}-{dimensions or 0}", build)
    return digest, Vocabulary(unpack_strings(arrays["words"]), arrays["vectors"])


def start_loading(path: Path, dimensions: int | None) -> Loading:
    """Run `cached_vocabulary` on a thread, while the caller imports torch and tokenises.

    An error in the caller does not wait for the thread.
    """
    with closing(ThreadPool(1)) as pool:
        return pool.apply_async(cached_vocabulary, (path, dimensions)).get


def _cached_copy(source: Path, kind: str, key: str, build: Callable[[], Arrays]) -> Arrays:
    """Cache arrays that are derived from a user's file.

    Only that user can read the entry. Entries of this kind whose source has since changed or gone are erased.
    """
    name, origin = f"{kind}-{key}-v{_VERSION}", pack_strings([str(source.absolute()), stamp_of(source.stat())])
    for other in prepared_folder().glob(f"{kind}-*.npz"):
        with suppress(OSError):  # the entry is another user's, or the cache is read-only
            if other.stem != name and not _is_current(other):
                erase(other)
    return cached(name, lambda: build() | {"origin": origin}, private=True)


def _is_current(entry: Path) -> bool:
    with entry.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                source, stamp = unpack_strings(stored["origin"])
            return stamp_of(Path(source).stat()) == stamp
        except Exception:  # the source is gone, or the entry is damaged or of an older version
            return False
