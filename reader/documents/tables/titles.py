"""The evidence that a row of a table holds titles, or names a section.

A title is repeated in every row under it, so a false one mislabels many facts. In doubt, a row is data.
"""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from reader.documents.blocks import TITLE
from reader.documents.tables.grid import Row

_SAMPLE = 20  # The rows that are looked at to tell what a column holds.
_MOSTLY = 0.6  # With this share of figures, a column is one of figures.
_MOST_LEVELS = 5  # The most rows that one set of titles can have.
_LONGEST_TITLE, _LONGEST_UNMARKED_TITLE = TITLE // 2, 60

_FIGURE = re.compile(
    r"\W{0,3}\d[\d\W]{0,30}+(?:[^\W\d]{1,10}[\d\W]{0,15})?"  # An amount, a time or a date has at most one word.
    r"|[A-Z]{3} ?\d[\d,. ]*"  # An amount may follow the code of its currency.
    r"|(?:\w+, )?[^\W\d]{3,9}\.?[ -](?:\d\d?,? )?\d{2,4}"  # A date may start with its weekday or its month.
)
_SENTENCE = re.compile(r"(?:\S+ ){5}.*[.!?]")
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-–/]\d\d|\D.*)?")
_DAY = re.compile(r"\d+[-/.]\d+[-/.]\d+|\b\d\d?\b\D+\d{4}")
_NAME = re.compile(r"[#%№].*|\(?[^\W\d].*")
_UNLIKE_A_NAME = re.compile(r"\d|[.!,]$|(?: \S+){4}")  # It has a digit, a stop at its end, or five words.
_TOTAL = re.compile(r"(?i)(?:sub-? ?|grand )?totals?:?")


def is_figure(text: str) -> bool:
    """Whether a text is a number, an amount, a time or a date."""
    return _FIGURE.fullmatch(text) is not None


def is_sentence(text: str) -> bool:
    """Whether a text has six words or more, and ends as a sentence does."""
    return _SENTENCE.fullmatch(text) is not None


def is_total(text: str) -> bool:
    return _TOTAL.fullmatch(text) is not None


def starts_with_year(text: str) -> bool:
    return _YEAR.fullmatch(text) is not None


def reads_as_titles(texts: Sequence[str]) -> bool:
    """Whether each text is a short name or a year, as a column's title is. Labels among their values are not."""
    if len({text.endswith(":") for text in texts}) > 1:
        return False
    return all(
        len(text) <= _LONGEST_UNMARKED_TITLE and (_NAME.fullmatch(text) or _YEAR.fullmatch(text)) for text in texts
    )


class Table:
    """The rows of a table that have text, and what can be told about each from the rows around it."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.width = max((len(row.filled) for row in rows), default=0)
        self._is_all_marked = self.width > 1 and all(row.is_marked for row in rows)

    def _below(self, at: int) -> list[Row]:
        return self.rows[at + 1 : at + 1 + _SAMPLE]

    def is_full(self, row: Row) -> bool:
        """Whether a row has several cells with text, which cover more than half of the table's width."""
        return len(row.filled) > 1 and 2 * sum(map(bool, row.texts)) > self.width

    def names_section(self, at: int, is_top: bool, titles: int) -> bool:
        """Whether the row says what the rows below it are about, as "Winter timetable" does.

        `titles` counts the columns that have titles so far.
        """
        row = self.rows[at]
        if (len(row.filled) > 1 and not is_top) or at + 1 == len(self.rows):
            return False
        below = self.rows[at + 1]
        if not row.texts[0] or sum(map(len, row.values)) > TITLE or len(below.filled) < 2:
            return False
        if len(row.filled) > 1:
            # Accounts state their unit and period over titles that have an empty corner.
            is_over_corner = not below.texts[0] and row.cells[0].down == 1 and self.holds_titles(at + 1, is_top)
            return is_over_corner and not self.is_full(row) and not row.is_marked
        if row.cells[0].down > 1 or is_sentence(row.texts[0]):
            return False
        if is_top and at and len(self.rows[at - 1].filled) == 1 and _is_date(row.texts[0]):
            return False  # Under the lines of a report's heading, it tells when the report was made.
        if row.is_wide(titles):
            return True
        if is_top and self.holds_titles(at + 1, is_top):
            return True
        # Where each row starts with a label, this is only a label that has no value.
        if row.is_marked and (below.is_marked or not below.cells[0].is_marked):
            return not self._is_all_marked
        return titles > 0 and row.texts[0].endswith(":") and not below.texts[0].endswith(":")

    def heads_pairs(self, at: int) -> bool:
        """Whether each row in the section that this row names has only two cells."""
        section = takewhile(lambda row: len(row.filled) > 1, self._below(at))
        return all(len(row.filled) == 2 for row in section)

    def holds_titles(self, at: int, is_top: bool) -> bool:
        """Whether the row is the first of a set of titles. At the top, no full row of data has come yet."""
        row = self.rows[at]
        is_marked = row.is_marked and not self._is_all_marked
        if not (is_top or is_marked) or at + 1 == len(self.rows):
            return False
        if any(map(_is_too_long, row.values)) or _is_row_of_labels(row):
            return False
        if not is_top:
            return self._starts_new_titles(at)
        return self._are_marked_titles(at) if is_marked else self._are_unmarked_titles(at)

    def count_levels(self, at: int) -> int:
        """Count the rows of titles from this one down, as "Summer" over "Adults" and "Children" makes two."""
        for count in range(1, _MOST_LEVELS):
            below = self._below(at + count)
            if not below:
                return count
            upper, lower = self.rows[at + count - 1 : at + count + 1]
            is_joined = _divides_titles(upper, lower) or _completes_titles(upper, lower, below)
            if not (is_joined or _continues_titles(upper, lower, below)):
                return count
        return _MOST_LEVELS

    def is_doubtful(self, at: int) -> bool:
        """Whether a row that is taken for titles has only its wording to show for it."""
        row = self.rows[at]
        return not row.is_marked and self.count_levels(at) == 1 and not _stands_over_figures(row, self._below(at))

    def _covers_most(self, row: Row) -> bool:
        """Whether a row is full, or would be but for its empty corner."""
        return self.is_full(row) or (not row.texts[0] and 2 * sum(map(bool, row.texts)) >= self.width)

    def _are_marked_titles(self, at: int) -> bool:
        row, levels = self.rows[at], self.count_levels(at)
        if row.cells[0].down > levels:
            return False  # Its first cell names a group of rows of data.
        if len(row.filled) > 1:
            return self._covers_most(row) or levels > 1 or not row.texts[0]
        if self.width == 1:
            return True
        return self._covers_most(row) and (levels > 1 or _stands_over_figures(row, self._below(at)))

    def _are_unmarked_titles(self, at: int) -> bool:
        row = self.rows[at]
        is_label_first = row.cells[0].is_marked and not self._is_all_marked
        if is_label_first or not self._covers_most(row) or not reads_as_titles(row.values):
            return False
        levels = self.count_levels(at)
        below = self._below(at + levels - 1)
        if row.cells[0].down > levels or _recurs(row, below):
            return False
        return _stands_over_figures(row, below) or (levels == 1 and _is_row_of_names(row, below))

    def _starts_new_titles(self, at: int) -> bool:
        """Whether a marked row further down a table holds titles, and is not a total or a row that is stressed."""
        levels = self.count_levels(at)
        above, row, below = self.rows[at - 1], self.rows[at], self.rows[at + levels]
        is_words = reads_as_titles(row.values) and not is_total(row.values[0])
        is_over_data = not (below.is_marked and row.texts[0])
        return is_words and is_over_data and (self.is_full(row) or levels > 1) and row.cells[0] is not above.cells[0]


def _is_date(text: str) -> bool:
    """Whether a text names one day, and not a period such as a month or a year."""
    return is_figure(text) and _DAY.search(text) is not None


def _is_too_long(title: str) -> bool:
    """Whether a text is too long for a title. A question may be longer, as it heads a survey's answers."""
    return len(title) > (TITLE if title.endswith("?") else _LONGEST_TITLE)


def _share_of_figures(column: int, rows: list[Row]) -> float:
    texts = [row.text_at(column) for row in rows if any(map(str.isalnum, row.text_at(column)))]
    return sum(map(is_figure, texts)) / len(texts) if texts else 0


def _stands_over_figures(row: Row, below: list[Row]) -> bool:
    """Whether some column has a name or a year at its top and figures under it."""
    if any(one.texts[0].endswith(":") and len(one.filled) == 2 for one in below[:1]):
        return False
    years = [column for column in row.filled if _YEAR.fullmatch(row.texts[column])]
    if years and not row.texts[0]:
        return True
    if len(years) == 1 or any(_YEAR.fullmatch(below[0].text_at(column)) for column in years):
        return False
    # In two columns, a mix of words and figures is a list of names and their values.
    least = 1 if len(row.texts) == 2 else _MOSTLY
    names = [column for column in row.filled if column in years or not is_figure(row.texts[column])]
    return any(
        _share_of_figures(column + offset, below) >= least
        for column in names
        for offset in range(row.cells[column].across)
    )


def _is_row_of_labels(row: Row) -> bool:
    """Whether a row is a line of a form, in which a label is followed by its value or by a blank."""
    if len(row.filled) == 2 and row.texts[0]:
        value = row.values[1]
        if is_figure(value) and not _YEAR.fullmatch(value) and row.cells[row.filled[1]].across == 1:
            return True
    if sum(text.endswith(":") for text in row.values) == len(row.values) / 2:
        return True
    for column in row.filled:
        after = column + row.cells[column].across
        if row.texts[column].endswith(":") and after < len(row.texts) and not row.texts[after]:
            return True
    return False


def _is_row_of_names(row: Row, below: list[Row]) -> bool:
    """Whether three or more columns each start with a different name of a few words, all in one style."""
    names = row.values
    columns = len(names) if row.texts[0] else len(names) + 1  # An empty corner counts.
    if len(below) < 2 or columns < 3:
        return False
    if len(set(names)) < len(names) or len({name[0].islower() for name in names}) > 1:
        return False
    has_gaps = any(column and not row.text_at(column) for one in below for column in one.filled)
    return not has_gaps and not any(map(_UNLIKE_A_NAME.search, names))


def _recurs(row: Row, below: list[Row]) -> bool:
    """Whether one of the row's texts comes again in its own column, as data does, and not with the whole row."""
    others = (one.texts for one in below if one.texts != row.texts)
    return any(name and name == text for texts in others for name, text in zip(row.texts, texts, strict=False))


def _divides_titles(upper: Row, lower: Row) -> bool:
    """Whether the lower row goes on with the titles: it divides one of them, or shares the first column's."""
    if any(map(_is_too_long, lower.values)):
        return False
    own = [lower.texts[at] for at in lower.filled if at >= len(upper.cells) or lower.cells[at] is not upper.cells[at]]
    if not (lower.is_marked or all(map(_NAME.fullmatch, own)) or reads_as_titles(own)):
        return False
    shares_first = upper.cells[0] is lower.cells[0] and upper.cells[0].down > 1
    if shares_first and upper.is_marked and lower.is_marked:
        return True
    is_like_titles = shares_first or not lower.texts[0] or lower.is_marked or not upper.is_marked
    return is_like_titles and _splits_a_cell(upper, lower)


def _splits_a_cell(upper: Row, lower: Row) -> bool:
    """Whether the lower row has a cell that starts under the midst of a merged cell, and both have text."""
    for (upper_left, lower_left), (upper_right, lower_right) in pairwise(zip(upper.cells, lower.cells, strict=False)):
        if upper_left is upper_right and upper_left.lines and lower_left is not lower_right and lower_right.lines:
            return True
    return False


def _continues_titles(upper: Row, lower: Row, below: list[Row]) -> bool:
    """Whether long titles are typed over both rows: each is marked, and at most one has a title in the first column."""
    if not (upper.is_marked and lower.is_marked) or (upper.texts[0] and lower.texts[0]) or lower.filled == [0]:
        return False
    if any(map(is_figure, lower.values)) or not reads_as_titles(lower.values):
        return False
    data = [row for row in below if not row.is_marked]
    return any(_share_of_figures(column, data) >= _MOSTLY for column in lower.filled if column)


def _completes_titles(upper: Row, lower: Row, below: list[Row]) -> bool:
    """Whether the lower row, with no merged cell to show it, gives the units of figures or fills gaps in the titles."""
    if len(below) < 2 or any(is_figure(text) or len(text) > _LONGEST_UNMARKED_TITLE for text in lower.values):
        return False
    over_figures = [_share_of_figures(column, below) == 1 for column in lower.filled]
    if not lower.texts[0]:
        return all(over_figures) and all(row.texts[0] for row in below[:2])
    gaps = [column for column in lower.filled[1:] if not upper.text_at(column)]
    return bool(gaps) and any(over_figures) and reads_as_titles(lower.values)
