"""Shows cited passages, with each answer marked in its passage, in a terminal or as a page."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from reader.documents.reading import unit_of
from reader.errors import printable
from reader.reports.markup import document, escaped

NOTHING = "No answer was found."
SURE = 0.5  # an answer with a lower score is shown as a guess

_STYLE = """
li { margin-bottom: 2rem; }
h2 { margin: 0 0 .5rem; }
li p { margin: .5rem 0 0; }
.context { max-height: none; }
"""
_BOLD, _MARKED, _PLAIN = "\x1b[1m", "\x1b[1;30;43m", "\x1b[0m"

Answers = Sequence[Mapping[str, Any]]


def as_text(answers: Answers, width: int, colour: bool, others: Answers = ()) -> str:
    """The cited answers for a terminal. Without colour, each is marked by [[brackets]].

    `others` are the passages that came closest after those of the answers.
    """
    bold, plain = (_BOLD, _PLAIN) if colour else ("", "")
    note, others = _closest(answers, others)
    shown = []
    for number, one in enumerate([*answers, *others], 1):
        is_answer = number <= len(answers)
        parts = ["\n".join(map(printable, part.split("\n"))) for part in _parts(one, is_answer)]
        # The document's own control characters are escaped by now, so these two can only be ours.
        lines = ("{}\x02{}\x03{}".format(*parts) if is_answer else parts[0]).split("\n")
        passage = "\n".join(textwrap.fill(x, width, initial_indent="   ", subsequent_indent="   ") for x in lines)
        passage = passage.replace("\x02", _MARKED if colour else "[[").replace("\x03", _PLAIN if colour else "]]")
        shown.append(f"{bold}{number}. {printable(citation(one))}{plain}\n\n{passage}\n")
        if is_answer:
            shown[-1] += f"\n   {_verdict(one, ' '.join(parts[1].split()))}\n"
    if note:
        shown.insert(len(answers), f"{note}\n" if others else note)
    return "\n".join(shown)


def as_page(question: str, answers: Answers, others: Answers = ()) -> str:
    note, others = _closest(answers, others)
    body = ""
    if answers:
        body += f"<ol>{''.join(_item(one, True) for one in answers)}</ol>"
    if note:
        body += f"<p>{note}</p>"
    if others:
        body += f'<ol start="{len(answers) + 1}">{"".join(_item(one, False) for one in others)}</ol>'
    return document(question, _STYLE, body)


def _closest(answers: Answers, others: Answers) -> tuple[str, Answers]:
    """A note, and the passages to show under it with no answer marked. After a sure answer there are none."""
    passages = [one["passage"] for one in [*answers, *others]]
    others = [one for index, one in enumerate(others, len(answers)) if one["passage"] not in passages[:index]]
    if not answers:
        return f"{NOTHING} The closest passages are:" if others else NOTHING, others
    if others and answers[0]["score"] < SURE:
        return "The next closest passages are:", others
    return "", ()


def shown_score(score: float) -> str:
    """A score with two decimals, rounded down so that no guess shows as 0.50."""
    return f"{math.floor(score * 100 + 1e-9) / 100:.2f}"


def _verdict(one: Mapping[str, Any], answer: str) -> str:
    score = f"(score {shown_score(one['score'])})"
    return f"Answer: {answer} {score}" if one["score"] >= SURE else f"The marked words are only a guess {score}."


def _item(one: Mapping[str, Any], is_answer: bool) -> str:
    before, answer, after = map(escaped, _parts(one, is_answer))
    link = escaped(link_to(one))
    passage = f"{before}<mark>{answer}</mark>{after}" if is_answer else before
    verdict = f"<p>{_verdict(one, f'<strong><bdi>{answer}</bdi></strong>')}</p>" if is_answer else ""
    return f"""<li><h2><a href="{link}"><bdi>{escaped(citation(one))}</bdi></a></h2>
<div class="context" dir="auto">{passage}</div>{verdict}</li>
"""


def _parts(one: Mapping[str, Any], is_answer: bool) -> tuple[str, str, str]:
    if not is_answer:
        return one["passage"], "", ""
    return one["passage"][: one["start"]], one["answer"], one["passage"][one["end"] :]


def link_to(one: Mapping[str, Any]) -> str:
    """The URL of a cited file, which opens at the page or the section where a browser can."""
    within = f"page={one['page']}" if unit_of(one["file"]) == "page" else quote(one["anchor"] or "")
    url = Path(one["file"]).absolute().as_uri()
    return f"{url}#{within}" if within else url


def citation(one: Mapping[str, Any]) -> str:
    return f"{one['file']}, {place_of(one)}"


def place_of(one: Mapping[str, Any]) -> str:
    if (unit := unit_of(one["file"])) == "row":  # the sheet's name is the passage's heading
        unit = f"sheet {one['passage'].splitlines()[0].removesuffix('.')}, row"
    return f"{unit} {one['page'] or one['line']}"
