"""Answers from documents, each marked in its passage: for a terminal, and as a page."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from reader.documents.reading import unit_of
from reader.errors import printable
from reader.reports.markup import document, escaped

NOTHING = "No answer was found."

_STYLE = """
li { margin-bottom: 2rem; }
h2 { margin: 0; }
li p { margin: .2rem 0 .5rem; }
.context { max-height: none; }
"""
_BOLD, _MARKED, _PLAIN = "\x1b[1m", "\x1b[1;30;43m", "\x1b[0m"

Answers = Sequence[Mapping[str, Any]]


def as_text(answers: Answers, width: int, colour: bool) -> str:
    """With no colour, the answer stands in [[brackets]]."""
    shown = []
    for number, one in enumerate(answers, 1):
        before, answer, after = ("\n".join(map(printable, part.split("\n"))) for part in _parts(one))
        # The document's own control characters are escaped by now, so these two can only be ours.
        lines = f"{before}\x02{answer}\x03{after}".split("\n")
        passage = "\n".join(textwrap.fill(x, width, initial_indent="   ", subsequent_indent="   ") for x in lines)
        passage = passage.replace("\x02", _MARKED if colour else "[[").replace("\x03", _PLAIN if colour else "]]")
        title = f"{number}. {' '.join(answer.split())}"
        cited = f"   {printable(_citation(one))} (score {one['score']:.2f})"
        shown.append(f"{_BOLD + title + _PLAIN if colour else title}\n{cited}\n\n{passage}\n")
    return "\n".join(shown) or NOTHING


def as_page(question: str, answers: Answers) -> str:
    return document(question, _STYLE, f"<ol>{''.join(map(_item, answers))}</ol>" if answers else f"<p>{NOTHING}</p>")


def _item(one: Mapping[str, Any]) -> str:
    before, answer, after = map(escaped, _parts(one))
    within = f"page={one['page']}" if unit_of(one["file"]) == "page" else quote(one["anchor"] or "")
    link = escaped(Path(one["file"]).absolute().as_uri() + f"#{within}" * bool(within))
    return f"""<li><h2><bdi>{answer}</bdi></h2>
<p><a href="{link}"><bdi>{escaped(_citation(one))}</bdi></a> <small>score {one["score"]:.2f}</small></p>
<div class="context" dir="auto">{before}<mark>{answer}</mark>{after}</div></li>
"""


def _parts(one: Mapping[str, Any]) -> tuple[str, str, str]:
    return one["passage"][: one["start"]], one["answer"], one["passage"][one["end"] :]


def _citation(one: Mapping[str, Any]) -> str:
    if (unit := unit_of(one["file"])) == "row":  # the sheet's name is the passage's heading
        unit = f"sheet {one['passage'].splitlines()[0].removesuffix('.')}, row"
    return f"{one['file']}, {unit} {one['page'] or one['line']}"
