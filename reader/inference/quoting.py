"""From a reader's logits to answers that make sense: whole names and numbers, and nothing that the question said."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from reader.documents import terms
from reader.inference.scorer import Reading
from reader.model.spans import Layout

_SPANS, _HEADING_SPANS = 8, 2  # that are looked at in a passage's text, and in its headings
_REACH = 100  # characters by which a span may grow at each end
_LETTER = "[0-9A-Za-zÀ-ÖØ-öø-ɏ]"
# Never cut: a number with its sign and points; a flag, path or variable; a name with _ or a point; C#; a word.
_WHOLE = re.compile(
    r"(?<![\w)\]%.\-−–+])[-−+±]?[$€£¥]?[-−]?(?:\d+|\.\d+)(?:[.,:]\d+)*+%?(?!\.?[_a-zA-Z])"
    r"|(?<![\w./\-])(?:--?|~?/\.?|[.$%#])[A-Za-z_][\w./\-]*(?<![.\-])"
    r"|(?<![\w.\-])\w+(?:-\w+){0,8}(?:[._]\w+(?:-\w+){0,8})+(?:\(\))?"
    rf"|\b[A-Za-z](?:\+\+|#)(?!\w)|{_LETTER}+"
)
_NUMBERING = re.compile(
    r"(?:Chapter|Section|Part|Appendix|Article|Step|§) ?(?:\d+|[A-Z]\b|[IVX]+\b)(?:\.\d+)*+[.:]?"
    r"|(?:\d{1,2}|[A-Z])(?:\.\d+)++\.?(?= [^\d(\-–—/])|\d{1,2}(?:[.)](?= )|(?= [A-Z]))"
)
_CLAUSE = re.compile(r"(?:#+ )?\d{1,2}(?:(?:\.\d+)++\.?|[.)])(?= [A-Z][a-z])")  # a heading that was taken for text
_WANTS_NUMBERING = re.compile(r"\bwh(?:ich|at) (?:\w+ )?(?:section|chapter|part|clause|article|step|version|release)")
_STRAY_START = re.compile(r"(?:[.,;:]\s+)?")
_STRAY_END = re.compile(r"(?:(?<=\w)[,;:]|(?<=[\w)\"”]{2})\.)\Z")  # but U.S. keeps its point
_WORD = re.compile(r"(?<![\w.])[-+]?\.?\d+(?:\.\d+)*+%?(?!\w)|\w(?:\+\+|#)|[^\W_]+(?:\.\d+)*")
_ARTICLES = {"a", "an", "the"}


class Quote(NamedTuple):
    start: int
    end: int
    probability: float


class Quoter:
    """For one question, and a reader that lays out its logits so, with "no answer" at 0 if it `weighs_absence`."""

    def __init__(self, question: str, layout: Layout, longest: int, weighs_absence: bool) -> None:
        self._layout, self._longest, self._weighs_absence = layout, longest, weighs_absence
        self._asked = {*words_of(question), *terms.stems(question), *terms.names(question)}
        self._wants_numbering = bool(_WANTS_NUMBERING.search(question.lower()))

    def quotes(self, reading: Reading, edges: list[int]) -> tuple[list[Quote], float]:
        """The likeliest first, and the probability that there is any. `edges` start each heading, and then the text.

        Spans that come to the same answer pool their probability.
        """
        text, total = reading.context, self._layout.log_total(reading.logits, self._weighs_absence)
        pooled: dict[tuple[int, int], float] = {}
        for start, end, logit in self._spans(reading, edges[-1]):
            span = _widened(text, start, end)
            span = self._unnumbered(text, *span, edges) if span[0] < span[1] else span
            span = _tidied(text, *span)
            pooled[span] = pooled.get(span, 0) + math.exp(min(0, logit - total))
        found = [Quote(*span, min(1, p)) for span, p in pooled.items() if self._is_new(text[span[0] : span[1]])]
        presence = math.exp(self._layout.log_total(reading.logits, False) - total)
        return sorted(found, key=lambda one: -one.probability), presence

    def _spans(self, reading: Reading, edge: int) -> Iterator[tuple[int, int, float]]:
        """Headings are searched apart, as a reader that finds nothing falls back on them."""
        starts, ends = reading.tokens.starts, reading.tokens.ends
        split = int(starts.searchsorted(edge))
        for first, end, count in ((split, len(starts), _SPANS), (0, split, _HEADING_SPANS)):
            for span in self._layout.best(reading.logits[first:end], count, self._longest) if first < end else ():
                yield int(starts[first + span.first]), int(ends[first + span.last]), span.logit

    def _unnumbered(self, text: str, start: int, end: int, edges: list[int]) -> tuple[int, int]:
        """Without the number of its heading or paragraph. One among the headings is cut to that in which it ends."""
        if end <= edges[-1]:
            first, numbering = max(edge for edge in edges[:-1] if edge < end), _NUMBERING
            end = first + len(text[first:end].removesuffix(" /"))
        else:
            first, numbering = text.rfind("\n", 0, start) + 1, _CLAUSE
        if not self._wants_numbering and (number := numbering.match(text, first)):
            first = number.end() + 1
        return max(start, first), end

    def _is_new(self, answer: str) -> bool:
        """Whether it says anything that the question did not. One that offers a choice holds its own answer."""
        words, asked = words_of(answer), self._asked
        if not all(word in asked or (word.isalpha() and asked.issuperset(terms.stems(word))) for word in words):
            return True
        # Flags, operators and names such as IT have no stems, or only those of other words.
        names = [name for name in terms.names(answer) if name.isupper() or (name[1:] and not name[0].isalnum())]
        return not asked.issuperset(names) or (bool(words) and "or" in asked)


def words_of(answer: str) -> list[str]:
    """What makes two answers the same. Case and articles do not count, but a number's sign and points do."""
    words = _WORD.findall(re.sub(r"(?<=\d),(?=\d{3})", "", answer.lower().replace("−", "-")))
    return [word for word in words if word not in _ARTICLES] or words


def _widened(text: str, start: int, end: int) -> tuple[int, int]:
    """A transformer's token may be a part of a word, or start with a space."""
    start, end = end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip())
    return _uncut(text, start)[0], _uncut(text, end)[1]


def _tidied(text: str, start: int, end: int) -> tuple[int, int]:
    """Without stray punctuation at its ends, and with the bracket or quotation mark that closes or opens it."""
    start += len(_STRAY_START.match(text, start, max(start, end))[0])  # type: ignore[index]
    end = stray.start() if (stray := _STRAY_END.search(text, start, end)) else end
    for opening, closing in ("()", "[]", "“”", '""'):
        answer = text[start:end]
        if answer.count(opening) % 2 if opening == closing else answer.count(opening) != answer.count(closing):
            if opening in answer and text.startswith(closing, end):
                end += 1
            elif closing in answer and text.endswith(opening, 0, start):
                start -= 1
            else:
                start, end = start + answer.startswith(opening), end - answer.endswith(closing)
    return start, end


def _uncut(text: str, cut: int) -> tuple[int, int]:
    """The two ends of what a cut here would part."""
    if text[cut - 1 : cut].strip() and text[cut : cut + 1].strip():
        left = max(text.rfind(" ", 0, cut), text.rfind("\n", 0, cut), cut - _REACH) + 1
        for found in _WHOLE.finditer(text, left, cut + _REACH):
            if found.end() > cut:
                return found.span() if found.start() < cut else (cut, cut)
    return cut, cut
