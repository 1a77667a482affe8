"""Records from JSON and JSON Lines: SQuAD, Haystack, Hugging Face rows, MRQA and Label Studio."""

import re
from collections.abc import Iterator
from typing import Any

from reader.formats.files import json_values
from reader.formats.memory import transposed
from reader.formats.offsets import Locator
from reader.formats.records import CONTAINERS, UNREADABLE_ANSWER, Record, by_role, make_record

# This asks for more than one bracket, since a sheet's title may be "[Draft] questions".
_JSON_START = re.compile(r'[\s\ufeff]*+(\{|\[\s*+([\[\]{"]|$))')
_BY_BOUNDARIES = "span has no text, so it was counted in the units that fall on word boundaries"


def looks_like_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def json_records(text: str) -> Iterator[Record]:
    for value in json_values(text):
        yield from records_in((isinstance(value, dict) and transposed(value)) or value)


def records_in(node: object, context: object = None) -> Iterator[Record]:
    """The records in a JSON value, however its format nests them. `context` is that of the enclosing paragraph."""
    for item in node if isinstance(node, list) else [node]:
        if not isinstance(item, dict):
            yield Record(None, item if isinstance(item, str) and context is not None else None, context, None)
            continue
        row = by_role(item)
        row.setdefault("context", context)
        if "question" in row and not isinstance(row["question"], list):
            if "detected_answers" in item:
                row["answer"] = _mrqa_answers(item["detected_answers"], row)
                row["id"] = item.get("qid", row.get("id"))  # qid is the id that MRQA's scorer reads
            yield make_record(row)
            continue
        fields = {key.lower(): value for key, value in item.items()}
        if isinstance(task := fields.get("data"), dict) and "question" in by_role(task):
            yield _label_studio_record(fields)
        elif container := next((name for name in CONTAINERS if name in fields), None):
            yield from records_in(fields[container], row["context"])
        elif list(fields) != ["header"]:
            yield make_record(row)


def _mrqa_answers(detected: object, row: dict[str, Any]) -> object:
    """An MRQA question's answers: first those with a span, whose end is inclusive, then the other accepted texts."""
    answers = []
    for answer in _objects(detected):
        text = answer.get("text")
        start: int | None = None
        match answer.get("char_spans"), row["context"]:
            case [[int(start), int(last)], *_], str(context):
                # MRQA found some spans without regard to case.
                if (found := context[start : last + 1]).lower() == str(text).lower():
                    text = found
        answers.append({"text": text, "start": start})
    if not answers:
        return row.get("answer")
    located = {str(answer["text"]).lower() for answer in answers}
    accepted = row["answer"] if isinstance(row.get("answer"), list) else []
    return answers + [text for text in accepted if str(text).lower() not in located]


def _label_studio_record(task: dict[str, Any]) -> Record:
    row = by_role(task["data"])
    row["id"] = task.get("id", row.get("id"))
    annotations = _objects(task.get("annotations", task.get("completions")))
    if done := [annotation for annotation in annotations if not annotation.get("was_cancelled")]:
        results = [result.get("value") for annotation in done for result in _objects(annotation.get("result"))]
        spans = [_label_studio_span(value, row.get("context")) for value in _objects(results) if "start" in value]
        if results and not spans:  # choices or comments are no evidence that the question has no answer
            return make_record(row)._replace(labels=None, note=UNREADABLE_ANSWER)
        row["answer"] = spans
        if any("counted" in span for span in spans):
            return make_record(row)._replace(note=_BY_BOUNDARIES)
    return make_record(row)


def _label_studio_span(span: dict[str, Any], context: object) -> dict[str, Any]:
    """Repair a Label Studio span, which may lack its text, or have a backslash and an n for a line break."""
    match span, context:
        case {"text": str(text)}, str(document) if "\\n" in text and text not in document:
            return span | {"text": text.replace("\\n", "\n")}
        case {"start": int(start), "end": int(end)}, str(document) if span.get("text") is None:
            # Exports count UTF-16 units or code points. With no text to check, the count that gives whole words wins.
            locator = Locator(document)
            readings = dict.fromkeys([(locator.from_utf16(start), locator.from_utf16(end)), (start, end)])
            first, last = max(readings, key=lambda x: locator.is_whole(*x) and x[1] <= len(document))
            return {"text": document[first:last], "start": first} | ({"counted": True} if len(readings) > 1 else {})
    return span


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
