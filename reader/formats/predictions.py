"""A predictions file, {id: answer}, and how it lines up with the examples."""

from collections.abc import Mapping

from reader.errors import InputError
from reader.formats.examples import Examples, describe_counts, excerpt
from reader.formats.files import StrPath, decode_file, open_unpacked, parse_json


def load_predictions(path: StrPath) -> dict[str, str]:
    expected = "expected predictions, one JSON object from ids to answer texts"
    with open_unpacked(path) as file:
        text, _ = decode_file(file)
        try:
            predictions = parse_json(text)
        except InputError as error:
            raise InputError(f"{expected}; {error}") from None
        if not isinstance(predictions, dict):
            raise InputError(f"{expected}, got {type(predictions).__name__}")
        for key, answer in predictions.items():
            if not isinstance(answer, str):
                raise InputError(f"{expected}, but '{excerpt(key)}' holds {type(answer).__name__}")
        return predictions


def describe_gaps(examples: Examples, predictions: Mapping[str, str]) -> list[str]:
    """Lines on the examples that have no prediction or no label, and the predictions that have no example."""
    labelled = [example for example in examples if example.answers is not None]
    known = {example.id for example in examples}.union(*examples.skipped.values())
    missing = {
        "prediction is missing": [example.id for example in labelled if example.id not in predictions],
        "question was skipped, so its prediction counts as missing": [example.id for example in examples.unanswered],
    }
    left_out = {
        "question is unlabelled": [example.id for example in examples if example.answers is None],
        "id of the prediction is not in the data": [key for key in predictions if key not in known],
    }
    return describe_counts("scored 0 for", missing) + describe_counts("left out", left_out)
