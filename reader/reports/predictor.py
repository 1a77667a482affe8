"""The four ways in which `reader.predict` takes questions and gives answers."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from reader.console import show, typed_questions
from reader.errors import InputError, one_line
from reader.formats import limits
from reader.formats.examples import Examples, excerpt
from reader.formats.files import parse_json
from reader.formats.records import by_role, id_text
from reader.formats.storage import write_file
from reader.inference.attention import heat_map
from reader.inference.chunks import Cutting
from reader.inference.decoding import Decoding, Result, answer
from reader.inference.scorer import Scorer
from reader.reports.outputs import as_json
from reader.reports.page import render_page

_READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Predictor:
    scorer: Scorer
    decoding: Decoding
    cutting: Cutting
    lists: bool  # whether a result is the list of best answers, or only the first

    def question(self, question: str, context: str, out: Path | None, page: Path | None) -> None:
        (found,) = self._answer([(question, context)])
        _emit(found if self.lists else found[0], out)
        if page:
            heat = heat_map(self.scorer, question, context, found[0]["start"])
            write_file(page, render_page(question, context, found, heat).encode())

    def file(self, examples: Examples, out: Path | None, nbest_out: Path | None) -> None:
        from tqdm import tqdm  # imported late, so that a single question does not wait for it

        for line in examples.describe():
            print(line, file=sys.stderr)
        answers = self._answer([(example.question, example.context) for example in examples])
        shown = tqdm(answers, total=len(examples), unit="question", disable=None, leave=False)
        best = {example.id: found for example, found in zip(examples, shown, strict=True)}
        _emit({name: found[0]["answer"] for name, found in best.items()}, out)
        if nbest_out:
            _emit(best, nbest_out)

    def prompt(self, read: Callable[[], str]) -> None:
        """Answer questions typed at a prompt. `read` returns the context, and is called again for each question."""
        for question in typed_questions("Ask about the text."):
            try:
                context = read()
            except InputError as error:
                print(f"error: {one_line(error)}", file=sys.stderr)
                continue
            for found in next(self._answer([(question, context)])):
                text = excerpt(" ".join(found["answer"].split()), 2000) or "(no answer)"
                show(f"{text}  [score {found['score']:.2f}, characters {found['start']} to {found['end']}]")

    def stream(self, source: BinaryIO, context: str | None) -> int:
        """Write one line for each JSON record read, in order: its answer or its error.

        Returns 1 if any record was bad.
        """
        failed = False
        for lines in _arrived_lines(source):
            records = [_record(number, line, context) for number, line in lines]
            answers = self._answer([pair for _, pair in records if pair])
            for head, pair in records:
                if pair:
                    found = next(answers)
                    head |= {"answers": found} if self.lists else found[0]
                else:
                    failed = True
                    print(f"error: {one_line(head['error'])}", file=sys.stderr)
                _emit(head, None)
        return int(failed)

    def _answer(self, pairs: list[tuple[str, str]]) -> Iterator[list[Result]]:
        return answer(self.scorer, pairs, self.decoding, self.cutting)


def _arrived_lines(source: BinaryIO) -> Iterator[list[tuple[int, bytes]]]:
    """The numbered lines that each read completes. So a file is answered in batches, and a live pipe at once."""
    number, unfinished, ended = 1, bytearray(), False
    while not ended:
        block = source.read1(_READ_BYTES)  # type: ignore[attr-defined]
        ended = not block
        first, *lines = (block or b"\n").split(b"\n")
        unfinished += first[: limits.LINE_BYTES + 1 - len(unfinished)]  # enough to know that it is too long
        if lines:
            lines, unfinished = [bytes(unfinished), *lines[:-1]], bytearray(lines[-1])
            yield [(index, line) for index, line in enumerate(lines, number) if line.strip()]
            number += len(lines)


def _record(number: int, line: bytes, context: str | None) -> tuple[dict[str, Any], tuple[str, str] | None]:
    """Parse a line into the first fields of its output, and its question and context, or None if it is invalid."""
    head: dict[str, Any] = {}
    try:
        if len(line) > limits.LINE_BYTES:
            raise InputError(f"longer than the limit of {limits.LINE_BYTES:,} bytes")
        fields = parse_json(line.decode(), number)
        if not isinstance(fields, dict):
            raise InputError(f"expected an object with question and context, got {type(fields).__name__}")
        row = by_role(fields)
        if row.get("id") is not None:
            head["id"] = row["id"] if isinstance(row["id"], (str, int)) else id_text(row["id"])
        pair: tuple[Any, Any] = row.get("question"), row.get("context", context)
        limits.check_question(pair[0])
        limits.check_context(pair[1])
    except (InputError, UnicodeDecodeError) as error:
        cause = "not UTF-8 text" if isinstance(error, UnicodeDecodeError) else error
        return head | {"error": f"line {number}: {cause}"}, None
    return head, pair


def _emit(value: object, path: Path | None) -> None:
    """Write JSON to `path`, or else to stdout. It is ASCII, which every console and default encoding can read."""
    if path:
        write_file(path, as_json(value))
    else:
        show(json.dumps(value))
