"""Questions over a folder of documents: accuracy on SQuAD dev's articles and on manuals, and speed."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

from bench import harness, indexing, manuals, pipeline, weighing
from bench.articles import Article, articles_in, write_folder
from bench.results import PROFILES, SCRATCH, Row
from bench.robustness import f1_of
from reader import Documents, Reader
from reader.data.download import fetch_defaults
from reader.errors import InputError, run_command
from reader.inference import asking, scoring

_TIMED = 300  # questions


def accuracy(qa: Reader, dev: Sequence[Article], others: Sequence[Article], scratch: Path) -> Iterator[Row]:
    documents = Documents(write_folder(scratch / "dev", dev), scratch / "dev.index")
    files, examples = zip(*((article.file, x) for article in dev for x in article.questions()), strict=True)
    questions = [x.question for x in examples]
    best, first, weights = [], [], qa._weights(thorough=False)
    for found in asking.candidates(qa._engine, questions, documents, asking.PASSAGES):
        best.append((scoring.scored(found, weights, 1) or [{"answer": "", "file": "", "score": 0}])[0])
        first.append(found[0].result["answer"] if found else "")
    given = [found["answer"] for found in qa(questions, [x.context for x in examples])]
    answered = [index for index, found in enumerate(best) if found["score"] >= weights.threshold]
    foreign = qa.ask([x.question for article in others for x in article.questions()], documents)
    values = {
        "passages": len(documents),
        "questions": len(examples),
        "F1 with the right paragraph given": f1_of(examples, given),
        "F1 over the collection": f1_of(examples, [found["answer"] for found in best]),
        "F1 from the search's first passage": f1_of(examples, first),
        "% with the right file": 100
        * statistics.mean(Path(x["file"]).name == y for x, y in zip(best, files, strict=True)),
        "% answered at the default threshold": 100 * len(answered) / len(best),
        "F1 of those": f1_of([examples[i] for i in answered], [best[i]["answer"] for i in answered]),
        "questions about other articles": len(foreign),
        "% of those declined": 100 * statistics.mean(not found for found in foreign),
    }
    yield from ({"measure": name, "value": value} for name, value in values.items())


def speed(qa: Reader, dev: Sequence[Article], train: Sequence[Article], scratch: Path) -> Iterator[Row]:
    """One copy of all the articles, and ten. The two collections and the lone paragraph take turns at each question."""
    rows, opened = [], []
    for copies in (1, 10):
        folder, index = scratch / f"{copies}-copies", scratch / f"{copies}.index"
        for copy in range(copies):
            write_folder(folder / str(copy), [*dev, *train])
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            rows.append(fresh.submit(indexing.measure, folder, index).result())
        opened.append(Documents(folder, index))
    examples = [x for article in dev for x in article.questions()]
    times: list[list[float]] = [[], [], []]
    for one in examples[:: max(1, len(examples) // _TIMED)]:
        for taken, documents in zip(times, [None, *opened], strict=True):
            began = time.perf_counter()
            qa(one.question, one.context) if documents is None else qa.ask(one.question, documents)
            taken.append(1000 * (time.perf_counter() - began))
    paragraph, *asked = map(statistics.median, times)
    for row, ms in zip(rows, asked, strict=True):
        yield row | {"question_ms": ms, "paragraph_ms": paragraph, "times_paragraph": ms / paragraph}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.collection", description=__doc__)
    add = parser.add_argument
    add("--model", metavar="M", help="a folder or a repository (default: the bundled one)")
    add("--train", type=Path, metavar="FILE", help="SQuAD v1.1's training set (default: download it)")
    add("--dev", type=Path, metavar="FILE", help="its dev set")
    add("--hold-out", type=int, default=40, metavar="N", help="the model has not seen one training article in N (40)")
    add("--questions", type=Path, metavar="FILE", help="questions about manuals, as bench/manuals.py describes them")
    add("--manuals", type=Path, metavar="DIR", help="holds a folder for each manual")
    add("--thorough", action="store_true", help="ask those questions, or tune, thoroughly")
    add("--only", choices=("accuracy", "speed", "manuals", "pipeline"), help="the last two run only if named")
    add("--tune", nargs="?", const="score", choices=("score", "search"), help="instead, fit its weights")
    harness.add_output(parser, SCRATCH / "reader", PROFILES / "reader")
    args = parser.parse_args(arguments)
    if args.hold_out < 2:
        raise InputError(f"--hold-out must be at least 2, got {args.hold_out}")
    on_manuals = args.only in ("manuals", "pipeline")
    if bool(args.questions) != bool(args.manuals) or (on_manuals and not args.questions):
        raise InputError("questions about manuals need both --questions and --manuals")
    asked = manuals.questions_in(args.questions) if args.questions else []
    if on_manuals:
        with tempfile.TemporaryDirectory() as scratch:
            qa, opened = Reader.from_pretrained(args.model), manuals.opened(asked, args.manuals, Path(scratch))
            if args.only == "pipeline":
                return harness.record("pipeline", pipeline.rows(qa, asked, opened), args.out)
            rows = manuals.rows(qa, asked, opened, args.thorough)
            return harness.record("manuals" + "-thorough" * args.thorough, rows, args.out)
    files = fetch_defaults(squad=not (args.train and (args.dev or args.tune)), glove=False)
    qa, train = Reader.from_pretrained(args.model), articles_in(args.train or files["train"])
    unseen, status = train[:: args.hold_out], 0
    with tempfile.TemporaryDirectory() as scratch:
        if args.tune:
            seen = list(chain(*(train[start :: args.hold_out] for start in range(1, args.hold_out))))
            cases = [
                *weighing.manual_cases(asked, manuals.opened(asked, args.manuals, Path(scratch))),
                *weighing.squad_cases(unseen, seen, Path(scratch)),
            ]
            if args.tune == "search":
                return harness.record("weights-search", weighing.search_rows(cases), args.out)
            rows = weighing.rows(qa, list(weighing.trials(qa, cases, args.thorough)), args.thorough, args.out)
            return harness.record("weights" + "-thorough" * args.thorough, rows, args.out)
        dev = articles_in(args.dev or files["dev"])
        if args.only != "speed":
            status |= harness.record("collection", accuracy(qa, dev, unseen, Path(scratch)), args.out)
        if args.only != "accuracy":
            status |= harness.record("collection-speed", speed(qa, dev, train, Path(scratch)), args.out)
    return status


if __name__ == "__main__":
    run_command(main)
