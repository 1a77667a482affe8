"""A page of the wrong predictions, worst first, each in its context beside the expected answer."""

from collections.abc import Sequence
from itertools import pairwise

from reader.metric import Scored
from reader.reports.analysis import describe_score, worst_first
from reader.reports.markup import document, escaped

_MISSES, _MARGIN = 500, 300  # the most misses shown, and the characters of context on each side of an answer

_STYLE = """
section { border-top: 1px solid #cbd5e0; margin-top: 2rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem; }
dd { margin: 0; }
u { text-decoration: underline wavy #c53030; text-underline-offset: .25em; }
"""


def render_misses(scores: Sequence[Scored]) -> str:
    misses = worst_first(scores)
    shown = f"These are the worst {_MISSES}." if len(misses) > _MISSES else ""
    body = f"<p>{describe_score(scores)}. {shown}</p>\n" + "".join(map(_section, misses[:_MISSES]))
    return document(f"Misses: {len(misses):,} of {len(scores):,} questions", _STYLE, body)


def _section(miss: Scored) -> str:
    example, predicted = miss.example, miss.prediction or ""
    texts = dict.fromkeys(answer.text for answer in example.answers or ())
    expected = next(((x.start, x.start + len(x.text)) for x in example.answers or () if x.start is not None), (0, 0))
    # A prediction has no offset, so it is shown where it occurs nearest to the label.
    near = (
        example.context.find(predicted, expected[0]),
        example.context.rfind(predicted, 0, expected[0] + len(predicted)),
    )
    start = min((x for x in near if x >= 0), key=lambda x: abs(x - expected[0]), default=None)
    found = (0, 0) if start is None else (start, start + len(predicted))
    return f"""<section>
<h2 dir="auto">{escaped(example.question)} <small>F1 {100 * miss.f1:.0f}, id {escaped(example.id)}</small></h2>
<dl>
<dt><mark>Expected</mark></dt><dd>{" | ".join(map(_answer, texts or [""]))}</dd>
<dt><u>Predicted</u></dt><dd>{_answer(predicted)}</dd>
</dl>
<div class="context" dir="auto">{_marked(example.context, {"mark": expected, "u": found})}</div>
</section>
"""


def _answer(text: str) -> str:
    return f"<bdi>{escaped(text)}</bdi>" if text else "<em>no answer</em>"


def _marked(context: str, spans: dict[str, tuple[int, int]]) -> str:
    """The context as HTML, with each span in its tag. Spans may overlap, and text far from all of them is elided."""
    spans = {tag: (start, end) for tag, (start, end) in spans.items() if start < end}
    pieces = []
    for start, end in pairwise(sorted({0, len(context), *(edge for span in spans.values() for edge in span)})):
        text, tags = context[start:end], [tag for tag, span in spans.items() if span[0] <= start < span[1]]
        if not tags and len(text) > 2 * _MARGIN:
            head = text[:_MARGIN] if start > 0 or not spans else ""
            tail = text[-_MARGIN:] if end < len(context) else ""
            text = f"{head} […] {tail}"
        text = escaped(text)
        for tag in tags:
            text = f"<{tag}>{text}</{tag}>"
        pieces.append(text)
    return "".join(pieces)
