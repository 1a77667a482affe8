"""Answer questions over text, HTML, PDF, office and other files, and say where each answer stands."""

import argparse
import json
import os
import shutil
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from reader.console import show, typed_questions
from reader.documents.collection import Documents
from reader.documents.walk import check_apart
from reader.errors import InputError, run_command
from reader.formats import limits
from reader.formats.storage import write_file
from reader.model.calibration import own_calibration
from reader.reports.citations import as_page, as_text
from reader.reports.outputs import OVERWRITE_HELP, check_outputs, is_page, model_files

_STDIN, _STDOUT, _STDERR = range(3)
_FITTED_ON_WORDS = (
    "This model's score was fitted on the search by words, so it is asked by words only. "
    "--check FILE --fit lets it use meaning too."
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m reader.ask", description=__doc__)
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a document, or a folder of them")
    add("-q", "--question", metavar="TEXT", help="without it, questions come from a prompt, or one a line from a pipe")
    add("--check", type=Path, metavar="FILE", help="say how often it is right on a sheet of questions and answers")
    add("--fit", action="store_true", help="with --check and --model, also refit that model's score on the questions")
    add("--words-only", action="store_true", help="do not search by meaning, which spares embedding the passages")
    add("--thorough", action="store_true", help="rank with transformers, and read with one unless --model is given")
    add("--exclude", action="append", metavar="GLOB", help="leave out files and folders that match; may be repeated")
    add("--model", metavar="M", help="a model folder or a Hugging Face repository (default: the bundled model)")
    add("--index", type=Path, metavar="DIR", help="a folder for the index (default: one in the cache)")
    add("--follow-links", action="store_true", help="also read what symbolic links lead to outside the folders")
    add("--top-k", type=int, default=3, metavar="N", help="the most passages to give (default: 3)")
    add("--threshold", type=float, metavar="P", help="the least score of an answer, from 0 to 1; 0 keeps all")
    add("--json", action="store_true", help="print each question's answers as a list, on one line")
    add("--html", type=Path, metavar="FILE", help="with --question, also write the answers as a page")
    add("--overwrite", action="store_true", help=OVERWRITE_HELP)
    add("--device", help="cpu, cuda or cuda:N (default: cpu for fast; for other presets, a GPU if there is one)")
    add("--backend", default="auto", help="what runs the hot paths: auto, triton, numba or eager")
    return parser


def _own(args: argparse.Namespace) -> list[os.stat_result]:
    """The files that this command takes its questions from or writes, a shell's `<` and `>` included."""
    files = [args.check, args.html, _STDOUT, _STDERR]
    if args.question is None and args.check is None:
        files.append(_STDIN)
    found = []
    for file in files:
        if file is not None:
            with suppress(OSError):  # a stream is closed, or the page is not yet written
                found.append(os.stat(file))
    return found


def _is_fitted_on_words(model: str | None, thorough: bool) -> bool:
    """Whether a model in a folder will be asked by words only, so that embedding the documents would be wasted."""
    calibration = own_calibration(Path(model)) if model else None
    return calibration is not None and calibration.mode(thorough, False).words_only


def main(arguments: list[str] | None = None) -> int:
    args = _parser().parse_intermixed_args(arguments)
    limits.check_asking(args.top_k, args.threshold)
    if args.question is not None:
        limits.check_question(args.question)
    if args.check and args.question is not None:
        raise InputError("--check takes its questions from the file, so leave out --question")
    if args.fit and not args.check:
        raise InputError("--fit needs questions with their answers, so add --check FILE")
    if args.html:
        if args.question is None:
            raise InputError("--html needs --question")
        check_apart(args.html, [Path(path).expanduser() for path in args.paths], "the page")
        if args.index and args.html.resolve().is_relative_to(args.index.expanduser().resolve()):
            raise InputError(f"the page {args.html} would be in the index: put it elsewhere")
        check_outputs([(args.html, is_page)], model_files(args.model), args.overwrite)
    if len(args.paths) > 1 and " " in args.paths[-1] and args.question is None and not Path(args.paths[-1]).exists():
        raise InputError(f"{args.paths[-1]}: no such file or folder. If it is the question, put --question before it")
    known = None
    if args.check:
        from reader.formats.known import known_answers

        known = known_answers(args.check)
    if args.fit:
        from reader import refitting

        calibration_file = refitting.calibration_file(args.model)
    words_only = args.words_only or (not args.fit and _is_fitted_on_words(args.model, args.thorough))
    documents = Documents(
        args.paths,
        args.index,
        args.exclude,
        follow_links=args.follow_links,
        leave_out=_own(args),
        words_only=words_only,
    )

    from reader import Reader  # bad input has been refused by now, without waiting for the model

    qa = Reader.from_pretrained(args.model, device=args.device, backend=args.backend)
    if qa._own_calibration().mode(args.thorough, False).words_only and not args.words_only and not args.fit:
        print(_FITTED_ON_WORDS, file=sys.stderr)
    threshold = qa._weights(documents, args.thorough).threshold if args.threshold is None else args.threshold
    closest = partial(qa.ask, documents=documents, top_k=args.top_k, threshold=0, thorough=args.thorough)
    if known:
        from reader.reports import checks

        checked = checks.checked(known, closest, threshold)
        if args.fit:
            checked["refitted"] = refitting.refit(
                qa, documents, known, calibration_file, args.thorough, args.top_k, args.threshold
            )
        show(json.dumps(checked) if args.json else checks.as_text(checked))
        return 0
    width = max(40, min(100, shutil.get_terminal_size().columns))
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for question in [args.question] if args.question else typed_questions(f"Ask about {len(documents):,} passages."):
        if not args.question:
            documents.update()
        found = closest(question)
        answers = [one for one in found if one["score"] >= threshold]
        others = found[len(answers) :] if found else documents.search(question, args.top_k)
        show(json.dumps(answers) if args.json else as_text(answers, width, colour, others))
        if args.html:
            write_file(args.html, as_page(question, answers, others).encode())
    return 0


if __name__ == "__main__":
    run_command(main)
