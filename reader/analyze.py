"""Describe a file of questions: lengths, malformed examples, vector coverage, and where predictions fail."""

import argparse
import io
import sys
from pathlib import Path

from reader.errors import InputError, printable, run_command
from reader.extras import missing
from reader.formats.load import load_examples
from reader.formats.predictions import describe_gaps, load_predictions
from reader.formats.storage import write_file
from reader.formats.vectors import load_vectors
from reader.metric import score_each
from reader.reports import analysis, plots
from reader.reports.misses import render_misses
from reader.reports.outputs import OVERWRITE_HELP, check_outputs, is_foreign, is_page, is_picture

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")
_USUAL_PICTURE = Path("lengths.png")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m reader.analyze", description=__doc__)
    parser.add_argument("data", metavar="DATA", help="questions: JSON, JSON Lines, a sheet or Parquet")
    parser.add_argument("--vectors", metavar="FILE", help="word vectors, to report how many words have one")
    parser.add_argument("--predictions", metavar="FILE", help="{id: answer}, to report scores by group and misses")
    parser.add_argument("--out", metavar="PICTURE", type=Path, help=f"length histograms (default: {_USUAL_PICTURE})")
    parser.add_argument("--html", metavar="PAGE", type=Path, help="with --predictions, write a page of the misses")
    parser.add_argument("--overwrite", action="store_true", help=OVERWRITE_HELP)
    options = parser.parse_args(arguments)
    if options.html and not options.predictions:
        raise InputError("--html needs --predictions")
    if options.out and options.out.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"--out must end in one of {', '.join(_PICTURE_SUFFIXES)}; got {options.out}")
    is_taken = not options.overwrite and is_foreign(_USUAL_PICTURE, is_picture)
    out = options.out or (None if is_taken else _USUAL_PICTURE)
    inputs = options.data, options.vectors, options.predictions
    check_outputs([(out, is_picture), (options.html, is_page)], inputs, options.overwrite)

    examples = load_examples(options.data)
    found = analysis.survey(examples)
    sections = [
        "\n".join([analysis.describe_labels(examples), *examples.describe()]),
        analysis.length_table(found),
        analysis.malformed_table(found),
    ]
    if options.vectors:
        sections.append(analysis.coverage_table(found, load_vectors(options.vectors)[0]))
    if options.predictions:
        predictions = load_predictions(options.predictions)
        scores = score_each(examples, predictions)
        sections += ["\n".join(describe_gaps(examples, predictions)), *analysis.error_tables(scores)]
        if options.html:
            write_file(options.html, render_misses(scores).encode())
        sections.append(printable(f"Page of the misses: {options.html or 'pass --html PAGE to write one'}"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the report quotes words that a code page may lack
    print(*filter(None, sections), sep="\n\n", end="\n\n")

    if out is None:
        print(
            f"No histograms: this command did not write {_USUAL_PICTURE}. Pass --out or --overwrite.", file=sys.stderr
        )
        return
    if message := missing("plot"):
        print(f"No histograms: {message}", file=sys.stderr)
    else:
        write_file(out, plots.draw_histograms(found.lengths, out.suffix[1:].lower()))
        print(printable(f"Length histograms: {out}"))


if __name__ == "__main__":
    run_command(main)
