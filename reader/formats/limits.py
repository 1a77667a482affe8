"""Limits on input, each well above real use, so that a wrong file is refused quickly."""

from numbers import Integral, Real

from reader.errors import InputError
from reader.formats.words import is_blank, split_words

QUESTION_CHARACTERS = 100_000
QUESTION_TOKENS = 1_000
CONTEXT_CHARACTERS = 20_000_000
ANSWER_TOKENS = 100_000
ANSWERS = 10_000  # answers to one question
LINE_BYTES = 1 << 27  # one line of JSON Lines on stdin: the longest context, with every character escaped
DOCUMENT_BYTES = 200_000_000  # a PDF or an office file, which may be mostly pictures
DOCUMENT_TEXT_BYTES = 20_000_000  # a file of text, Markdown or HTML
DOCUMENT_XML_BYTES = 50_000_000  # the XML in an office file or an EPUB
DOCUMENT_XML_TAGS = 2_000_000  # opening tags in that XML. A page has about 500
DOCUMENT_CHARACTERS = 50_000_000  # the text of a .doc file, which may store one text and show it many times
DOCUMENT_CELLS = 100_000  # cells in a Markdown file's tables
DOCUMENT_TABLE_CHARACTERS = 1_000_000  # characters in one Markdown table
DOCUMENT_SHEET_CELLS = 5_000_000  # cells in one table of a sheet, empty ones included
DOCUMENT_BOOK_CELLS = 2_000_000  # filled cells in a workbook, or all the cells of a CSV file
# Positions that merged cells cover in one table. Every 100 characters repeated count as one more.
DOCUMENT_MERGED_CELLS = 500_000
DOCUMENT_MAIL_PARTS = 5_000  # MIME parts in a mail or an MHTML page
DOCUMENT_MAIL_NESTING = 5  # mails, each attached as a file to the one before
STYLE_SHEET_BYTES = 5_000_000
DOCUMENT_PAGES = 5_000
DOCUMENT_SECONDS = 300
DOCUMENT_MEMORY_BYTES = 4_000_000_000  # memory of the process that reads a document
CITED_ANSWERS = 100  # answers to one question over documents
PRECISIONS = ("auto", "int8", "fp32", "bf16")  # the precisions in which a model can answer


def check_question(question: object) -> None:
    _check_text("question", question, QUESTION_CHARACTERS)
    assert isinstance(question, str)
    if len(question) > QUESTION_TOKENS and (count := len(split_words(question))) > QUESTION_TOKENS:
        raise InputError(f"the question has {count:,} tokens; the limit is {QUESTION_TOKENS:,}")


def check_context(context: object) -> None:
    _check_text("context", context, CONTEXT_CHARACTERS)


def check_count(name: str, value: object, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be an integer of at least {least}, got {value!r}")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {int(value):,}; the limit is {most:,}")


def check_decoding(top_k: object, max_answer_len: object, threshold: object) -> None:
    """Check the options that choose answers. None stands for an option's default."""
    for name, value, most in (("top_k", top_k, ANSWERS), ("max_answer_len", max_answer_len, ANSWER_TOKENS)):
        if value is not None:
            check_count(name, value, most=most)
    _check_threshold("no_answer_threshold", threshold)


def check_asking(top_k: object, threshold: object) -> None:
    check_count("top_k", top_k, most=CITED_ANSWERS)
    _check_threshold("threshold", threshold)


def _check_threshold(name: str, threshold: object) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"{name} must be a number from 0 to 1, got {threshold!r}")


def _check_text(name: str, text: object, limit: int) -> None:
    if text is None:
        raise InputError(f"the {name} is missing")
    if not isinstance(text, str):
        raise InputError(f"the {name} must be text, got {type(text).__name__}")
    if len(text) > limit:
        raise InputError(f"the {name} has {len(text):,} characters; the limit is {limit:,}")
    if is_blank(text):
        raise InputError(f"the {name} is empty")
