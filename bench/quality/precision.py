"""What int8 costs in accuracy: each precision's F1, and the share of its answers that are the same as in fp32.

With --hold-out, --dev names the training set, on whose unseen articles the margin of a near-tie is chosen.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.harness.articles import articles_in, questions_of, scores_of
from bench.harness.results import Row, record
from reader import Reader, load_examples
from reader.formats.examples import Example
from reader.inference.native.fast import NEAR_TIE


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
        row = {"precision": kind, "questions": len(examples)} | scores_of(examples, [x["answer"] for x in results])
        row |= {"changed": len(changed), "percent_shared": 100 * (1 - len(changed) / len(examples))}
        row["largest_change_of_score"] = max(abs(a["score"] - b["score"]) for a, b in pairs)
        if kind == "int8":
            row["widest_gap_that_changed"] = max((gaps[index] for index in changed), default=0.0)
        if kind == "auto":
            row |= {"near_tie": NEAR_TIE, "percent_near_ties": 100 * sum(gap < NEAR_TIE for gap in gaps) / len(gaps)}
        yield row


def save(out: Path, dev: Path, model: str | None = None, hold_out: int | None = None) -> int:
    examples = questions_of(articles_in(dev)[::hold_out]) if hold_out else load_examples(dev)
    return record("precision-held-out" if hold_out else "precision", rows(model, examples), out)
