"""Where a text's sentences end, and the best places at which to cut a long one."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

_CLOSERS = r"[\"”’'»)\]]*[⁰¹²³⁴-⁹]*"
_STOP = re.compile(rf"[.!?]{_CLOSERS}(?=\s+[^\sa-z])|[。！？]")
_ENDED = re.compile(rf"[.!?:…。！？]{_CLOSERS}$")
# A full stop after one of these ends no sentence: an initial, a dotted or usual abbreviation, or an item's number.
_ABBREVIATION = re.compile(
    r"(?:(?<![\w’'/-])(?:[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]|(?i:mrs?|ms|messrs|dr|prof|st|jr|sr|inc|corp|co|ltd|nos?|art|"
    r"sec|figs?|eq|vol|pp?|ch|vs?|cf|al|approx|dept|ave|jan|feb|aug|sept?|oct|nov|dec))"
    r"|(?:[.:;] |\n)(?:\d{1,2}(?:\.\d{1,2})*|[a-z]|[IVX]{1,4}))$"
)
_LEADS_ON = re.compile(
    r"(?:[,;]|[^\W\d_][-\xad]|\d–|\s(?:a|an|the|and|or|nor|but|of|to|in|on|at|by|for|from|with|as|that|which|than|is|are|"
    r"be|shall|any|such|its|their))$"
)
_LESSER_CUTS = [re.compile(pattern) for pattern in (r"[;:](?=\s)", r"(?=\n)", r",(?=\s)", r"(?=\s)")]
_WHOLE_SENTENCE = 3000  # characters up to which a sentence of many clauses, as contracts have, is never cut
_TAIL = 16  # characters at the end of a text that show how it ends
_PROSE_WORDS = 12  # a paragraph with fewer may be a label or an item of a list, which needs no full stop
_PROSE_TAIL = 200  # characters that are enough to hold that many


def is_ended(text: str) -> bool:
    return bool(_ENDED.search(text[-_TAIL:]))


def ends_in_abbreviation(text: str) -> bool:
    """Whether a full stop after this text would belong to its last word, as after "Inc" or "B.V"."""
    return bool(_ABBREVIATION.search(text[-_TAIL:]))


def leads_on(text: str) -> bool:
    """Whether a text ends with a comma, a broken word, or a word such as "the", as no sentence does."""
    return bool(_LEADS_ON.search(text[-_TAIL:]))


def is_unfinished(paragraph: str) -> bool:
    """Whether a paragraph stops in mid-sentence, so that what follows belongs with it."""
    if is_ended(paragraph):
        return False
    return leads_on(paragraph) or paragraph[-_PROSE_TAIL:].count(" ") >= _PROSE_WORDS


def parts(text: str, longest: int, shared: int) -> Iterator[tuple[int, int]]:
    """The start and end of each part of a text, whose paragraphs are on a line each.

    A part holds whole sentences, and repeats about `shared` characters of the one before. It has at most `longest`
    characters, unless it is a single sentence. One that is too long even for that is cut after a clause.
    """
    cuts = list(_cuts(text, longest))
    start = end = 0
    while end < len(text):
        following = cuts[bisect_right(cuts, end)]
        overlap = cuts[max(0, bisect_right(cuts, end - shared) - 1)]
        if overlap <= start or following - overlap > longest:
            overlap = min(end, cuts[bisect_left(cuts, max(end - shared, following - longest))])
        start, end = overlap, max(following, cuts[bisect_right(cuts, overlap + longest) - 1])
        yield start, end


def _cuts(text: str, longest: int) -> Iterator[int]:
    """Each offset at which a part may start or end."""
    ends = {stop.end() for stop in _STOP.finditer(text) if not _is_abbreviation(text, stop.start())}
    offset = 0
    for paragraph in text.split("\n"):
        offset += len(paragraph) + 1
        if not is_unfinished(paragraph) and not paragraph.endswith(":"):
            ends.add(offset - 1)
    start = 0
    yield start
    for end in sorted(ends | {len(text)}):
        if end - start <= _WHOLE_SENTENCE and ", " in text[start:end] and is_ended(text[start:end]):
            yield end
        else:
            yield from _within_sentence(text, start, end, longest, 0)
        start = end


def _is_abbreviation(text: str, stop: int) -> bool:
    return text.startswith(". ", stop) and bool(_ABBREVIATION.search(text, max(0, stop - _TAIL), stop))


def _within_sentence(text: str, start: int, end: int, longest: int, level: int) -> Iterator[int]:
    """The end of a sentence, after any cuts that its length forces. Each level of cut is worse than the one before."""
    if end - start <= longest:
        yield end
    elif level == len(_LESSER_CUTS):
        yield from (*range(start + longest, end, longest), end)
    else:
        for cut in (*(found.end() for found in _LESSER_CUTS[level].finditer(text, start + 1, end)), end):
            yield from _within_sentence(text, start, cut, longest, level + 1)
            start = cut
