"""Score predictions against labelled questions, and print SQuAD's metrics as one JSON object."""

import argparse
import json
import sys

from reader.errors import run_command
from reader.formats.load import load_examples
from reader.formats.predictions import describe_gaps, load_predictions
from reader.metric import score


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m reader.evaluate", description=__doc__)
    parser.add_argument("data", metavar="DATA", help="labelled questions: JSON, JSON Lines, a sheet or Parquet")
    parser.add_argument("predictions", metavar="PREDICTIONS", help="a JSON object from question ids to answers")
    options = parser.parse_args(arguments)

    examples = load_examples(options.data)
    predictions = load_predictions(options.predictions)
    scores = score(examples, predictions)
    for line in examples.describe() + describe_gaps(examples, predictions):
        print(line, file=sys.stderr)
    print(json.dumps(scores))


if __name__ == "__main__":
    run_command(main)
