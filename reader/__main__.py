"""The `fused-reader` command. `fused-reader train` is `python -m reader.train`, and so on."""

import argparse
from importlib import import_module

from reader import __version__
from reader.errors import run_command

COMMANDS = {
    "ask": "answer questions over files and folders",
    "extract": "fill in a table from documents, and learn from its corrected rows",
    "predict": "answer questions about given passages",
    "train": "train or fine-tune a reader",
    "evaluate": "score predictions",
    "analyze": "describe a file of questions, and a reader's misses",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="fused-reader", description="Given a text and a question, point at the answer."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, text in COMMANDS.items():
        commands.add_parser(name, help=text, add_help=False)
    chosen, arguments = parser.parse_known_args()
    run_command(lambda: import_module(f"reader.{chosen.command}").main(arguments))


if __name__ == "__main__":
    main()
