"""Word's fields. Each has a code, which is not seen, and usually a result, which is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from reader.documents.office.runs import symbol
from reader.documents.office.story import Draft
from reader.formats.looks import Look

# A .doc or RTF file gives a form's field one of these kinds. One whose result is the last of these shows its default.
CHECK_BOX, DROP_DOWN, DEFAULT_RESULT = 1, 2, 25

_SYMBOL = re.compile(r'\s*SYMBOL\s+(0x[0-9a-f]{1,4}|\d{1,5})(?:.*?\\f\s*"([^"]*)")?', re.I)
_NUMBER = re.compile(r"\s*(?:AUTONUM(?:LGL|OUT)?|LISTNUM)\b", re.I)
_BUTTON = re.compile(r"\s*(?:MACRO|GOTO)BUTTON\s+\S+\s+(.*)", re.I)


@dataclass
class _Field:
    code: str = ""
    is_in_code: bool = True
    has_result: bool = False
    state: str = ""  # What a form's check box or drop-down list shows.


class Fields:
    """The fields that are open at a point in the text. They nest, and one may span paragraphs."""

    def __init__(self) -> None:
        self._open: list[_Field] = []
        self._in_code = 0  # This many of the open fields have not come to their result.

    def takes(self, text: str) -> bool:
        """Take text that belongs to a code, and say whether it did."""
        if self._in_code:
            self._open[-1].code += text
        elif self._open and text:
            self._open[-1].has_result = True
        return self._in_code > 0

    @property
    def is_in_code(self) -> bool:
        return self._in_code > 0

    def begin(self) -> None:
        self._open.append(_Field())
        self._in_code += 1

    def show(self, state: str) -> None:
        """Set what the innermost field shows, where it is a form's check box or drop-down list."""
        if self._open:
            self._open[-1].state = state

    def separate(self) -> None:
        """End the innermost field's code. Its result follows."""
        if self._open and self._open[-1].is_in_code:
            self._open[-1].is_in_code = False
            self._in_code -= 1

    def end(self, draft: Draft, look: Look) -> None:
        """Close a field. If it has no result, add what Word draws for it to the draft."""
        self.separate()
        if not self._open:
            return
        field = self._open.pop()
        if field.has_result or self._in_code:
            return
        if _NUMBER.match(field.code) and look.is_seen():
            draft.number_fields.append((len(draft.runs), field.code))
            draft.add_drawn("", look)
        elif text := _drawn(field):
            draft.add_drawn(text, look)


def _drawn(field: _Field) -> str:
    """Give what Word draws for a field that stores no result: a symbol, a button's text, or a form's state."""
    if found := _SYMBOL.match(field.code):
        code = found[1].lower()
        return symbol(int(code, 16 if code.startswith("0x") else 10), found[2] or "")
    return found[1] if (found := _BUTTON.match(field.code)) else field.state


def check_box(is_checked: bool) -> str:
    return "☒ " if is_checked else "☐ "


def chosen(choices: Iterable[str], index: int) -> str:
    """Give what a drop-down list shows, which is nothing if it has no choice at that index."""
    return next((choice for at, choice in enumerate(choices) if at == index), "")


def form_state(kind: int, result: int, default: int, choices: Iterable[str]) -> str:
    """Give what a form's field shows, by the numbers that a .doc or RTF file stores for it."""
    if result == DEFAULT_RESULT:
        result = default
    if kind == CHECK_BOX:
        return check_box(result == 1)
    return chosen(choices, result) if kind == DROP_DOWN else ""
