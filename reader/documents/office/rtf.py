"""The text of an RTF file. Its writer has spelled out every style, so none is worked out here."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from lxml import etree

from reader.documents import sizes
from reader.documents.office.equations import equation
from reader.documents.office.fields import Fields, check_box
from reader.documents.office.grids import Nesting, Slot
from reader.documents.office.number_fields import NumberFields
from reader.documents.office.numbering import Counters, numeral
from reader.documents.office.rtf_lists import UNLISTED, Lists, Membership
from reader.documents.office.rtf_tables import Font, code_page, read_colours, read_fonts, read_roles
from reader.documents.office.rtf_tokens import Tokens, Word
from reader.documents.office.runs import RAISED_HALF_POINTS, seen, text_of_runs, whole_characters
from reader.documents.office.story import BODY, Draft, Piece, Role, role_of_outline
from reader.formats.looks import LOWERED, PLAIN, RAISED, WHITE, Look, Run, is_tiny
from reader.formats.packages import Element

_SWITCHES = {
    "v": "is_hidden",
    "deleted": "is_deleted",
    "strike": "is_struck",
    "striked": "is_struck_twice",
    "b": "is_bold",
    **dict.fromkeys(("outl", "shad", "embo", "impr"), "has_edge"),
}
_SCRIPTS = {"super": RAISED, "sub": LOWERED, "nosupersub": 0}
_COLOURS = {"cf": "colour", "chcbpat": "fill", "cb": "fill", "highlight": "highlight"}
_CELL_WORDS = "clvmrg", "clmrg", "clcbpat", "clshdng"
_PATTERN = "pattern"  # This fill mixes two colours, and so hides no text.
_CHARACTERS = {
    "tab": "\t", "line": "\n", "page": "\n", "column": "\n", "emdash": "—", "endash": "–", "bullet": "•", "lquote": "‘",
    "rquote": "’", "ldblquote": "“", "rdblquote": "”", "emspace": " ", "enspace": " ", "qmspace": " ",
    "nonbreakingspace": " ", "nonbreakinghyphen": "-",
}  # fmt: skip
_ENCODINGS = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
# A group that starts with \* is passed over as well, unless it is one of those that are read.
_UNSEEN_GROUPS = {
    "info", "pict", "header", "headerl", "headerr", "headerf", "footer", "footerl", "footerr", "footerf", "annotation",
    "sp", "shprslt", "nonshppict", "nonesttables", "xe", "tc", "revtbl",
    "ftnsep", "ftnsepc", "aftnsep", "aftnsepc", "objdata", "mmathPict", "template", "colorschememapping", "filetbl",
}  # fmt: skip
_SEEN_GROUPS = {
    "fldinst", "shpinst", "do", "footnote", "nesttableprops", "formfield", "ffl", "moMath", "moMathPara", "listtext",
}  # fmt: skip
_LIST_GROUPS = {"listtable", "listoverridetable", "pn"}
_BEHIND_TEXT = re.compile(rb"\\(?:shp|background|do)(?![a-z])")
_CHECK_BOX, _DROP_DOWN, _DEFAULT_RESULT = 1, 2, 25
_DEEPEST = 2000
_USUAL_FONT = Font()


@dataclass
class _Story:
    """The body, a note or a text box."""

    draft: Draft = field(default_factory=Draft)
    nesting: Nesting = field(default_factory=Nesting)
    fields: Fields = field(default_factory=Fields)
    label: list[Run] = field(default_factory=list)
    # The definition of the row, by whether it is that of a nested table.
    rows: "dict[bool, _RowDefinition]" = field(
        default_factory=lambda: {False: _RowDefinition(), True: _RowDefinition()}
    )


@dataclass
class _RowDefinition:
    slots: list[Slot] = field(default_factory=list)
    left: int = 0
    is_title: bool = False
    next_cell: dict[str, int | None] = field(default_factory=dict)  # The words that the next border will close.


@dataclass
class _State:
    """What holds within a group, and is restored at its end."""

    story: _Story
    look: Look = PLAIN
    encoding: str | None = None
    fallback_length: int = 1  # This many characters follow each Unicode one, for programs that do not know it.
    role: Role = BODY
    depth: int = 0  # The paragraph lies in this many tables.
    fill: str | None = None
    membership: Membership = UNLISTED
    is_nested_row: bool = False
    sink: list[Run] | None = None  # Text goes here, where it is not the paragraph's own.
    math: Element = None
    on_close: Callable[[], None] | None = None


def rtf_pieces(content: bytes) -> list[Piece]:
    return _Reader(content).read()


@lru_cache(maxsize=4096)
def _changed(look: Look, name: str, value: Any) -> Look:
    return look._replace(**{name: value})


def _number_in(label: list[Run]) -> str:
    """Give the label of a list's item, unless it is a bullet, for which Word also uses the letter o."""
    text = text_of_runs(seen(label)).strip()
    return text if text != "o" and any(map(str.isalnum, text)) else ""


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._actions = self._list_actions()
        self._tokens, self._state, self._outer = Tokens(content, self._actions), _State(_Story()), list[_State]()
        self._body, self._paper = self._state.story, None if _BEHIND_TEXT.search(content) else WHITE
        self._fonts: dict[int | None, Font] = {}
        self._colours: dict[int | None, str | None] = {}
        self._roles: dict[int | None, Role] = {}
        self._encoding, self._default_font = "cp1252", 0
        self._to_skip = 0
        self._high_surrogate = ""
        self._note_counts, self._note_mark = {"decimal": 0, "lowerRoman": 0}, ""
        self._form: dict[str, int | None] = {}
        self._choices: list[list[Run]] = []
        counters = Counters()
        self._lists, self._number_fields = Lists(counters), NumberFields(counters)

    def _list_actions(self) -> dict[str, Callable[[str, Any], None]]:
        """Give the method for each control word that matters. It is called with the word and its number."""
        groups: list[tuple[Any, Callable[[str, Any], None]]] = [
            ((*_SWITCHES, *_SCRIPTS, *_COLOURS, "up", "f", "fs", "plain", "chshdng"), self._set_look),
            ((*_CHARACTERS, "u", "uc"), self._add_character),
            (("pard", "s", "outlinelevel", "intbl", "itap", "cbpat", "shading", "ls", "ilvl"), self._set_paragraph),
            (("par", "sect", "cell", "nestcell", "row", "nestrow"), self._end),
            (("trowd", "trleft", "trhdr", "cellx", "nesttableprops", *_CELL_WORDS), self._define_row),
            (("footnote", "shptxt", "dptxbxtext", "listtext", "pntext", "chftn", "ftnalt"), self._start_aside),
            (("field", "fldinst", "formfield", "fftype", "ffres", "ffdefres", "ffl"), self._read_field),
            ((*_ENCODINGS, "ansicpg", "deff", "fonttbl", "colortbl", "stylesheet"), self._read_head),
        ]
        return {word: action for words, action in groups for word in words}

    def read(self) -> list[Piece]:
        is_opening = False
        for token in self._tokens:
            if isinstance(token, tuple):
                self._obey(token, is_opening)
            elif isinstance(token, bytes):
                if self._to_skip:
                    token, self._to_skip = token[self._to_skip :], max(0, self._to_skip - len(token))
                self._add(token.decode(self._state.encoding or self._encoding, "replace"))
            elif token == "{":
                self._open()
            elif len(self._outer) > 1:
                self._close()
            elif self._tokens.is_past_last_brace:  # Some programs write a closing brace too many.
                break
            is_opening = token == "{"
        while len(self._outer) > 1:
            self._close()
        return self._finish(self._body)

    def _open(self) -> None:
        sizes.check(len(self._outer), _DEEPEST, "groups within each other")
        self._outer.append(self._state)
        self._state = _State(**vars(self._state))
        self._state.on_close, self._to_skip = None, 0

    def _close(self) -> None:
        if self._state.on_close:
            self._state.on_close()
        self._state, self._to_skip = self._outer.pop(), 0

    def _obey(self, words: tuple[Word, ...], is_opening: bool) -> None:
        if is_opening:
            is_optional = words[0][0] == "*"
            name = words[1][0] if is_optional and len(words) > 1 else words[0][0]
            if name in _LIST_GROUPS:
                self._keep_list_group(name)
                return
            if name in _UNSEEN_GROUPS or (is_optional and name not in _SEEN_GROUPS):
                self._tokens.skip_group()
                return
            if name.startswith("moMath") or (self._state.math is not None and name.startswith("m")):
                self._start_math(name[1:])
        actions = self._actions
        for word, value in words:
            if word in actions:
                actions[word](word, value)

    def _keep_list_group(self, name: str) -> None:
        stored, outer = self._tokens.rest_of_group(), self._outer[-1]
        if name == "pn":
            outer.membership = outer.membership._replace(old_definition=stored)
        else:
            self._lists.tables[name] = stored

    def _add(self, text: str) -> None:
        state = self._state
        if state.math is not None:
            holder = etree.SubElement(state.math, "t") if state.math.tag == "r" else state.math
            holder.text = (holder.text or "") + "".join(filter(str.isprintable, text))
        elif state.sink is not None:
            state.sink.append((text, state.look))
        elif not state.story.fields.takes(text):
            state.story.draft.runs.append((text, state.look))

    def _add_character(self, word: str, value: int | None) -> None:
        if word == "uc":
            self._state.fallback_length = max(value or 0, 0)
        elif word != "u":
            self._add(_CHARACTERS[word])
        else:
            unit, self._to_skip = chr((value or 0) % 0x10000), self._state.fallback_length
            if "\ud800" <= unit < "\udc00":
                self._high_surrogate = unit
            else:
                units, self._high_surrogate = self._high_surrogate + unit, ""
                self._add(whole_characters(units))

    def _set_look(self, word: str, value: int | None) -> None:
        state = self._state
        if word in ("plain", "f"):
            font = self._fonts.get(self._default_font if word == "plain" else value, _USUAL_FONT)
            look = PLAIN if word == "plain" else state.look
            state.look = look if look.font == font.name else _changed(look, "font", font.name)
            state.encoding = font.encoding
        elif word in _SWITCHES:
            state.look = _changed(state.look, _SWITCHES[word], value != 0)
        elif word == "fs":
            if is_tiny((value or 0) / 2) != state.look.is_tiny:
                state.look = _changed(state.look, "is_tiny", not state.look.is_tiny)
        elif word == "chshdng":
            state.look = _changed(state.look, "fill", _PATTERN if value else None)
        elif word in _COLOURS:
            if word == "chcbpat" and state.look.fill == _PATTERN:
                return
            is_none = value == 0 and word != "cf"
            state.look = _changed(state.look, _COLOURS[word], None if is_none else self._colours.get(value))
        elif word in _SCRIPTS:
            state.look = _changed(state.look, "script", _SCRIPTS[word] if value != 0 else 0)
        elif value is None or value >= RAISED_HALF_POINTS or value == 0:
            state.look = _changed(state.look, "script", RAISED if value != 0 else 0)

    def _set_paragraph(self, word: str, value: int | None) -> None:
        state = self._state
        if word == "pard":
            state.role, state.depth, state.fill, state.membership = BODY, 0, None, UNLISTED
        elif word == "ls":
            state.membership = state.membership._replace(list_id=value or 0)
        elif word == "ilvl":
            state.membership = state.membership._replace(depth=value or 0)
        elif word == "s":
            state.role = self._roles.get(value, BODY)
        elif word == "outlinelevel":
            state.role = state.role if state.role.level else role_of_outline(value or 0)
        elif word == "shading":
            state.fill = _PATTERN if value else state.fill
        elif word == "cbpat":
            state.fill = _PATTERN if state.fill == _PATTERN else self._colours.get(value or None)
        elif word == "intbl":
            state.depth = max(state.depth, 1)
        else:
            state.depth = 1 if value is None else value

    def _end(self, word: str, _: int | None) -> None:
        """End a paragraph, a cell or a row."""
        state, story = self._state, self._state.story
        if state.sink is not None or (word == "par" and state.look.is_deleted):
            return
        is_nested = word.startswith("nest")
        depth = max(state.depth, 2) if is_nested else 1
        if word.endswith("row"):
            story.nesting.end_row(depth, story.rows[is_nested].slots)
        elif word.endswith("cell"):
            self._end_paragraph(story, depth)
            story.nesting.end_cell(depth)
        else:
            self._end_paragraph(story, state.depth)

    def _end_paragraph(self, story: _Story, depth: int) -> None:
        label = self._number(story)
        background = self._state.fill or (self._paper if story is self._body and not depth else None)
        story.nesting.add(story.draft, background, self._state.role, label, depth)

    def _number(self, story: _Story) -> str:
        """Give a paragraph's label, as it is stored or else by counting, and fill in its number fields."""
        membership, draft = self._state.membership, story.draft
        stored, story.label = story.label, []
        label = _number_in(stored) if stored else ""
        if stored or membership is UNLISTED:
            self._lists.add(membership)
        elif draft.has_text:
            self._lists.add(membership)
            label = self._lists.count(self._encoding)
        if draft.number_fields:
            self._lists.count(self._encoding)
            self._number_fields.fill(draft, self._state.role, bool(label) and membership is not UNLISTED)
        return label

    def _finish(self, story: _Story) -> list[Piece]:
        self._end_paragraph(story, 0)
        return story.nesting.finish()

    def _define_row(self, word: str, value: int | None) -> None:
        state = self._state
        row = state.story.rows[state.is_nested_row]
        if word == "nesttableprops":
            state.is_nested_row = True
        elif word == "trowd":
            state.story.rows[state.is_nested_row] = _RowDefinition()
        elif word == "trleft":
            row.left = value or 0
        elif word == "trhdr":
            row.is_title = value != 0
        elif word != "cellx":
            row.next_cell[word] = value
        else:
            fill = self._colours.get(row.next_cell.get("clcbpat") or None)
            if share := row.next_cell.get("clshdng"):
                fill = f"{_PATTERN} {share} on {fill}"
            is_merged = "clmrg" in row.next_cell and bool(row.slots)
            if is_merged:  # The cell before takes its width, which leaves it with none.
                row.slots[-1], row.left = row.slots[-1]._replace(right=value or 0), value or 0
            row.slots.append(Slot(row.left, value or 0, "clvmrg" in row.next_cell, fill, row.is_title))
            row.left, row.next_cell = value or 0, {}

    def _start_aside(self, word: str, _: int | None) -> None:
        state = self._state
        if word in ("listtext", "pntext"):
            state.sink = state.story.label = []
        elif word == "ftnalt":
            self._make_endnote()
        elif word == "chftn" and state.story is not self._body:
            state.story.draft.runs += [(self._note_mark, Look(script=RAISED)), (" ", PLAIN)]
        elif word == "chftn":
            self._note_counts["decimal"] += 1
            self._note_mark = str(self._note_counts["decimal"])
            if state.look.is_seen():
                state.story.draft.add_note_mark(self._note_mark)
        else:
            if not (state.look.is_hidden or state.look.is_deleted):
                state.on_close = partial(self._end_aside, state.story)
            state.story, state.depth, state.look = _Story(), 0, PLAIN

    def _make_endnote(self) -> None:
        """The mark in the text comes before the word that makes its note an endnote, so it is written again."""
        runs = self._body.draft.runs
        if runs and self._note_mark and runs[-1][0].endswith(self._note_mark):
            runs.pop()
            self._note_counts["decimal"] -= 1
            self._note_counts["lowerRoman"] += 1
            self._note_mark = numeral(self._note_counts["lowerRoman"], "lowerRoman")
            self._body.draft.add_note_mark(self._note_mark)

    def _end_aside(self, outer: _Story) -> None:
        outer.draft.add_aside(self._finish(self._state.story))

    def _read_field(self, word: str, value: int | None) -> None:
        state = self._state
        if word == "field":
            state.story.fields.begin()
            state.on_close = self._end_field
        elif word == "fldinst":
            state.on_close = state.story.fields.separate
        elif word == "formfield":
            self._form, self._choices, state.on_close = {}, [], self._show_form
        elif word == "ffl":
            state.sink = []
            self._choices.append(state.sink)
        else:
            self._form[word] = value

    def _end_field(self) -> None:
        story = self._state.story
        story.fields.end(story.draft, self._state.look)

    def _show_form(self) -> None:
        result = self._form.get("ffres", _DEFAULT_RESULT)
        result = (self._form.get("ffdefres") if result == _DEFAULT_RESULT else result) or 0
        if self._form.get("fftype") == _CHECK_BOX:
            self._state.story.fields.show(check_box(result == 1))
        elif self._form.get("fftype") == _DROP_DOWN and 0 <= result < len(self._choices):
            self._state.story.fields.show(text_of_runs(self._choices[result]))

    def _start_math(self, name: str) -> None:
        """An equation's groups are the elements of Office's markup for mathematics, so they are built as those."""
        state = self._state
        if state.math is None:
            state.math = root = etree.Element(name)
            state.on_close = lambda: state.story.draft.runs.append((equation(root), _changed(state.look, "font", "")))
        else:
            state.math = etree.SubElement(state.math, name or "unnamed")

    def _read_head(self, word: str, value: int | None) -> None:
        if word == "fonttbl":
            self._fonts |= read_fonts(self._tokens.rest_of_group())
            self._outer[-1].encoding = self._fonts.get(self._default_font, _USUAL_FONT).encoding
        elif word == "colortbl":
            self._colours = read_colours(self._tokens.rest_of_group())
        elif word == "stylesheet":
            self._roles |= read_roles(self._tokens.rest_of_group())
        elif word == "deff":
            self._default_font = value or 0
        else:
            self._encoding = _ENCODINGS.get(word) or code_page(value) or self._encoding
