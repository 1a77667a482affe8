"""What differs between a renderer's view of a document and our passages.

Both sides are cut into words and numbers and counted, so their order is not compared. A number keeps its minus sign and
its inner points and commas. Case, ligatures and punctuation make no difference.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from bench.fidelity.views import TOUCHING, SeenLine

_RAISED, _LOWERED = "⁰¹²³⁴-⁹", "₀-₉"
_UNSPACED = "\u3040-\u9fff\uf900-\ufaff"  # scripts with no spaces, in which each character counts as a word
_TOKEN = re.compile(
    rf"[{_RAISED}]+|[{_LOWERED}]+|(?:(?<![^\s(\[=$€£])-)?\d+(?:[.,]\d+)*|[{_UNSPACED}]"
    rf"|[^\W\d_{_RAISED}{_LOWERED}{_UNSPACED}]+"
)
_PLAIN = str.maketrans(dict.fromkeys("−–‐‑", "-") | dict.fromkeys("\xad\u200b\u200c\u200d\u2060\u2062\ufeff"))
_TEX_SIGNS = {"⟨": "h", "⟩": "i", "∥": "k", "′": "0"}
_SCRIPT = re.compile(rf"\w*(?:[{_RAISED}{_LOWERED}]+|\^\(?\w+)\w*")
_MOST_PIECES = 20  # of one word
_CONTEXT = 3  # words
_PROSE_WORDS, _FULL_LINE = 10, 40  # the fewest words of a prose paragraph, and characters of a line that has wrapped
_CLOSED = re.compile(r"[.!?:;…]")
_ITEM = re.compile(r"\s*(?:[^\w\s\"“‘'($]|\(?\w{1,3}[.)](?:\s|$))")


class Read(NamedTuple):
    """A passage, as a user gets it."""

    headings: Sequence[Sequence[Any]]  # the text and place of each
    text: str


class Word(NamedTuple):
    text: str
    line: int
    after: str  # what stands between it and the next word, or the end of its line


class Differences(NamedTuple):
    seen: int  # words and numbers in the view
    lost: Counter[str]
    added: Counter[str]
    changed: list[tuple[str, str]]  # a lost word, and the added one that stands in its place
    prose: int  # passages
    cut: list[str]  # the last words of each of those that end in mid-sentence


def tokens(text: str) -> list[str]:
    return [word.text for word in _words([text])]


def in_one_locale(cells: str) -> str:
    """A workbook leaves it to the viewer how a date or a truth value is written, so both sides get one form."""
    cells = re.sub(r"(?<=\dE[-+])0(?=\d\d)", "", cells)  # LibreOffice writes 1E+019.
    cells = re.sub(r"\b(\d\d?)/(\d\d?)/(\d{4})\b", lambda date: f"{date[3]}-{date[1]:0>2}-{date[2]:0>2}", cells)
    return re.sub(r"\b(?:(TRUE)|FALSE)\b", lambda value: "1" if value[1] else "0", cells)


def _words(lines: Sequence[str]) -> Iterator[Word]:
    for index, line in enumerate(lines):
        text = unicodedata.normalize("NFC", line).translate(_PLAIN)
        text = re.sub("[\u0300-\u036f]", "", text)  # A formula's accent parts no word.
        text = re.sub(f"{TOUCHING}?-{TOUCHING}?", "-", text)  # A minus sign often has a font of its own.
        found = list(_TOKEN.finditer(text))
        for match, following in pairwise([*found, None]):
            assert match is not None
            after = text[match.end() : following.start() if following else None]
            yield Word(unicodedata.normalize("NFKC", match[0]).casefold(), index, after)


def differences(lines: Sequence[SeenLine], heads: set[SeenLine], passages: Sequence[Read]) -> Differences:
    """Compare the lines of a view with our passages. The words of running heads are neither lost nor added."""
    body = [line for line in lines if line not in heads]
    words, text = list(_words([line.text for line in body])), "\n".join(_once(passages))
    written = list(_words([text := _as_pdftotext_spells(text, body)]))
    seen, ours = Counter(word.text for word in words), Counter(our_words := [word.text for word in written])
    _part_differences(words, written, seen, ours)
    _join_broken_words(words, body, seen, ours)
    _join_superscripts(text, seen, ours)
    optional = {token for line in heads for token in tokens(line.text)}
    lost = seen - ours
    added = Counter({token: count for token, count in ours.items() if not seen[token] and token not in optional})
    changed = _changed([word.text for word in words], our_words, lost, added)
    prose = [passage.text for passage in passages if _is_prose(passage.text)]
    return Differences(len(words), lost, added, changed, len(prose), list(_cut(prose, words, body)))


def _once(passages: Sequence[Read]) -> Iterator[str]:
    """The text without the headings and the overlap that passages repeat, which would hide a loss."""
    for before, passage in pairwise([Read([], ""), *passages]):
        pairs = zip(before.headings, passage.headings, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        yield from (heading[0] for heading in passage.headings[shared:])
        start = before.text.rfind(passage.text[:_FULL_LINE], 1)
        overlaps = start > 0 and len(before.text) > 1000 and passage.text.startswith(before.text[start:])
        yield passage.text[len(before.text) - start :] if overlaps else passage.text


def _as_pdftotext_spells(text: str, lines: Sequence[SeenLine]) -> str:
    """Some of TeX's signs have no standard name, and then pdftotext gives a letter or digit for each."""
    for sign, code in _TEX_SIGNS.items():
        if sign in text and lines and lines[0].page and not any(sign in line.text for line in lines):
            text = text.replace(sign, code)
    return text


def _join_broken_words(
    words: Sequence[Word], lines: Sequence[SeenLine], seen: Counter[str], ours: Counter[str]
) -> None:
    """Count as one word the pieces that the renderer has parted, where we have them whole.

    It parts them after a hyphen at a line's end, in a cell that is too narrow, where the font changes, and between
    spaced-out letters. Only the narrow cell can part digits, so that 3-5 never passes for 35, nor 10⁶ for 106.
    """

    def may_join(left: Word, right: Word) -> bool:
        is_wrapped = left.line != right.line and lines[left.line].is_full
        if left.text[-1].isdigit() and right.text[-1].isdigit():
            return is_wrapped and left.after in ("", ".", ",")
        if left.line != right.line:
            return left.after == "-" or (is_wrapped and not left.after)
        return left.after == TOUCHING or (left.after == " " and min(len(left.text), len(right.text)) == 1)

    def join(*pieces: str) -> bool:
        whole, parts = "".join(pieces), [token for piece in pieces for token in tokens(piece)]
        if fits := ours[whole] > seen[whole] and any(seen[part] > ours[part] for part in parts):
            seen.subtract(parts)
            seen[whole] += 1
        return fits

    first, hyphenated = 0, []
    while first < len(words):
        pieces = [words[first].text]
        for left, right in pairwise(words[first : first + _MOST_PIECES]):
            if not may_join(left, right):
                break
            pieces.append(left.after + right.text if left.after in (".", ",") else right.text)
        count = next((count for count in range(len(pieces), 1, -1) if join(*pieces[:count])), 1)
        if count == 1 and words[first].after == "-" and words[first].text.isalpha():
            hyphenated.append(words[first].text)
        first += count
    # A footnote or a figure may stand between the halves of a word, at the foot of a page or column.
    starts = {right.text for left, right in pairwise(words) if left.line != right.line}
    for whole in list(ours - seen):
        for half in hyphenated:
            if whole.startswith(half) and whole[len(half) :] in starts:
                join(half, whole[len(half) :])


def _part_differences(words: Sequence[Word], written: Sequence[Word], seen: Counter[str], ours: Counter[str]) -> None:
    """The spaces around a formula's minus sign vary, so "t -1" is "t - 1" or "t-1" if we have the sign in its place."""
    signed = Counter((left.text, f"-{right.text}") for left, right in pairwise(written) if left.after.strip() == "-")
    for left, right in pairwise(words):
        if signed[left.text, right.text] and seen[right.text] > ours[right.text] and left.text.isalpha():
            signed[left.text, right.text] -= 1
            seen[right.text] -= 1
            seen[right.text[1:]] += 1


def _join_superscripts(text: str, seen: Counter[str], ours: Counter[str]) -> None:
    """Count as one word what we mark as raised or lowered, where the renderer runs it into the word before."""
    for found in _SCRIPT.findall(text):
        for left, right in pairwise(tokens(found)):
            if seen[left + right] > ours[left + right]:
                ours.subtract((left, right))
                ours[left + right] += 1


def _changed(
    seen: Sequence[str], ours: Sequence[str], lost: Counter[str], added: Counter[str]
) -> list[tuple[str, str]]:
    """Pairs of a lost and an added word that follow the same words."""
    after = {tuple(ours[max(0, at - _CONTEXT) : at]): word for at, word in enumerate(ours) if word in added}
    places = ((word, tuple(seen[max(0, at - _CONTEXT) : at])) for at, word in enumerate(seen) if word in lost)
    pairs, lost, added = [], lost.copy(), added.copy()
    for word, context in places:
        if lost[word] and added[other := after.get(context, "")]:
            pairs.append((word, other))
            lost[word] -= 1
            added[other] -= 1
    return pairs


def _is_prose(text: str) -> bool:
    """Whether its last paragraph is a run of words, as code and most rows of tables are not."""
    words = text.rpartition("\n")[2].split()
    plain = sum(bool(re.fullmatch(r"[\"“‘'(]?[^\W\d_]+(?:['’-][^\W\d_]+)*[\"”’').,;!?]*", word)) for word in words)
    return len(words) >= _PROSE_WORDS and plain >= 0.8 * len(words)


def _cut(prose: Sequence[str], words: Sequence[Word], lines: Sequence[SeenLine]) -> Iterator[str]:
    """The ends of the passages whose sentence goes on. The view decides, since we may have added a full stop."""

    def goes_on(word: Word, following: Word) -> bool:
        line, below = lines[word.line], lines[following.line]
        if _CLOSED.search(word.after) or "\t" in word.after:
            return False
        if word.line == following.line:
            return True
        if len(line.text.strip()) < _FULL_LINE or line.is_last or _ITEM.match(below.text):
            return False
        return line.block == below.block or below.text.lstrip()[:1].islower()

    ends = defaultdict(list)
    for at in range(_CONTEXT, len(words) - 1):
        ends[tuple(word.text for word in words[at - _CONTEXT : at + 1])].append(at)
    for text in prose:
        places = ends[tuple(tokens(text[-200:])[-_CONTEXT - 1 :])]
        if places and all(goes_on(words[at], words[at + 1]) for at in places):
            yield text[-80:]
