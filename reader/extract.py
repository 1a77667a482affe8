"""Fill in a table from documents: a row for each file, and a column for each question.

Correct some of its rows and pass them as --examples, and it first learns from them.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from reader.api import Reader
from reader.console import show
from reader.errors import InputError, printable, run_command
from reader.extraction.columns import CHECKED, checked_questions, single_spaced
from reader.extraction.outputs import Outputs
from reader.extraction.rows import Columns, fill_rows
from reader.extraction.sources import Sources, find_sources
from reader.extraction.tables import Table, as_text
from reader.extraction.work import Work, digest, open_work
from reader.extras import require_torch
from reader.formats.storage import check_writable, erase_folder
from reader.model.folder import CONFIG, check_can_save

if TYPE_CHECKING:
    from reader.extraction.examples import Examples

_STDOUT, _STDERR = 1, 2
_MOST_NAMED = 10  # files that could not be read. The table names them all


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m reader.extract", description=__doc__)
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a document, or a folder of them")
    add("-q", "--question", action="append", default=[], metavar="TEXT", help="a column's question; may be repeated")
    add("--examples", type=_path, metavar="FILE", help="a corrected table to learn from, as CSV or a workbook")
    add("--save-model", type=_path, metavar="DIR", help="keep what was learned, with its questions")
    add("--model", metavar="M", help="a model folder or a Hugging Face repository (default: the bundled model)")
    add(
        "--out",
        action="append",
        default=[],
        type=_path,
        metavar="FILE",
        help="a .csv, .jsonl or .html file to write; may be repeated (default: print the table)",
    )
    add("--overwrite", action="store_true", help="replace a table or a saved model that exists, but never the examples")
    add("--exclude", action="append", metavar="GLOB", help="leave out files and folders that match; may be repeated")
    add("--follow-links", action="store_true", help="also read what symbolic links lead to outside the folders")
    add("--device", help="cpu, cuda or cuda:N (default: cpu for fast; for other presets, a GPU if there is one)")
    add("--backend", default="auto", help="what runs the hot paths: auto, triton, numba or eager")
    return parser


def _path(name: str) -> Path:
    return Path(name).expanduser()


def main(arguments: list[str] | None = None) -> int:
    args = _parser().parse_intermixed_args(arguments)
    outputs = Outputs(args.out, args.overwrite)
    _check_arguments(args, outputs)
    sources = find_sources(args.paths, args.exclude, args.follow_links, _own_files(args))
    if args.out:
        _write_table(args, outputs, sources)
    else:
        _print_table(args, outputs, sources)
    return 0


def _write_table(args: argparse.Namespace, outputs: Outputs, sources: Sources) -> None:
    with open_work(args.out[0]) as work:
        try:
            table = _fill_table(args, outputs, sources, work)
            summary = _summary(table, args.out)
            outputs.write(table)
        except KeyboardInterrupt:
            if work.holds_results():
                _say("Stopped, with no table written. The same command goes on from here.")
            raise
    for line in summary:
        _say(line)


def _print_table(args: argparse.Namespace, outputs: Outputs, sources: Sources) -> None:
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    with open_work(None) as work:
        for line in as_text(_fill_table(args, outputs, sources, work), room):
            show(line)


def _check_arguments(args: argparse.Namespace, outputs: Outputs) -> None:
    if args.question:
        checked_questions(args.question)
    elif not (args.examples or args.model):
        raise InputError("nothing to ask: pass --question, --examples, or a --model that has learned its questions")
    if args.save_model and not args.examples:
        raise InputError("--save-model keeps what is learned, so it needs --examples")
    if args.examples:
        require_torch("learning from examples")
        outputs.check_spare([args.examples], "the sheet of examples")
    outputs.check_spare(map(_path, args.paths), "a document to read")
    outputs.check()


def _own_files(args: argparse.Namespace) -> list[os.stat_result]:
    """The examples and the files that this command writes, a shell's `>` included. They get no row."""
    found = []
    for file in filter(None, [args.examples, *args.out, _STDOUT, _STDERR]):
        with suppress(OSError):  # a stream is closed, or the table is not yet written
            found.append(os.stat(file))
    return found


def _fill_table(args: argparse.Namespace, outputs: Outputs, sources: Sources, work: Work) -> Table:
    if args.save_model:
        _check_model_folder(args, work)
    qa = Reader.from_pretrained(args.model, device=args.device, backend=args.backend)
    if args.examples:
        return _fill_from_examples(qa, args, outputs, sources, work)
    if not (args.question or qa._fields):
        raise InputError(f"{args.model} has learned no questions: pass --question or --examples")
    return _fill_rows([qa._columns(args.question or None)], sources, work)


def _fill_from_examples(qa: Reader, args: argparse.Namespace, outputs: Outputs, sources: Sources, work: Work) -> Table:
    """A question that the examples lack goes to the first model, as learning makes a model worse at other questions."""
    from reader.extraction.corrections import Corrections  # the libraries for workbooks and dates are slow to import
    from reader.extraction.examples import read_examples

    examples = read_examples(args.examples)
    outputs.check_spare((example.path for example in examples.rows), "the document of an example")
    columns = [_learned(qa, examples, args, work)._columns(None)]
    if others := [question for question in args.question if single_spaced(question) not in examples.questions]:
        columns.append(qa._columns(others))
    table, corrections = _fill_rows(columns, sources, work), Corrections(examples, qa._scorer.vocabulary.knows)
    return Table(table.questions, lambda: map(corrections.applied, table.rows()), examples.unmarked is not None)


def _check_model_folder(args: argparse.Namespace, work: Work) -> None:
    """A model that an earlier part of this run saved may be replaced."""
    folder = args.save_model
    may_replace = args.overwrite or work.note("saved to") == str(folder.resolve())
    if not may_replace and (folder / CONFIG).exists():
        raise InputError(f"{folder} already holds a model: name another folder, or pass --overwrite")
    check_can_save(folder, may_replace)
    check_writable(folder / CONFIG if folder.is_dir() else folder)


def _learned(qa: Reader, examples: "Examples", args: argparse.Namespace, work: Work) -> Reader:
    """Learn, or open what a run that was stopped had learned from the same examples."""
    if examples.unmarked is None:
        _say(f"Learning from all {len(examples.rows):,} rows. To use only some, mark them under '{CHECKED}'.")
    else:
        _say(f"Learning from the {len(examples.rows):,} marked rows, and not from the other {examples.unmarked:,}.")
    lesson = digest(qa._scorer, qa._fields, *((row.passages, row.cells) for row in examples.rows))
    tuned = _kept_model(args, work) if work.note("lesson") == lesson else None
    if tuned is None:
        tuned, report = qa._learn(examples)
        work.set_note("report", report)
        _keep_model(tuned, lesson, work)
    for line in str(work.note("report")).splitlines():
        _say(line)
    if args.save_model:
        tuned.save_pretrained(args.save_model, overwrite=True)
        work.set_note("saved to", str(args.save_model.resolve()))
    return tuned


def _kept_model(args: argparse.Namespace, work: Work) -> Reader | None:
    try:
        tuned = Reader.from_pretrained(work.model_folder, device=args.device, backend=args.backend)
    except InputError:  # it is damaged
        return None
    _say("The run that was stopped had learned them already.")
    return tuned


def _keep_model(tuned: Reader, lesson: str, work: Work) -> None:
    if work.model_folder is None:
        return
    work.set_note("lesson", None)
    erase_folder(work.model_folder)
    work.model_folder.mkdir(0o700)
    tuned.save_pretrained(work.model_folder)
    for file in work.model_folder.iterdir():
        file.chmod(0o600)
    work.set_note("lesson", lesson)


def _fill_rows(columns: Sequence[Columns], sources: Sources, work: Work) -> Table:
    """Make the rows that the work lacks. The table then reads them all from there."""
    work.begin_rows(" ".join(digest(scorer, fields, sources.folders) for scorer, fields in columns))
    waiting = sources._replace(files=[source for source in sources.files if not work.is_done(source)])
    total, done = len(sources.files), len(sources.files) - len(waiting.files)
    if done:
        _say(f"Going on from the run that was stopped, with {done:,} of {total:,} files done.")
    progress = tqdm(desc="extracting", total=total, initial=done, unit="file", disable=None, leave=False)
    with progress, closing(fill_rows(columns, waiting)) as batches:
        for batch in batches:
            work.keep(batch)
            progress.update(len(batch))
    return Table([field.question for some in columns for field in some.fields], lambda: map(work.row, sources.files))


def _summary(table: Table, paths: Sequence[Path]) -> list[str]:
    """What to say once the table is written. The files that were not wholly read come first."""
    lines, count, unread = [], 0, 0
    for row in table.rows():
        count += 1
        if "problem" in row:
            unread += 1
            if unread <= _MOST_NAMED:
                lines.append(f"warning: not read: {row['file']}: {row['problem']}")
    if unread > _MOST_NAMED:
        lines.append(f"warning: {unread - _MOST_NAMED:,} more files were not wholly read; their rows say why")
    return [*lines, f"Wrote {count:,} {'row' if count == 1 else 'rows'} to {' and '.join(map(str, paths))}."]


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


if __name__ == "__main__":
    run_command(main)
