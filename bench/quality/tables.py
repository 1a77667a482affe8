"""The F1 of `fused-reader extract` after learning from some rows of a labelled folder, and the whole command's time.

--sheet is a corrected table, as for --examples. With none, it makes synthetic invoices. The last rows are scored, and
the examples are taken from the first. A value is right if it is a label as the document writes it, whatever its
capitals and punctuation, and no longer or shorter. A label that cannot be found in its document counts as missed.
"""

import csv
import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bench.harness.checkouts import python
from bench.harness.results import HERE, Row
from bench.invoices import write_invoices
from reader.errors import InputError

if TYPE_CHECKING:  # these need the libraries for documents, which training's benchmarks do without
    from reader.extraction.examples import Example, Examples
    from reader.extraction.finding import Found

_ALL = "all"
_SEED = 2  # of the invoices. Settings were chosen on those of 0, and the sample has those of 1


def rows(
    sheet: Path | None = None, sizes: Sequence[int] = (0, 5, 25, 180), last: int = 74, model: str | None = None
) -> Iterator[Row]:
    from reader.extraction.examples import read_examples

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        labelled = read_examples(sheet or write_invoices(scratch / "invoices", max(sizes) + last, _SEED))
        if len(labelled.rows) < max(sizes) + last:
            raise InputError(f"{sheet} has {len(labelled.rows)} readable rows, too few for --sizes and --last")
        scored, out = labelled._replace(rows=labelled.rows[-last:]), scratch / "table.jsonl"
        command = ["-m", "reader", "extract", *(row.path.absolute() for row in scored.rows), "--out", out]
        command += ["--overwrite", *(["--model", model] if model else [])]
        for size in sizes:
            asked = [f"--question={question}" for question in labelled.questions]
            if size:
                _write_sheet(scratch / "examples.csv", labelled.questions, labelled.rows[:size])
                asked = [f"--examples={scratch / 'examples.csv'}"]
            began = time.perf_counter()
            python(HERE, *command, *asked)
            seconds = time.perf_counter() - began
            table = [json.loads(line) for line in out.read_text("utf-8").splitlines()]
            data = sheet.stem if sheet else "synthetic invoices"
            for question, f1 in f1_by_question(scored, table).items():
                row: Row = {"data": data, "examples": size, "question": question, "F1": f1}
                yield row | {"seconds": seconds} if question == _ALL else row


def _write_sheet(path: Path, questions: list[str], examples: Sequence["Example"]) -> None:
    """A workbook's date or number is written in full, and not as its cell shows it."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", *questions])
        for example in examples:
            cells = ("; ".join([*one.others, one.text][0] for one in example.cells[x]) for x in questions)
            writer.writerow([example.path.absolute(), *cells])


def f1_by_question(scored: "Examples", table: Sequence[Row]) -> dict[str, float | None]:
    """From 0 to 100, over the values of each question and of all. `table` has the command's row for each file."""
    from reader.extraction.finding import find_values

    by_file = {Path(row["file"]).resolve(): row["fields"] for row in table}
    right, total = Counter[str](), Counter[str]()
    for example, (_, document, cells) in zip(scored.rows, find_values(scored, lambda word: False), strict=True):
        for question, labels in zip(scored.questions, cells, strict=True):
            answers = [value["answer"] for value in by_file[example.path.resolve()][question]]
            for name in question, _ALL:
                right[name] += sum(_is_given(label, document.text, answers) for label in labels)
                total[name] += len(labels) + len(answers)
    return {name: 200 * right[name] / total[name] if total[name] else None for name in (*scored.questions, _ALL)}


def _is_given(label: "Found", text: str, answers: list[str]) -> bool:
    from reader.extraction.spelling import value_key

    return not {value_key(text[start:end]) for start, end in label.spans}.isdisjoint(map(value_key, answers))
