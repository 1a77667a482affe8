"""Changing the index. A change writes new parts, and then commits the list of parts, so a kill spoils nothing.

A document is erased by writing its part again without it. Parts are kept small, so that costs the same in an index of
any size.
"""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np

from reader.documents.checked import Damaged
from reader.documents.encoding import Encoded, joined, selected
from reader.documents.parts import Part, Record, packed_part
from reader.documents.place import Place

_PART_BYTES = 8_000_000  # of text, whose writing takes about ten times that in memory. A larger document gets its own
_MOST_SMALL_PARTS = 4  # that are under half full. Each part costs every search a little time
_COMMIT_SECONDS = 10


class Writer:
    """The caller holds the place's lock. With no place, new parts are kept in memory."""

    def __init__(self, place: Place | None, parts: Sequence[Part]) -> None:
        self._place, self.parts = place, list(parts)

    @property
    def records(self) -> list[Record]:
        return [record for part in self.parts for record in part.records]

    def drop_damaged(self) -> None:
        """Check every part whole. The documents of those that fail are no longer in the index."""
        self._replace([part for part in self.parts if not part.arrays.is_valid()], [])

    def remove(self, keys: Collection[str]) -> None:
        """If one of their parts is damaged, its other documents leave the index too."""
        for part in [part for part in self.parts if any(record.key in keys for record in part.records)]:
            is_kept = np.array([record.key not in keys for record in part.records])
            rest = []
            if kept := [record for record in part.records if record.key not in keys]:
                with suppress(Damaged):
                    encoded = selected(part.encoded(), is_kept.repeat([record.passages for record in part.records]))
                    rest.append(self._new_part(kept, encoded))
            self._replace([part], rest)

    def add(self, documents: Iterable[tuple[Record, Encoded]]) -> None:
        """It commits as it goes, so a kill loses only seconds of work."""
        waiting: list[tuple[Record, Encoded]] = []
        size, committed = 0, time.monotonic()
        for record, encoded in documents:
            is_due = size + len(encoded.text) > _PART_BYTES or time.monotonic() - committed > _COMMIT_SECONDS
            if waiting and is_due:
                self._add_part(waiting)
                waiting, size, committed = [], 0, time.monotonic()
            waiting.append((record, encoded))
            size += len(encoded.text)
        if waiting:
            self._add_part(waiting)

    def _add_part(self, documents: Sequence[tuple[Record, Encoded]]) -> None:
        records, runs = zip(*documents, strict=True)
        self._replace([], [self._new_part(records, joined(runs))])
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
