"""How a model's F1 holds up on text as people type it, and how well its scores tell a wrong passage from the right."""

import argparse
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from bench import harness
from bench.results import PROFILES, SCRATCH, Row
from reader import Reader, load_examples
from reader.data.corpus import training_corpus
from reader.data.negatives import mined
from reader.errors import run_command
from reader.formats.examples import Example
from reader.metric import score_example


def _curly(text: str) -> str:
    return text.replace(' "', " “").replace('"', "”").replace("'", "’")


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 60, break_long_words=False)


# What each does to the question and to the context.
TYPINGS: dict[str, tuple[Callable[[str], str], Callable[[str], str]]] = {
    "as written": (str, str),
    "question in capitals": (str.upper, str),
    "question in lower case": (str.lower, str),
    "no question mark": (lambda text: text.rstrip("? ") or text, str),
    "curly quotes in the question": (_curly, str),
    "context in capitals": (str, str.upper),
    "context hard-wrapped": (str, _wrapped),
}


def f1_of(examples: Sequence[Example], answers: Sequence[str]) -> float:
    return 100 * float(np.mean([score_example(*pair)[1] for pair in zip(examples, answers, strict=True)]))


def nearest_wrong(examples: Sequence[Example]) -> dict[int, str]:
    """For each question, by its position, the other context that BM25 ranks first among those without its answer."""
    corpus, _ = training_corpus(examples, 1_000_000, 0)
    owners = dict(corpus.rows[["context", "example"]].tolist())
    return {
        example: examples[owners[context]].context
        for example, context in mined(corpus)[["example", "context"]].tolist()
    }


def area_under_roc(right: Sequence[float], wrong: Sequence[float]) -> float:
    """The chance that a right passage outscores a wrong one, each of any question. A tie counts half."""
    ordered = np.sort(wrong)
    return float(np.mean([ordered.searchsorted(right, side) for side in ("left", "right")]) / len(wrong))


def rows(qa: Reader, examples: Sequence[Example], typings: Sequence[str] = tuple(TYPINGS)) -> Iterator[Row]:
    plain: list[Row] = []
    for name in typings:
        ask, show = TYPINGS[name]
        found = qa([ask(x.question) for x in examples], [show(x.context) for x in examples])
        plain = plain or found
        f1, before = (f1_of(examples, [x["answer"].replace("-\n", "-") for x in xs]) for xs in (found, plain))
        yield {"text": name, "F1": f1, "F1_lost": before - f1}
    if wrong := nearest_wrong(examples):
        others = qa([examples[index].question for index in wrong], list(wrong.values()))
        area = area_under_roc([plain[index]["score"] for index in wrong], [x["score"] for x in others])
        yield {"text": "the right paragraph against the nearest wrong one", "area_under_ROC": area}


def answered(qa: Reader, examples: Sequence[Example]) -> Iterator[Row]:
    """How often it answers when it may decline. An unrelated paragraph is the one half the file away."""
    questions, own = [x.question for x in examples], [x.context for x in examples]
    half = len(own) // 2
    for name, contexts in (("the right paragraph", own), ("an unrelated paragraph", own[half:] + own[:half])):
        found = qa(questions, contexts, handle_impossible_answer=True)
        yield {"text": name, "percent_answered": 100 * float(np.mean([bool(x["answer"]) for x in found]))}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.robustness", description=__doc__)
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a folder or a repository (default: the bundled one)")
    parser.add_argument("--dev", type=Path, required=True, metavar="FILE", help="labelled questions")
    harness.add_output(parser, SCRATCH / "reader", PROFILES / "reader")
    args = parser.parse_args(arguments)
    examples = [example for example in load_examples(args.dev) if example.answers]
    qa = Reader.from_pretrained(args.model)
    declining = answered(qa, examples) if qa._engine.network.config.weighs_absence else ()
    return harness.record("robustness", chain(rows(qa, examples), declining), args.out)


if __name__ == "__main__":
    run_command(main)
