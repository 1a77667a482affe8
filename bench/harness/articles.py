"""SQuAD's articles as questions, and as a folder of Markdown files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import reader
from reader.errors import InputError
from reader.formats.examples import Example
from reader.formats.files import parse_json, read_text
from reader.formats.load import load_examples
from reader.metric import percentages, score_each


class Article(NamedTuple):
    title: str
    paragraphs: list[dict[str, Any]]

    @property
    def file(self) -> str:
        return re.sub(r"\W+", "-", self.title) + ".md"

    def questions(self) -> list[Example]:
        """Their ids differ from another article's, even if the file has none."""
        found = load_examples({"data": [{"paragraphs": self.paragraphs}]})
        return [replace(x, id=f"{self.title} {x.id}") for x in found if x.answers]


def articles_in(path: Path) -> list[Article]:
    try:
        document: Any = parse_json(read_text(path))
        return [Article(one.get("title", "").replace("_", " "), one["paragraphs"]) for one in document["data"]]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"expected articles in SQuAD's format, which {path} is not in") from None


def write_folder(folder: Path, articles: Iterable[Article]) -> Path:
    folder.mkdir(parents=True)
    for article in articles:
        texts = (re.sub(r"[\\`*_<\[&#]", r"\\\g<0>", " ".join(one["context"].split())) for one in article.paragraphs)
        (folder / article.file).write_text("\n\n".join([f"# {article.title}", *texts]) + "\n", "utf-8")
    return folder


def indexed(folder: Path, articles: Iterable[Article], words_only: bool = False) -> "reader.Documents":
    return reader.Documents(write_folder(folder, articles), folder.with_suffix(".index"), words_only=words_only)


def questions_of(articles: Iterable[Article], about: int | None = None) -> list[Example]:
    """All, or about so many that are evenly spaced."""
    found = [example for article in articles for example in article.questions()]
    return found[:: max(1, len(found) // about) if about else 1]


def scores_of(examples: Sequence[Example], answers: Iterable[str]) -> dict[str, Any]:
    """By the rules of `reader.evaluate`."""
    predictions = {example.id: answer for example, answer in zip(examples, answers, strict=True)}
    return dict(zip(("EM", "F1"), percentages(score_each(examples, predictions)), strict=True))
