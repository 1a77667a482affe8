"""What reading in integers costs: each precision's F1, and the share of its answers that are those of fp32.

With --hold-out it asks training articles that the model has not seen, on which the margin of a near-tie is chosen.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import harness
from bench.articles import articles_in
from bench.results import PROFILES, SCRATCH, Row
from reader import Reader, load_examples
from reader.errors import run_command
from reader.formats.examples import Example
from reader.inference.decoding import NEAR_TIE
from reader.metric import score


def rows(model: str | None, examples: Sequence[Example]) -> Iterator[Row]:
    asked = [example.question for example in examples], [example.context for example in examples]
    readers = {kind: Reader.from_pretrained(model, device="cpu", precision=kind) for kind in ("fp32", "int8", "auto")}
    found = {kind: reader(*asked) for kind, reader in readers.items()}
    gaps = [
        math.log(two[0]["score"] / two[1]["score"]) if len(two) == 2 and two[1]["score"] else math.inf
        for two in readers["int8"](*asked, top_k=2)
    ]
    for kind, results in found.items():
        pairs = list(zip(results, found["fp32"], strict=True))
        changed = [index for index, (a, b) in enumerate(pairs) if (a["start"], a["end"]) != (b["start"], b["end"])]
        answers = {example.id: result["answer"] for example, result in zip(examples, results, strict=True)}
        row = {"precision": kind, "questions": len(examples), "F1": score(examples, answers)["f1"]}
        row |= {"changed": len(changed), "percent_shared": 100 * (1 - len(changed) / len(examples))}
        row["largest_change_of_score"] = max(abs(a["score"] - b["score"]) for a, b in pairs)
        if kind == "int8":
            row["widest_gap_that_changed"] = max((gaps[index] for index in changed), default=0.0)
        if kind == "auto":
            row |= {"near_tie": NEAR_TIE, "percent_near_ties": 100 * sum(gap < NEAR_TIE for gap in gaps) / len(gaps)}
        yield row


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, metavar="FILE")
    parser.add_argument("--model", help="default: the bundled model")
    parser.add_argument("--hold-out", type=int, metavar="N", help="ask only one article in N; 40 for the bundled model")
    harness.add_output(parser, SCRATCH / "reader", PROFILES / "reader")
    args = parser.parse_args(arguments)
    if args.hold_out is None:
        return harness.record("precision", rows(args.model, load_examples(args.questions)), args.out)
    if args.hold_out < 1:
        parser.error("--hold-out must be at least 1")
    unseen = [x for article in articles_in(args.questions)[:: args.hold_out] for x in article.questions()]
    return harness.record("precision-held-out", rows(args.model, unseen), args.out)


if __name__ == "__main__":
    run_command(main)
