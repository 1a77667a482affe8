"""One answer as a self-contained HTML page: the highlighted context, and the attention as a heat map."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reader.inference.attention import HeatMap
from reader.reports.markup import document, escaped

_SHADES = 12

_STYLE = """
tr.answer th { background: #ffe066; }
mark, tr { scroll-margin-top: 45vh; }
li:first-child bdi { font-weight: 600; }
.key span { display: inline-block; width: 3rem; border-bottom: .6rem solid var(--shade); font-size: .75rem; }
table { border-spacing: 1px; font-size: 13px; line-height: 16px; }
thead { position: sticky; top: 0; background: #fff; }
thead th { vertical-align: bottom; padding: 4px 0; }
th { font-weight: 400; }
th bdi { display: block; max-inline-size: 9rem; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
thead bdi { writing-mode: vertical-rl; rotate: 180deg; margin: auto; }
tbody th { padding: 0 .6rem; }
tbody tr:hover th { outline: 1px solid #718096; }
td { min-width: 22px; padding: 0; background: var(--shade); print-color-adjust: exact; }
""" + "".join(
    f".{panel}{shade} {{ --shade: hsl({hue} 70% {97 - 72 * shade / _SHADES:.0f}%); }}\n"
    for panel, hue in (("q", 212), ("c", 16))
    for shade in range(_SHADES + 1)
)


def render_page(question: str, context: str, answers: Sequence[Mapping[str, Any]], heat: HeatMap) -> str:
    """The page for one question, which always encodes as UTF-8.

    Each of `answers`, best first, has answer, score, start and end. An answer of "" means no answer.
    """
    start, end = (answers[0]["start"], answers[0]["end"]) if answers and answers[0]["answer"] else (0, 0)
    mark = f'<mark id="answer">{escaped(context[start:end])}</mark>' if end else ""
    links = '<p>Go to the answer <a href="#answer">in the context</a> or <a href="#row">in the heat map</a>.</p>'
    body = f"""<ol>{"".join(map(_answer_item, answers))}</ol>
{links if end else ""}
<h2>Context</h2>
<div class="context" dir="auto">{escaped(context[:start])}{mark}{escaped(context[end:])}</div>
<h2>Attention</h2>
{_window_note(context, heat)}
<p class="key">Left: how each context word divides its attention over the question. A row sums to 100%.<br>
{_key("q", heat.over_question)}</p>
<p class="key">Right: how each question word divides its attention over the context. A column sums to 100%.<br>
{_key("c", heat.over_context)}</p>
{_heat_table(heat, start, end)}"""
    return document(question, _STYLE, body)


def _answer_item(answer: Mapping[str, Any]) -> str:
    text = f"<bdi>{escaped(answer['answer'])}</bdi>" if answer["answer"] else "<em>No answer in this context</em>"
    return f"<li>{text} <small>{answer['score']:.1%}</small></li>"


def _window_note(context: str, heat: HeatMap) -> str:
    start, end = heat.context_starts[0], heat.context_starts[-1] + len(heat.context_words[-1])
    if not context[:start].strip() and not context[end:].strip():
        return ""
    return f"<p>The map covers one window of the context: characters {start:,} to {end:,} of {len(context):,}.</p>"


def _key(panel: str, weights: NDArray[np.floating[Any]]) -> str:
    largest = np.nan_to_num(weights).max()
    return "".join(
        f'<span class="{panel}{shade}">{largest * (shade / _SHADES) ** 2:.1%}</span>'
        for shade in range(0, _SHADES + 1, 2)
    )


def _heat_table(heat: HeatMap, start: int, end: int) -> str:
    columns = "".join(f'<th scope="col"><bdi>{escaped(word)}</bdi></th>' for word in heat.question_words)
    left, right = _cells("q", heat.over_question), _cells("c", heat.over_context)
    rows = []
    anchor = ' id="row"'
    for index, (word, offset) in enumerate(zip(heat.context_words, heat.context_starts, strict=True)):
        attributes = ""
        if offset < end and start < offset + len(word):
            attributes, anchor = f' class="answer"{anchor}', ""
        rows.append(
            f'<tr{attributes}>{left[index]}<th scope="row"><bdi>{escaped(word)}</bdi></th>{right[index]}</tr>\n'
        )
    return f"<table>\n<thead><tr>{columns}<th></th>{columns}</tr></thead>\n<tbody>\n{''.join(rows)}</tbody>\n</table>"


def _cells(panel: str, weights: NDArray[np.floating[Any]]) -> list[str]:
    """Each row's cells. The shade follows the square root of the weight, so that one peak does not hide the rest."""
    weights = np.nan_to_num(weights)
    shades = np.rint(_SHADES * np.sqrt(weights / (weights.max() or 1))).astype(int)
    return [
        "".join(f'<td class="{panel}{shade}" title="{weight:.1%}"></td>' for shade, weight in zip(*row, strict=True))
        for row in zip(shades.tolist(), weights.tolist(), strict=True)
    ]
