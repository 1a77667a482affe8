"""What is known at a point in an RTF file: of the whole document, of the story, and of the innermost group."""

from collections.abc import Callable
from dataclasses import dataclass, field

from reader.documents.office.fields import Fields
from reader.documents.office.grids import Nesting
from reader.documents.office.number_fields import NumberFields
from reader.documents.office.numbering import ENDNOTE_NUMERALS, FOOTNOTE_NUMERALS, Counters, NoteCounter
from reader.documents.office.rtf_head import Head
from reader.documents.office.rtf_lists import UNLISTED, Lists, Membership
from reader.documents.office.rtf_rows import RowDefinition
from reader.documents.office.story import BODY, Draft, Role
from reader.formats.looks import PLAIN, Look, Run
from reader.formats.packages import Element


class Story:
    """The body, a note or a text box."""

    def __init__(self) -> None:
        self.draft, self.nesting, self.fields = Draft(), Nesting(), Fields()
        self.stored_label: list[Run] = []  # The paragraph's number or bullet, as its writer has spelled it out.
        self.rows = {False: RowDefinition(), True: RowDefinition()}  # The key tells whether the table is a nested one.


@dataclass
class Form:
    """The settings of the latest field of a form."""

    numbers: dict[str, int | None] = field(default_factory=dict)  # Each is kept by its control word.
    choices: list[list[Run]] = field(default_factory=list)


class Document:
    """What holds through the whole file. `paper` is the colour of its pages, where that is known."""

    def __init__(self, paper: str | None) -> None:
        self.paper, self.head, self.body, self.form = paper, Head(), Story(), Form()
        counters = Counters()
        self.lists, self.number_fields = Lists(counters), NumberFields(counters)
        self.footnotes, self.endnotes = NoteCounter(FOOTNOTE_NUMERALS), NoteCounter(ENDNOTE_NUMERALS)
        self.note_mark = ""  # The number of the latest note.
        self.high_surrogate = ""  # The first half of a character whose second half has not come yet.


@dataclass
class Group:
    """What holds within a pair of braces. A group starts as a copy of the one around it."""

    document: Document
    story: Story
    look: Look = PLAIN
    encoding: str | None = None  # The font's own, if it has one.
    fallback_length: int = 1  # This many characters follow each Unicode one, for programs that do not know it.
    to_skip: int = 0  # This many of those characters are still to come.
    role: Role = BODY
    depth: int = 0  # The paragraph lies in this many tables.
    fill: str | None = None
    membership: Membership = UNLISTED
    is_nested_row: bool = False
    sink: list[Run] | None = None  # Text goes here, where it is not the paragraph's own.
    math: Element = None  # Within an equation, text goes to this element.
    on_close: "Callable[[Group], None] | None" = None

    def inner(self) -> "Group":
        """Start a group within this one. Copying the dictionary is several times as fast as `copy` or `replace`."""
        self.to_skip = 0
        inner = object.__new__(Group)
        inner.__dict__ = self.__dict__.copy()
        inner.on_close = None
        return inner

    def close(self) -> None:
        if self.on_close:
            self.on_close(self)


Action = Callable[[Group, int | None], None]  # It obeys a control word, and is given the word's number.
