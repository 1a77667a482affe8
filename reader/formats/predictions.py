"""A predictions file, {id: answer}, and how it lines up with the examples."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from reader.errors import InputError
from reader.formats.examples import Examples, describe_counts, excerpt
from reader.formats.files import StrPath, decode_file, json_values, open_unpacked
from reader.formats.records import id_text
from reader.formats.words import is_unspaced


def load_predictions(path: StrPath) -> dict[str, str]:
    expected = "expected predictions, one JSON object from ids to answer texts, or records with id and prediction_text"
    with open_unpacked(path) as file:
        text, _ = decode_file(file)
        try:
            predictions = _by_id(list(json_values(text)))
        except InputError as error:
            raise InputError(f"{expected}; {error}") from None
        if not isinstance(predictions, dict):
            raise InputError(f"{expected}, got {type(predictions).__name__}")
        for key, answer in predictions.items():
            if not isinstance(answer, str):
                raise InputError(f"{expected}, but '{excerpt(key)}' holds {type(answer).__name__}")
        return predictions


def _by_id(values: list[Any]) -> object:
    """Turn the records that Hugging Face's metric takes, as a list or as JSON Lines, into {id: answer}.

    Anything else is returned unchanged.
    """
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if records and all(isinstance(record, dict) and {"id", "prediction_text"} <= record.keys() for record in records):
        if twice := [key for key, count in Counter(id_text(record["id"]) for record in records).items() if count > 1]:
            raise InputError(f"the id '{excerpt(twice[0])}' has two")
        return {id_text(record["id"]): record["prediction_text"] for record in records}
    return values[0] if len(values) == 1 else values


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
    unspaced = [example.id for example in labelled if any(is_unspaced(answer.text) for answer in example.answers or ())]
    unfit = {"answer is written without spaces, and word F1 gives such text no credit for a part": unspaced}
    lines = describe_counts("scored 0 for", missing) + describe_counts("left out", left_out)
    return lines + describe_counts("warning about", unfit)
