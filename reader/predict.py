"""Answer questions with the bundled model, or with another.

one question      [MODEL] --question TEXT (--context TEXT | --context-file FILE) [--html PAGE]
a file of them    [MODEL] --data FILE --out predictions.json
a stream          [MODEL] --jsonl < questions.jsonl > answers.jsonl
a prompt          [MODEL] --interactive --context-file FILE
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import reader
from reader.errors import InputError, out_of_memory_advice, run_command
from reader.formats import limits
from reader.formats.files import read_text
from reader.reports.outputs import OVERWRITE_HELP, check_outputs, is_answers, is_page, model_files


class _Once(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, value: object, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise InputError(f"{flag} is given twice, and a command reads one: join the files, or use --jsonl")
        setattr(namespace, self.dest, value)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m reader.predict", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="a folder or a Hugging Face repository (default: the bundled model)")
    add("--revision", metavar="NAME", help="the repository's branch, tag or commit")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("-q", "--question", metavar="TEXT", help="print this question's answer as JSON")
    mode("--data", type=Path, metavar="FILE", help="answer every question of a file, labelled or not")
    mode("--jsonl", action="store_true", help="answer JSON Lines from stdin; the default when stdin is a pipe")
    mode("--interactive", action="store_true", help="ask about one context at a prompt; the default with a context")
    context = parser.add_mutually_exclusive_group().add_argument
    context("--context", metavar="TEXT", help="the text to search")
    context("--context-file", type=Path, action=_Once, metavar="FILE", help="a plain text file to search")
    add("--out", type=Path, metavar="FILE", help="write {id: answer}, or one question's result, here and not to stdout")
    add("--nbest-out", type=Path, metavar="FILE", help="with --data, also write {id: [the --top-k best answers]}")
    add("--html", type=Path, metavar="PAGE", help="with --question, write a page with the answer and the heat map")
    add("--overwrite", action="store_true", help=OVERWRITE_HELP)
    add("--top-k", type=int, metavar="N", help="give a list of the N best answers (default for --nbest-out: 20)")
    add("--no-overlap", action="store_true", help="with --top-k, give answers that share no token")
    add("--max-answer-len", type=int, metavar="N", help="longest answer, in tokens (default: the model's, mostly 30)")
    add(
        "--handle-impossible-answer",
        action=argparse.BooleanOptionalAction,
        help="allow an empty answer (default: if the model was trained on unanswerable questions)",
    )
    add("--no-answer-threshold", type=float, metavar="P", help="from 0 to 1; higher abstains less (default: 0.5)")
    add("--batch-size", type=int, metavar="N", help="most windows read at once; lower it to save memory")
    add("--device", help="cpu, cuda or cuda:N (default: cpu for fast; for other presets, a GPU if there is one)")
    add("--backend", default="auto", help="what runs the hot paths: auto, triton, numba or eager")
    add(
        "--precision",
        default="auto",
        choices=limits.PRECISIONS,
        help="auto is faster than fp32, and about 1 answer in 1,000 differs (default: auto)",
    )
    return parser


def _choose_mode(args: argparse.Namespace) -> str:
    has_context = args.context is not None or args.context_file is not None
    named = {
        "question": args.question is not None,
        "data": args.data,
        "jsonl": args.jsonl,
        "interactive": args.interactive,
    }
    mode = next((name for name, given in named.items() if given), "interactive" if has_context else None)
    if mode is None and sys.stdin.isatty():
        raise InputError("nothing to answer: pass --question, --data, --jsonl or --interactive")
    mode = mode or "jsonl"
    if mode in ("question", "interactive") and not has_context:
        raise InputError(f"--{mode} needs --context or --context-file")
    if mode == "data" and has_context:
        raise InputError("--data takes its contexts from the file, so it cannot have --context or --context-file")
    if mode == "data" and args.top_k is not None and not args.nbest_out:
        raise InputError("with --data, --top-k needs --nbest-out FILE: --out holds one answer for each id")
    for flag, modes in (("html", ["question"]), ("nbest_out", ["data"]), ("out", ["question", "data"])):
        if getattr(args, flag) and mode not in modes:
            raise InputError(f"--{flag.replace('_', '-')} needs --{' or --'.join(modes)}")
    if args.batch_size is not None and args.batch_size < 1:
        raise InputError(f"--batch-size must be at least 1, got {args.batch_size}")
    return mode


def _read_context(path: Path) -> str:
    context = read_text(path, 4 * limits.CONTEXT_CHARACTERS)
    limits.check_context(context)
    return context


def main(arguments: list[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    mode = _choose_mode(args)
    limits.check_decoding(args.top_k, args.max_answer_len, args.no_answer_threshold)
    context = _read_context(args.context_file) if args.context_file else args.context
    if args.context is not None:
        limits.check_context(context)
    if args.question is not None:
        limits.check_question(args.question)
    examples = reader.load_examples(args.data) if args.data else None
    inputs = [args.data, args.context_file, *model_files(args.model)]
    check_outputs([(args.out, is_answers), (args.nbest_out, is_answers), (args.html, is_page)], inputs, args.overwrite)

    # Bad input has been refused by now, without waiting for the model.
    from reader.inference.chunks import Cutting
    from reader.inference.decoding import Decoding, abstention
    from reader.inference.opening import open_scorer
    from reader.model.folder import load_model
    from reader.reports.predictor import Predictor

    scorer = open_scorer(load_model(args.model, args.revision), args.device, args.backend, args.precision)
    threshold = None
    if args.handle_impossible_answer is not False:
        wanted = args.handle_impossible_answer or scorer.config.abstains
        threshold = abstention(scorer.config, wanted, args.no_answer_threshold)
    top_k = (20 if args.nbest_out else 1) if args.top_k is None else args.top_k
    decoding = Decoding(top_k, args.max_answer_len, threshold, not args.no_overlap)
    predictor = Predictor(scorer, decoding, Cutting(batch_size=args.batch_size), args.top_k is not None)
    with out_of_memory_advice("lower --batch-size"):
        if examples is not None:
            predictor.file(examples, args.out, args.nbest_out)
        elif mode == "question":
            predictor.question(args.question, context, args.out, args.html)
        elif mode == "interactive":
            is_file = args.context_file and args.context_file.is_file()  # a pipe can be read only once
            predictor.prompt(partial(_read_context, args.context_file) if is_file else lambda: context)
        else:
            return predictor.stream(sys.stdin.buffer, context)
    return 0


if __name__ == "__main__":
    run_command(main)
