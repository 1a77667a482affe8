"""The sheets of a binary .xls file, read by xlrd."""

import io
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import xlrd

from reader.formats.cells import Cell, Sheet, text_of
from reader.formats.looks import BLACK, LOWERED, PLAIN, RAISED, Look, Run, symbol_font
from reader.formats.number_formats import BUILT_IN, general, number, text_in
from reader.formats.refusals import encrypted

_SOLID = 1
_FILTER_IN_USE, _END_OF_SHEET = 0x9B, 0x0A  # These are the codes of two records.


def xls_sheets(content: bytes, with_hidden: bool) -> Iterator[Sheet]:
    """Read the sheets one at a time, with or without the hidden ones."""
    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, on_demand=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise encrypted() from None
        raise
    styles = [(_pattern(book, style.format_key), _look(book, style.font_index, style)) for style in book.xf_list]
    for index in range(book.nsheets):
        source = book.sheet_by_index(index)
        if with_hidden or not source.visibility:
            yield _sheet(source, styles)
        book.unload_sheet(index)


def _sheet(source: Any, styles: list[tuple[str | None, Look]]) -> Sheet:
    sheet = Sheet(source.name)
    for row in range(source.nrows):
        for column, kind in enumerate(source.row_types(row)):
            if kind not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                _read_cell(source, row, column, styles, sheet)
    sheet.merged = {(top, left): (bottom - 1, right - 1) for top, bottom, left, right in source.merged_cells}
    sheet.hidden_rows = {row for row, info in source.rowinfo_map.items() if info.hidden}
    sheet.hidden_columns = {column for column, info in source.colinfo_map.items() if info.hidden or not info.width}
    for top, bottom, left, right in _filters(source):
        sheet.titles.update((top, column) for column in range(left, right))
        if sheet.hidden_rows and _is_filtered(source):
            sheet.hidden_rows -= set(range(top + 1, bottom))
    return sheet


def _read_cell(source: Any, row: int, column: int, styles: list[tuple[str | None, Look]], sheet: Sheet) -> None:
    cell = source.cell(row, column)
    pattern, look = styles[cell.xf_index] if cell.xf_index < len(styles) else ("General", PLAIN)
    value: Cell
    if cell.ctype == xlrd.XL_CELL_TEXT:
        value, shown = cell.value, text_in(cell.value, pattern)
    elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
        value, shown = str(bool(cell.value)), str(bool(cell.value)).upper()
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        value, shown = "", xlrd.error_text_from_code.get(cell.value, "")
    else:
        value = number(general(float(cell.value)), pattern, bool(source.book.datemode))
        shown = text_of(value)
    if value:
        sheet.rows.setdefault(row, {})[column] = value
    runs: list[Run] = [(shown, look)]
    if shown.strip() and (changes := source.rich_text_runlist_map.get((row, column))):
        runs = _rich_runs(source.book, cell.value, look, changes)
    if runs != [(text_of(value), PLAIN)]:
        sheet.runs[row, column] = runs


def _rich_runs(book: Any, text: str, look: Look, changes: list[tuple[int, int]]) -> list[Run]:
    """Cut a text where its font changes. Each change has an offset and the index of a font."""
    bounds = [0, *(start for start, _ in changes), len(text)]
    looks = [look, *(_look(book, font)._replace(fill=look.fill) for _, font in changes)]
    return [(text[start:end], own) for (start, end), own in zip(pairwise(bounds), looks, strict=True)]


def _filters(source: Any) -> Iterator[tuple[int, int, int, int]]:
    """Give the area of the sheet's filter, which the file keeps under a reserved name."""
    for name in source.book.name_map.get("_filterdatabase", ()):
        if name.scope == source.number and name.result and name.result.kind == xlrd.oREF:
            yield from (area.coords[2:] for area in name.result.value or ())


def _is_filtered(source: Any) -> bool:
    """Whether the filter is in use, and so may be what hides a row. xlrd passes over the record that tells."""
    stream, offset = source.book.mem, source.book._sh_abs_posn[source.number]
    while offset + 4 <= len(stream):
        code, size = struct.unpack_from("<HH", stream, offset)
        if code in (_FILTER_IN_USE, _END_OF_SHEET):
            return bool(code == _FILTER_IN_USE)
        offset += 4 + size
    return False


def _pattern(book: Any, key: int) -> str | None:
    """Give a number format by its key. The file's own spelling comes first, as it has the author's currency."""
    own = getattr(book.format_map.get(key), "format_str", None)
    return own if own != xlrd.formatting.std_format_strings.get(key) else BUILT_IN.get(key, own)


def _look(book: Any, font_index: int, style: Any = None) -> Look:
    if font_index >= len(book.font_list):
        return PLAIN
    font = book.font_list[font_index]
    is_filled = style is not None and style.background.fill_pattern == _SOLID
    look = Look(
        is_struck=bool(font.struck_out),
        is_bold=font.weight >= 600,
        script={1: RAISED, 2: LOWERED}.get(font.escapement, 0),
        font=symbol_font(font.name),
        fill=_colour(book, style.background.pattern_colour_index) if is_filled else None,
    )
    return look if look == PLAIN else look._replace(colour=_colour(book, font.colour_index) or BLACK)


def _colour(book: Any, index: int) -> str | None:
    return bytes(rgb).hex().upper() if (rgb := book.colour_map.get(index)) else None
