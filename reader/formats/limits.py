"""Limits on input, each well above real use, so that a wrong file is refused quickly."""

from reader.data.tokens import is_blank, split_words
from reader.errors import InputError

QUESTION_CHARACTERS = 100_000
QUESTION_TOKENS = 1_000
CONTEXT_CHARACTERS = 20_000_000
LINE_BYTES = 1 << 27  # of JSON Lines on stdin: the longest context, with every character escaped


def check_question(question: object) -> None:
    _check_text("question", question, QUESTION_CHARACTERS)
    assert isinstance(question, str)
    if len(question) > QUESTION_TOKENS and (count := len(split_words(question))) > QUESTION_TOKENS:
        raise InputError(f"the question has {count:,} tokens; the limit is {QUESTION_TOKENS:,}")


def check_context(context: object) -> None:
    _check_text("context", context, CONTEXT_CHARACTERS)


def _check_text(name: str, text: object, limit: int) -> None:
    if text is None:
        raise InputError(f"the {name} is missing")
    if not isinstance(text, str):
        raise InputError(f"the {name} must be text, got {type(text).__name__}")
    if len(text) > limit:
        raise InputError(f"the {name} has {len(text):,} characters; the limit is {limit:,}")
    if is_blank(text):
        raise InputError(f"the {name} is empty")
