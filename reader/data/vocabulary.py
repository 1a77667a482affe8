"""Pretrained vectors by word, and the model's two views of a word: a row of those vectors, and characters."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reader.data.spelling import straightened, unaccented
from reader.errors import InputError

FORMS = 3


@dataclass(frozen=True)
class Vocabulary:
    """Row 0 of `vectors` is zero, for unknown words. Row i + 1 belongs to `words[i]`."""

    words: list[str]
    vectors: NDArray[np.float16]

    @staticmethod
    def of(words: list[str], vectors: NDArray[np.float32]) -> "Vocabulary":
        if vectors.size and max(vectors.max(), -vectors.min()) > np.finfo(np.float16).max:
            raise InputError("word vectors are kept in 16 bits, so no value may pass 65504; scale them down")
        table = np.zeros((len(words) + 1, vectors.shape[1]), np.float16)
        table[1:] = vectors
        return Vocabulary(words, table)

    @staticmethod
    def empty() -> "Vocabulary":
        return Vocabulary([], np.zeros((1, 0), np.float16))

    def rows(self, words: list[str]) -> NDArray[np.int64]:
        """Each word's row: as written, or else lowercased, or else 0."""
        find = self._index.get
        return np.array([find(word) or find(word.lower(), 0) for word in words], np.int64)

    def knows(self, word: str) -> bool:
        """Whether the word has a vector of its own."""
        return bool(self.rows([word])[0])

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"words": pack_strings(self.words).copy(), "vectors": self.vectors}

    @cached_property
    def _index(self) -> dict[str, int]:
        return dict(zip(self.words, range(1, len(self.words) + 1), strict=True))


@dataclass(frozen=True)
class WordTable:
    """What the model reads of each distinct word of a corpus."""

    vector_ids: NDArray[np.int64]  # [words], or [words, pieces]
    char_ids: NDArray[np.uint8]  # [words, W]
    forms: NDArray[np.int32]  # [words, FORMS], or no columns where the model does not match words

    @staticmethod
    def of(
        words: list[str],
        vocabulary: Vocabulary,
        width: int,
        with_forms: bool = False,
        plain: bool = False,
        numbers: dict[str, int] | None = None,
    ) -> "WordTable":
        """Look up each word's vector row, characters and forms.

        Its characters are the ASCII codes among its first `width`, so a long word costs no more than a short one.
        """
        normalise = plain and not all(map(str.isascii, words))
        if normalise:
            words = straightened(words)
        rows = vocabulary.rows(words)
        if normalise:  # only the characters and forms lose their accents
            words = unaccented(words)
        codes = np.array([word[:width].encode("ascii", "ignore") for word in words], f"S{width}")
        forms = word_forms(words, numbers) if with_forms else np.zeros((len(words), 0), np.int32)
        return WordTable(rows, codes.view(np.uint8).reshape(len(words), width), forms)


def word_forms(words: list[str], numbers: dict[str, int] | None = None) -> NDArray[np.int32]:
    """Three ids for each word: of the word as written, of its lower case, and of a rough stem.

    `numbers` maps the strings seen so far to their ids, and is extended in place.
    """
    lowered = [word.lower() for word in words]
    stems = [word[:5].removesuffix("s") if word.isalpha() else word for word in lowered]
    numbers = {} if numbers is None else numbers
    columns = [[numbers.setdefault(word, len(numbers)) for word in column] for column in (words, lowered, stems)]
    return np.ascontiguousarray(np.array(columns, np.int32).T)


def pack_strings(strings: list[str]) -> NDArray[np.uint8]:
    """Encode strings as JSON bytes, which array files can hold without pickling."""
    return np.frombuffer(json.dumps(strings, separators=(",", ":")).encode(), np.uint8)


def unpack_strings(packed: NDArray[np.uint8]) -> list[str]:
    strings = json.loads(packed.tobytes())
    if not isinstance(strings, list) or not all(isinstance(string, str) for string in strings):
        raise ValueError("expected a list of words")
    return strings
