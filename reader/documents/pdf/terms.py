"""The terms in a PDF: names that stand to the left of their definitions, as the options of a command do."""

import re
from collections.abc import Iterator

from reader.documents.blocks import ITEM
from reader.documents.pdf.parts import AUTHORS, LARGER, NUMBERED, Item, Paragraph, TextLine
from reader.documents.pdf.runs import is_figure

_OWN_LINE_WORDS, _SHARED_LINE_WORDS = 12, 4  # the most in a term, on a line of its own and beside its definition
_DEEPEST = 9  # ems by which a definition may be indented
# The end of a sentence, of a clause or of half a formula, or else a label with its date.
_NO_NAME = re.compile(r"\w(?:[.,;!?-]| [=+])$|[. ]\.$|\w: \d{4}-\d")
_LINE_NUMBER = re.compile(r"\d+ ")  # in a listing
_FORMULA = re.compile("(?![∗−⋆])[\u2200-\u22ff]")  # the signs of mathematics, but for those that TeX puts in names too
_LABEL = re.compile(r"\w ?:$")


def term_of(line: TextLine, after: Item | None) -> str:
    """The line or its first words, if they are a term."""
    if not (line.style.bold or line.style.fixed or line.second) or not isinstance(after, TextLine):
        return ""
    if ITEM.match(line.text) or NUMBERED.match(line.text) or line.is_aside:
        return ""
    if line.style.fixed and _LINE_NUMBER.match(line.text):
        return ""
    indent = (after.left - line.left) / line.style.size
    is_deeper = 1 < indent < _DEEPEST and not after.style.fixed
    is_hanging = indent > 1 and abs(after.left - line.second) < 1
    head, gap, rest = line.text.partition("  ")
    if not gap and is_hanging and is_deeper:
        head, gap, rest = line.text.partition(" ")
    if gap and not line.style.fixed:
        return head if _leads_definition(head, rest, is_hanging) else ""
    return line.text if _stands_over_definition(line, after, is_deeper) else ""


def _leads_definition(head: str, rest: str, is_hanging: bool) -> bool:
    """A label in a form also leads its line, but what follows it is no sentence."""
    if head.count(" ") >= _SHARED_LINE_WORDS or is_figure(head) or _NO_NAME.search(head):
        return False
    return rest.count(" ") > 1 and "  " not in rest and (is_hanging or rest.endswith("."))


def _stands_over_definition(line: TextLine, after: TextLine, is_deeper: bool) -> bool:
    if line.text.count(" ") >= _OWN_LINE_WORDS or _NO_NAME.search(line.text) or _LABEL.search(line.text):
        return False
    if _FORMULA.search(line.text) or AUTHORS.fullmatch(line.text):
        return False
    if line.is_long and not line.style.bold and after.text[0].islower() and line.wraps_to(after):
        return False
    if line.style.fixed and abs(after.left - line.left) < 1 and after.second:
        return True  # It shares the definition of the term below.
    return is_deeper and not after.is_row and not after.style.bold and after.style.size <= LARGER * line.style.size


def with_synopsis(paragraph: Paragraph, after: Item | None) -> Iterator[Paragraph]:
    """In a reference, a command's name is a term over how it is called, in code, and then over what it does."""
    name, *synopsis = paragraph.lines
    is_named = synopsis and name.text.count(" ") < _SHARED_LINE_WORDS - 1 and paragraph.is_code
    indent = after.left if isinstance(after, TextLine) and not after.style.fixed else name.left
    if is_named and name.left + 2 * name.style.size < indent <= Paragraph(synopsis).left:
        yield from (Paragraph([name], is_term=True), Paragraph(synopsis))
    else:
        yield paragraph
