"""A transformer's token table as word vectors. A word is split into pieces, each a row, so every word has a vector."""

import struct
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from reader.data.vocabulary import Vocabulary, pack_strings
from reader.errors import InputError, one_line

DEFAULT_TABLE = "sentence-transformers/all-MiniLM-L6-v2"
TOKENIZER, WEIGHTS = TABLE_FILES = "tokenizer.json", "model.safetensors"
PIECES = 6  # the most pieces of a word

_TABLE_NAMES = ("word_embeddings.weight", "embed_tokens.weight", "tok_embeddings.weight", "wte.weight", "shared.weight")
_CHARACTERS = 64  # only a word's first characters are split into pieces
_REMEMBERED_WORDS = 20_000  # words whose pieces are cached, at about 150 bytes each. A full cache is cleared
_ROWS = struct.Struct(f"{PIECES}i")


@dataclass(frozen=True)
class Pieces(Vocabulary):
    """A vocabulary of word pieces. Row i + 1 of `vectors` belongs to piece i.

    `tokenizer` is the JSON of the `tokenizers` library.
    """

    tokenizer: str
    _remembered: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        if (count := self._splitter.get_vocab_size()) >= len(self.vectors):
            raise InputError(f"the tokenizer has {count:,} pieces, but the table has {len(self.vectors) - 1:,} rows")

    def rows(self, words: list[str]) -> NDArray[np.int64]:
        """The rows of each word's pieces, as [words, PIECES], padded with row 0."""
        found = b"".join([self._remembered.get(word) or self._split(word) for word in words])
        return np.frombuffer(found, np.int32).reshape(-1, PIECES).astype(np.int64)

    def knows(self, word: str) -> bool:
        return not self.rows([word])[0, 1]

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"tokenizer": pack_strings([self.tokenizer]).copy(), "vectors": self.vectors}

    def _split(self, word: str) -> bytes:
        # Some tokenizers have other pieces for a word that follows a space. No tokenizer accepts a lone surrogate.
        text = " " + word[:_CHARACTERS].encode("utf-8", "replace").decode()
        ids = self._splitter.encode(text, add_special_tokens=False).ids
        rows = _ROWS.pack(*[piece + 1 for piece in (ids + [-1] * PIECES)[:PIECES]])
        if len(self._remembered) >= _REMEMBERED_WORDS:
            self._remembered.clear()
        self._remembered[word[:_CHARACTERS]] = rows
        return rows

    @cached_property
    def _splitter(self) -> Any:
        return open_tokenizer(self.tokenizer)


@lru_cache(4)
def open_tokenizer(stored: str) -> Any:
    """A tokenizer from the JSON of the `tokenizers` library. It neither pads a text nor cuts it short.

    Models with the same tokenizer share one.
    """
    from tokenizers import Tokenizer

    try:
        splitter: Any = Tokenizer.from_str(stored)
        if hasattr(splitter, "compile"):  # from the library's version 1.0
            splitter.padding = splitter.truncation = None
            return splitter.compile()
        splitter.no_padding()
        splitter.no_truncation()
        return splitter
    except Exception as error:  # the library has no more specific error
        raise InputError(f"the tokenizer cannot be read ({one_line(error)})") from None


def load_table(folder: Path) -> Pieces:
    """Load the token table in a transformer's folder, with its rows centred and scaled to length 1."""
    if absent := [name for name in TABLE_FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder}: expected a file of vectors, or a folder with a token table; it lacks {absent[0]}")
    try:
        table = _stored_table(folder / WEIGHTS)
        if table.ndim != 2 or not table.size or not np.isfinite(table).all():
            raise InputError(f"{WEIGHTS} holds no valid token table, whose name would end in {_TABLE_NAMES[0]}")
        table = table - table.mean(0)
        table /= np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-12)
        return Pieces([], Vocabulary.of([""] * len(table), table).vectors, (folder / TOKENIZER).read_text("utf-8-sig"))
    except (InputError, SafetensorError, UnicodeError) as error:
        raise InputError(f"{folder}: {one_line(error)}") from None


def _stored_table(path: Path) -> NDArray[np.float32]:
    """The token table in a safetensors file, or an empty array. Nothing else is read, as the model may be large."""
    with safe_open(path, "np") as file:
        names = file.keys()
        name = next((name for name in names if name.endswith(_TABLE_NAMES) or len(names) == 1), None)
        if name is None:
            return np.empty(0, np.float32)
        if file.get_slice(name).get_dtype() in ("F16", "F32", "F64"):
            return file.get_tensor(name).astype(np.float32, copy=False)
    with safe_open(path, "pt") as file:  # NumPy has no bf16
        return file.get_tensor(name).float().numpy()
