"""Records from a workbook, whose cells are read as a person sees them."""

from collections.abc import Iterator
from zipfile import BadZipFile

from reader.errors import InputError, one_line
from reader.formats.cells import Cell, Number, Sheet
from reader.formats.examples import excerpt
from reader.formats.records import Record, checked_number, find_roles, missing
from reader.formats.sheets import TITLE_LINES, is_header, row_record


def workbook_records(content: bytes, beside: str = "context") -> list[Record]:
    """The rows of the one sheet that has a header, which names a question column and one for the role `beside`."""
    from reader.formats.grids import sheets_in

    try:
        sheets = list(sheets_in(content))
    except (InputError, BadZipFile, ImportError, MemoryError):
        raise
    except Exception as error:  # malformed XML, or a missing part or number
        raise InputError(
            f"expected a workbook (.xlsx, .xls or .ods), got another kind of archive or Office file, or a damaged or "
            f"encrypted one ({excerpt(one_line(error))})"
        ) from None
    found = {sheet.name: records for sheet in sheets if (records := list(_sheet_records(sheet, beside)))}
    if len(found) > 1:
        raise InputError(f"several sheets hold questions ({', '.join(map(excerpt, found))}); save each on its own")
    if not found:
        tops = (titles for sheet in sheets for _, titles in _top_rows(sheet))
        near_miss = next((titles for titles in tops if "question" in find_roles(titles)), None)
        if near_miss and beside not in find_roles(near_miss):
            raise InputError(missing(beside, near_miss))
    return next(iter(found.values()), [])


def _top_rows(sheet: Sheet) -> Iterator[tuple[int, tuple[str, ...]]]:
    return ((row, tuple(map(_text, sheet.rows[row].values()))) for row in range(TITLE_LINES) if row in sheet.rows)


def _place(sheet: Sheet, row: int) -> str:
    return f"sheet '{excerpt(sheet.name)}', row {row + 1}"


def _sheet_records(sheet: Sheet, beside: str) -> Iterator[Record]:
    top, titles = next(((row, x) for row, x in _top_rows(sheet) if is_header(x, _place(sheet, row), beside)), (0, ()))
    if not titles:
        return
    roles, places = find_roles(titles), list(sheet.rows[top])
    columns = {role: places[titles.index(title)] for role, title in roles.items()}
    used = tuple(roles.values())
    reaching: dict[str, tuple[int, Cell]] = {}  # each role's latest cell, and the last row that it covers
    for row in sorted(row for row in sheet.rows if row > top):
        for role, column in columns.items():
            if role not in reaching or reaching[role][0] < row:
                reaching[role] = sheet.merged.get((row, column), (row, column))[0], sheet.rows[row].get(column, "")
        cells = {role: cell for role, (_, cell) in reaching.items()}
        texts = [_text(cell, as_shown=role not in ("start", "impossible")) for role, cell in cells.items()]
        if any(map(str.strip, texts)) and tuple(texts) != used:
            record = row_record(used, texts, _place(sheet, row))._replace(names=titles)
            answer = cells.get("answer")
            yield checked_number(record, bool(answer.shown)) if isinstance(answer, Number) else record


def _text(cell: Cell, as_shown: bool = True) -> str:
    if isinstance(cell, str):
        return cell
    # A long id is shown with an exponent, which drops most of its digits.
    return cell.shown if as_shown and cell.shown and "E+" not in cell.shown else cell.value
