"""The page for checking a table: the table itself, and under it each value marked in its passage."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from reader.extraction.columns import FILE
from reader.extraction.rows import Row
from reader.extraction.tables import Table
from reader.reports.citations import SURE, link_to, place_of, shown_score
from reader.reports.markup import document, escaped

_AROUND = 300  # characters of a passage that are shown on each side of a value
_BODY = "\0"  # No text that is escaped holds it.
_STYLE = """
body { max-width: 90rem; }
a { color: #1a4f9c; }
table { border-collapse: collapse; font-size: .9rem; margin-top: 1rem; }
th, td { padding: .3rem .6rem; border: 1px solid #cbd5e0; text-align: start; vertical-align: top; }
thead th { position: sticky; top: 0; background: #edf2f7; }
tbody th { font-weight: normal; }
td a { display: block; color: inherit; text-decoration: none; }
td a:hover { text-decoration: underline; }
section { max-width: 64rem; content-visibility: auto; contain-intrinsic-size: auto 40rem; }
h2 { padding-top: 1rem; border-top: 1px solid #cbd5e0; }
dt { margin-top: 1rem; color: #4a5568; }
dd { margin: .2rem 0; padding-left: .7rem; border-left: 4px solid #cbd5e0; scroll-margin-top: 5rem; }
dd:target { outline: 2px solid #1a4f9c; }
dd.doubtful { border-color: #c2410c; }
a.doubtful, small.doubtful { padding: 0 .2rem; color: #7c2d12; background: #ffdcc2; }
a.doubtful::after { content: " ?"; font-weight: bold; }
.problem { color: #9b1c1c; }
.context { max-height: none; margin-top: .2rem; padding: .5rem; font-size: .9rem; }
#only:checked ~ .sure, #only:checked ~ table .sure { display: none; }
"""

Cited = Mapping[str, Any]


def as_page(table: Table) -> Iterator[str]:
    opening, closing = document("Values to check", _STYLE, _BODY).split(_BODY)
    yield opening + _summary(table)
    titles = "".join(f'<th dir="auto">{escaped(title)}</th>' for title in (FILE, *table.questions))
    yield f"<table><thead><tr>{titles}</tr></thead><tbody>\n"
    for number, row in enumerate(table.rows(), 1):
        yield _table_row(number, row)
    yield "</tbody></table>\n"
    for number, row in enumerate(table.rows(), 1):
        yield _section(number, row)
    yield closing


def _summary(table: Table) -> str:
    files = values = doubtful = unread = 0
    for row in table.rows():
        files += 1
        unread += "problem" in row
        values += len(_values(row))
        doubtful += sum(map(_is_doubtful, _values(row)))
    counts = f"Files: {files:,}. Values: {values:,}. Doubtful, with a score under {SURE}: {doubtful:,}."
    if unread:
        counts += f" Files not wholly read: {unread:,}."
    return f"""<p>{counts} A value in the table leads to its passage, and a file's name opens the file.</p>
<input type="checkbox" id="only"> <label for="only">Show only the files with a doubtful value or a problem</label>
"""


def _values(row: Row) -> list[Cited]:
    return [value for cell in row["fields"].values() for value in cell]


def _is_doubtful(value: Cited) -> bool:
    return value["score"] < SURE


def _row_class(row: Row) -> str:
    return "" if "problem" in row or any(map(_is_doubtful, _values(row))) else ' class="sure"'


def _value_class(value: Cited) -> str:
    return ' class="doubtful"' if _is_doubtful(value) else ""


def _table_row(number: int, row: Row) -> str:
    cells = []
    for column, values in enumerate(row["fields"].values(), 1):
        links = (
            f'<a href="#v{number}-{column}-{rank}"{_value_class(value)} dir="auto">{escaped(value["answer"])}</a>'
            for rank, value in enumerate(values, 1)
        )
        cells.append(f"<td>{''.join(links)}</td>")
    note = " <small>example</small>" if row.get("checked") else ""
    return f"<tr{_row_class(row)}><th>{_file_link(row)}{note}{_problem(row)}</th>{''.join(cells)}</tr>\n"


def _file_link(row: Row) -> str:
    return f'<a href="{escaped(Path(row["file"]).absolute().as_uri())}"><bdi>{escaped(row["file"])}</bdi></a>'


def _problem(row: Row) -> str:
    return f'<div class="problem">Not read: {escaped(row["problem"])}</div>' if "problem" in row else ""


def _section(number: int, row: Row) -> str:
    entries = []
    for column, (question, values) in enumerate(row["fields"].items(), 1):
        entries.append(f'<dt dir="auto">{escaped(question)}</dt>')
        for rank, value in enumerate(values, 1):
            entries.append(f'<dd id="v{number}-{column}-{rank}"{_value_class(value)}>{_in_passage(row, value)}</dd>')
        if not values:
            entries.append("<dd><small>No value</small></dd>")
    return f"<section{_row_class(row)}><h2>{_file_link(row)}</h2>{_problem(row)}<dl>{''.join(entries)}</dl></section>\n"


def _in_passage(row: Row, value: Cited) -> str:
    answer = escaped(value["answer"])
    if value["passage"] is None:
        return f"<strong><bdi>{answer}</bdi></strong> <small>from your examples, and not found in the file</small>"
    before, after = value["passage"][: value["start"]], value["passage"][value["end"] :]
    if len(before) > _AROUND:
        before = "… " + before[-_AROUND:].split(" ", 1)[-1]
    if len(after) > _AROUND:
        after = after[:_AROUND].rsplit(" ", 1)[0] + " …"
    cited = {"file": row["file"], **value}
    place = f'<a href="{escaped(link_to(cited))}"><bdi>{escaped(place_of(cited))}</bdi></a>'
    return f"""<strong><bdi>{answer}</bdi></strong> <small{_value_class(value)}>{_verdict(value)}</small>
<small>{place}</small><div class="context" dir="auto">{escaped(before)}<mark>{answer}</mark>{escaped(after)}</div>"""


def _verdict(value: Cited) -> str:
    if value.get("checked"):
        return "from your examples"
    score = f"score {shown_score(value['score'])}"
    return f"doubtful, {score}" if _is_doubtful(value) else score
