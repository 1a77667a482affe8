"""How a model's F1 holds up on text as people type it, and how well its scores tell a wrong passage from the right."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from bench.harness.articles import scores_of
from bench.harness.results import Row
from reader import Reader, load_examples
from reader.data.corpus import training_corpus
from reader.data.negatives import mined
from reader.formats.examples import Example

# Each way of typing, as the functions that it applies to the question and to the context.
TYPINGS: dict[str, tuple[Callable[[str], str], Callable[[str], str]]] = {
    "as written": (str, str),
    "question in capitals": (str.upper, str),
    "question in lower case": (str.lower, str),
    "no question mark": (lambda text: text.rstrip("? ") or text, str),
    "curly quotes in the question": (lambda text: text.replace(' "', " “").replace('"', "”").replace("'", "’"), str),
    "context in capitals": (str, str.upper),
    "context hard-wrapped": (str, lambda text: textwrap.fill(text, 60, break_long_words=False)),
}


def nearest_wrong(examples: Sequence[Example]) -> dict[int, str]:
    """For each question, by its position, the other context that BM25 ranks first among those without its answer."""
    corpus, _ = training_corpus(examples, 1_000_000, 0)
    owners = dict(corpus.rows[["context", "example"]].tolist())
    return {asked: examples[owners[found]].context for asked, found in mined(corpus)[["example", "context"]].tolist()}


def area_under_roc(right: Sequence[float], wrong: Sequence[float]) -> float:
    """The chance that a right passage outscores a wrong one, each of any question. A tie counts half."""
    ordered = np.sort(wrong)
    return float(np.mean([ordered.searchsorted(right, side) for side in ("left", "right")]) / len(wrong))


def typed(qa: Reader, examples: Sequence[Example]) -> Iterator[Row]:
    plain: list[Row] = []
    for name, (ask, show) in TYPINGS.items():
        found = qa([ask(x.question) for x in examples], [show(x.context) for x in examples])
        plain = plain or found
        f1, before = (scores_of(examples, [x["answer"].replace("-\n", "-") for x in y])["F1"] for y in (found, plain))
        yield {"text": name, "F1": f1, "F1_lost": before - f1}
    if wrong := nearest_wrong(examples):
        others = qa([examples[index].question for index in wrong], list(wrong.values()))
        area = area_under_roc([plain[index]["score"] for index in wrong], [x["score"] for x in others])
        yield {"text": "the right paragraph against the nearest wrong one", "area_under_ROC": area}


def answered(qa: Reader, examples: Sequence[Example]) -> Iterator[Row]:
    """How often the model answers when it may decline. The unrelated paragraph is the one half the file away."""
    questions, own = [x.question for x in examples], [x.context for x in examples]
    half = len(own) // 2
    for name, contexts in (("the right paragraph", own), ("an unrelated paragraph", own[half:] + own[:half])):
        found = qa(questions, contexts, handle_impossible_answer=True)
        yield {"text": name, "percent_answered": 100 * float(np.mean([bool(x["answer"]) for x in found]))}


def rows(dev: Path, model: str | None = None) -> Iterator[Row]:
    qa, examples = Reader.from_pretrained(model), [example for example in load_examples(dev) if example.answers]
    yield from typed(qa, examples)
    if qa._scorer.config.weighs_absence:
        yield from answered(qa, examples)
