"""Finds every occurrence of a text in a context, whatever its spacing. Many searches cost little more than one."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_SCANS = 32  # linear searches before the context is indexed, which costs about as much as they did


class Occurrences:
    def __init__(self, context: str) -> None:
        self._context, self._searches = context, 0

    def exact(self, text: str) -> list[int]:
        """The offset of each exact occurrence of `text`, in order. `text` must not be blank."""
        lead = len(text) - len(text.lstrip())
        starts = (start - lead for start, _ in self.respaced(text))
        return [start for start in starts if start >= 0 and self._context.startswith(text, start)]

    def respaced(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each stretch that equals the text once white space is taken out of both."""
        wanted = "".join(text.split())
        firsts = np.fromiter(self._find(wanted), np.int64)
        starts, ends = self._places[firsts], self._places[firsts + len(wanted) - 1] + 1
        return list(zip(starts.tolist(), ends.tolist(), strict=True))

    def _find(self, wanted: str) -> Iterator[int]:
        self._searches += 1
        if self._searches <= _SCANS:
            start = -1
            while (start := self._squeezed.find(wanted, start + 1)) >= 0:
                yield start
            return
        # A match must contain the text's rarest trigram. A text of under three characters is a range of the index.
        (keys, order), own = self._index, _triples(wanted)[: max(1, len(wanted) - 2)]
        low, high = keys.searchsorted(own), keys.searchsorted(own + (1 << 21 * max(0, 3 - len(wanted))) - 1, "right")
        rarest = int((high - low).argmin())
        for start in (np.sort(order[low[rarest] : high[rarest]]) - rarest).tolist():
            if start >= 0 and self._squeezed.startswith(wanted, start):
                yield start

    @cached_property
    def _squeezed(self) -> str:
        return "".join(self._context.split())

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        """The offset in the context of each of its characters that is not white space."""
        return np.flatnonzero(_codes(re.sub(r"\s", " ", self._context)) != ord(" "))

    @cached_property
    def _index(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        keys = _triples(self._squeezed)
        order = keys.argsort()
        return keys[order], order


def _codes(text: str) -> NDArray[np.int64]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.int64)


def _triples(text: str) -> NDArray[np.int64]:
    """The trigram at each position, packed into one number. A code point has 21 bits."""
    codes = _codes(text + "\0\0")
    return codes[:-2] << 42 | codes[1:-1] << 21 | codes[2:]
