"""The first launch, which computes all that depends on a word alone.

Results are cached, as a text has few new words.
"""

import mmap
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fused_kernels.constants import KEY_SIZE
from fused_kernels.counting import cdiv
from fused_kernels.cpu import launch
from fused_kernels.cpu.layout import PANEL, whole
from fused_kernels.cpu.loader import Launchable
from fused_kernels.cpu.packing import Floats
from reader.data.corpus import Corpus
from reader.data.vocabulary import FORMS, WordTable
from reader.inference.native.kernels import WORDS_IN_A_TASK
from reader.inference.native.weights import PackedWeights
from reader.model.config import WORD_LENGTH
from reader.model.folder import Model

KERNEL = Launchable("reader.inference.native.kernels.words", "fast_words")

# Past either of these, the lexicon starts afresh. A word takes about 700 bytes, and its text can be of any length.
_KEPT_WORDS, _KEPT_CHARACTERS = 50_000, 1_000_000


class Words(NamedTuple):
    """A corpus's tokens, as the second launch reads them."""

    vectors: Floats  # [words, E + KEY_SIZE], for these words and for others
    tokens: NDArray[np.int64]  # each token's row of the vectors
    forms: NDArray[np.int32]  # [tokens, FORMS]: equal numbers for words that match


class _Known:
    """A table of cached words. Rows are only appended, so a launch can read them while another thread adds more."""

    def __init__(self, room: int, width: int) -> None:
        self.rows: dict[str, int] = {}
        self.form_numbers: dict[str, int] = {}
        self.characters = 0
        self.forms = np.empty((room, FORMS), np.int32)
        # An anonymous mapping goes back to the system when it is freed. The allocator would keep the pages, beside
        # those of the next table.
        pages = mmap.mmap(-1, room * width * 4, access=mmap.ACCESS_COPY)
        self.vectors = np.frombuffer(pages, np.float32).reshape(room, width)


class Lexicon:
    """A cache of each word's vector, key and forms, for the words seen so far."""

    def __init__(self, model: Model, packed: PackedWeights, threads: int | None) -> None:
        self._model, self._packed, self._threads = model, packed, threads
        self._idle: list[_Known] = []  # a caller pops the table or makes another, so threads need no lock

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def look_up(self, corpus: Corpus) -> Words:
        known = self._take(len(corpus.words))
        rows = known.rows
        if new := [word for word in corpus.words if word not in rows]:
            self._add(known, new)
        tokens = np.array([rows[word] for word in corpus.words], np.int64)[corpus.tokens]
        found = Words(known.vectors, tokens, known.forms.take(tokens, 0))
        if not self._idle and len(known.forms) == _KEPT_WORDS and known.characters <= _KEPT_CHARACTERS:
            self._idle.append(known)
        return found

    def _take(self, words: int) -> _Known:
        """Take the idle table if it has room for this many more words, or else make a new one."""
        try:
            known = self._idle.pop()
            if len(known.rows) + words <= len(known.forms):
                return known
        except IndexError:
            pass
        return _Known(max(_KEPT_WORDS, words), self._model.config.word_size + KEY_SIZE)

    def _add(self, known: _Known, words: list[str]) -> None:
        config, vocabulary = self._model.config, self._model.vocabulary
        table = WordTable.of(words, vocabulary, config.max_word_length, True, config.plain_text, known.form_numbers)
        place = slice(len(known.rows), len(known.rows) + len(words))
        self._embed(table, known.vectors[place])
        known.forms[place] = table.forms
        known.rows.update(zip(words, count(place.start)))
        known.characters += sum(map(len, words))

    def _embed(self, table: WordTable, result: Floats) -> None:
        """Fill `result` [U, E + KEY_SIZE] with the words' vectors and keys.

        The kernel's docstring explains the letters.
        """
        config, vectors, tables = self._model.config, self._model.vocabulary.vectors, self._packed.character_tables
        (U, W), (V, K, row), E, width = table.char_ids.shape, tables.shape, config.word_size, vectors.shape[1]
        vector_ids = table.vector_ids.reshape(U, -1)
        room = whole(2 * E, PANEL) + PANEL
        scratch = 2 * max(W, K) + min(U, WORDS_IN_A_TASK) * (width + 2 * room)
        launch.run(
            KERNEL, cdiv(U, WORDS_IN_A_TASK), scratch,
            vectors, self._packed.word_layers, tables, self._model.weights["embedding.bias"],
            WORD_LENGTH if config.table_size else 0, config.vector_size, config.highway_layers,
            vector_ids, table.char_ids, result, U, vector_ids.shape[1], width, E, W, V, K, row, room,
            workers=self._threads,
        )  # fmt: skip
