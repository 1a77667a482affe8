"""SQuAD's articles as a folder of Markdown files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from reader.errors import InputError
from reader.formats.examples import Example
from reader.formats.files import parse_json, read_text
from reader.formats.load import load_examples


class Article(NamedTuple):
    title: str
    paragraphs: list[dict[str, Any]]

    @property
    def file(self) -> str:
        return re.sub(r"\W+", "-", self.title) + ".md"

    def questions(self) -> list[Example]:
        return [x for x in load_examples({"data": [{"paragraphs": self.paragraphs}]}) if x.answers]


def articles_in(path: Path) -> list[Article]:
    try:
        document: Any = parse_json(read_text(path))
        return [Article(one["title"].replace("_", " "), one["paragraphs"]) for one in document["data"]]
    except (KeyError, TypeError):
        raise InputError(f"expected articles with titles in SQuAD's format, which {path} is not in") from None


def write_folder(folder: Path, articles: Iterable[Article]) -> Path:
    folder.mkdir(parents=True)
    for article in articles:
        texts = (re.sub(r"[\\`*_<\[&#]", r"\\\g<0>", " ".join(one["context"].split())) for one in article.paragraphs)
        (folder / article.file).write_text("\n\n".join([f"# {article.title}", *texts]) + "\n", "utf-8")
    return folder
