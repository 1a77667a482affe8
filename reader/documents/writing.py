"""Changing the index. A change writes new parts, and then commits the list of parts, so a kill spoils nothing.

A document is erased by writing its part again without it. Parts are kept small, so that costs the same in an index of
any size. Its vectors stay in memory for as long as the writer lives, for the passages that an edit has left unchanged.
"""

import os
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from reader.documents.checked import Damaged
from reader.documents.encoding import Encoded, joined, selected, vectors_by_digest, with_vectors
from reader.documents.parts import Part, Record, packed_part
from reader.documents.place import Place

_PART_BYTES = 8_000_000  # of text, whose writing takes about ten times that in memory. A larger document gets its own
_MOST_SMALL_PARTS = 4  # that are under half full. Each part costs every search a little time
COMMIT_SECONDS = 10


class Writer:
    """Changes an index, whose lock the caller holds. With no place, new parts are kept in memory."""

    def __init__(self, place: Place | None, parts: Sequence[Part]) -> None:
        self._place, self.parts = place, list(parts)
        self._removed_vectors: dict[int, bytes] = {}

    @property
    def records(self) -> list[Record]:
        return [record for part in self.parts for record in part.records]

    def drop_damaged(self) -> None:
        """Check every part whole. The documents of those that fail are no longer in the index."""
        self._replace([part for part in self.parts if not part.arrays.is_valid()], [])

    def remove(self, keys: Collection[str]) -> None:
        """Erase these documents. If one of their parts is damaged, its other documents leave the index too."""
        for part in [part for part in self.parts if any(record.key in keys for record in part.records)]:
            sizes = [record.passages for record in part.records]
            is_kept = np.array([record.key not in keys for record in part.records]).repeat(sizes)
            rest = []
            with suppress(Damaged):
                encoded = part.encoded()
                if len(encoded.vectors):
                    self._removed_vectors |= vectors_by_digest(selected(encoded, ~is_kept))
                if kept := [record for record in part.records if record.key not in keys]:
                    rest.append(self._new_part(kept, selected(encoded, is_kept)))
            self._replace([part], rest)

    def add(self, documents: Iterable[tuple[Record, Encoded]]) -> None:
        """Add documents, committing on the way, so a kill loses only seconds of work."""
        waiting: list[tuple[Record, Encoded]] = []
        size, committed = 0, time.monotonic()
        for record, encoded in documents:
            is_due = size + len(encoded.text) > _PART_BYTES or time.monotonic() - committed > COMMIT_SECONDS
            if waiting and is_due:
                self._add_part(waiting)
                waiting, size, committed = [], 0, time.monotonic()
            waiting.append((record, encoded))
            size += len(encoded.text)
        if waiting:
            self._add_part(waiting)

    def add_vectors(self, part: Part, known: Mapping[int, bytes]) -> Part:
        """Replace a part by one in which every passage with one of these digests has its vector."""
        new = self._new_part(part.records, with_vectors(part.encoded(), known))
        self._replace([part], [new])
        return new

    def _add_part(self, documents: Sequence[tuple[Record, Encoded]]) -> None:
        records, runs = zip(*documents, strict=True)
        encoded = with_vectors(joined(runs), self._removed_vectors) if self._removed_vectors else joined(runs)
        self._replace([], [self._new_part(records, encoded)])
        while len(small := [part for part in self.parts if part.text_bytes < _PART_BYTES / 2]) > _MOST_SMALL_PARTS:
            first, second, *_ = sorted(small, key=lambda part: part.text_bytes)
            merged = self._new_part(first.records + second.records, joined([first.encoded(), second.encoded()]))
            self._replace([first, second], [merged])

    def _new_part(self, records: Sequence[Record], encoded: Encoded) -> Part:
        name, content = f"{os.urandom(8).hex()}.part", packed_part(records, encoded)
        return self._place.write_part(name, content) if self._place else Part(name, content)

    def _replace(self, old: Sequence[Part], new: Sequence[Part]) -> None:
        self.parts = [*(part for part in self.parts if part not in old), *new]
        if self._place:
            self._place.commit(self.parts)
