"""Records from tables that are not text: workbooks, Parquet, and rows in memory."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from reader.errors import InputError, one_line
from reader.formats.examples import excerpt
from reader.formats.files import ZIP_SIGNATURE, check_size
from reader.formats.json_formats import records_in
from reader.formats.records import Record, find_roles, missing
from reader.formats.sheets import TITLE_LINES, answer_in_cell, is_header, row_record

SHEET_CELLS = 50_000_000

_RETYPED = "answer's cell holds a date or number that the context spells otherwise; format the column as text"
_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"')


def table_records(rows: Iterable[Any]) -> Iterator[Record]:
    for row in rows:
        roles = find_roles(tuple(row)) if isinstance(row, dict) else {}
        if "answer" in roles and "context" in roles:
            answer, context = row[roles["answer"]], row[roles["context"]]
            if isinstance(answer, str) and isinstance(context, str):  # the table may have come from a CSV file
                row = row | {roles["answer"]: answer_in_cell(answer, context)}
        yield from records_in([row])


def parquet_records(content: bytes) -> list[Record]:
    import pyarrow
    from pyarrow import parquet

    records: list[Record] = []
    try:
        file, size = parquet.ParquetFile(pyarrow.BufferReader(content), page_checksum_verification=True), 0
        for batch in file.iter_batches(64):  # a repeated context is stored once, so only reading gives the size
            check_size(size := size + batch.nbytes)
            records += table_records(batch.to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file is damaged or cut short ({one_line(error)})") from None
    return records


def workbook_records(content: bytes) -> list[Record]:
    """The rows of the one sheet that has a header."""
    from python_calamine import CalamineError, CalamineWorkbook

    if content.startswith(ZIP_SIGNATURE):
        _check_extent(content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"expected a workbook (.xlsx, .xls or .ods), got another kind of archive or Office file, or a damaged or "
            f"encrypted one ({one_line(error)})"
        ) from None
    found = {name: records for name, rows in sheets.items() if (records := list(_sheet_records(name, rows)))}
    if len(found) > 1:
        raise InputError(f"several sheets hold questions ({', '.join(map(excerpt, found))}); save each on its own")
    if not found:
        tops = (tuple(map(_text, row)) for rows in sheets.values() for row in rows[:TITLE_LINES])
        near_miss = next((titles for titles in tops if "question" in find_roles(titles)), None)
        if near_miss and "context" not in find_roles(near_miss):
            raise InputError(missing("context", near_miss))
    return next(iter(found.values()), [])


def _check_extent(content: bytes) -> None:
    """A sheet is read as a full grid, so one stray cell in its far corner would take all memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            cells = _CELL.findall(archive.read(name)) or [(b"A", b"1")]
            column, row = max((x for x, _ in cells), key=lambda x: (len(x), x)), max(int(x) for _, x in cells)
            if row * sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1])) > SHEET_CELLS:
                raise InputError(
                    f"a sheet reaches to column {column.decode()} and row {row:,}, and the limit is {SHEET_CELLS:,} "
                    "cells; delete the unused rows and columns"
                )


def _sheet_records(name: str, rows: list[list[Any]]) -> Iterator[Record]:
    titles: tuple[str, ...] = ()
    for number, values in enumerate(rows, 1):
        cells, place = [*map(_text, values)], f"sheet '{excerpt(name)}', row {number}"
        if not titles:
            if number > TITLE_LINES:
                return
            titles = tuple(cells) if is_header(tuple(cells), place) else ()
        elif any(map(str.strip, cells)) and tuple(cells) != titles:
            record, roles = row_record(titles, cells, place), find_roles(titles)
            answer = values[titles.index(roles["answer"])] if "answer" in roles else ""
            lost = not isinstance(answer, str) and _text(answer) not in str(record.context)
            yield record._replace(note=_RETYPED) if lost else record


def _text(value: object) -> str:
    """A workbook keeps every number as a float."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
