"""How easily exact names, such as max_wal_size and --dry-run, are found in real manuals.

The names are drawn from the manuals by their hashes. One that stands in a passage's own heading should find a passage
with it among the headings, and one that is only mentioned should find a passage that holds it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from bench.harness.results import Row
from reader import Documents
from reader.documents import terms
from reader.documents.encoding import hash_of

_NAME = re.compile(r"(?<![\w./-])(?:--[a-z]+(?:-[a-z]+)*|[A-Za-z]+(?:_[A-Za-z0-9]+)+)(?![\w/-]|\.\w)")
_FORMS = "{}", "What does {} do?", "What is the default for {}?"
_EACH = 30  # names of each kind, in each manual and split


class LookUp(NamedTuple):
    question: str
    name: str
    is_heading: bool

    def is_answered_in(self, passage: str) -> bool:
        """A passage's first line holds its headings."""
        return self.name.lower() in terms.names(passage.partition("\n")[0] if self.is_heading else passage)


def look_ups(documents: Documents, split: str) -> Iterator[LookUp]:
    """No name is in both the "fit" and the "test" split."""
    headings, mentions = set[str](), set[str]()
    for passage in (part.passage(number) for part in documents._index.parts for number in range(len(part))):
        headings.update(_NAME.findall(passage.headings[-1].text if passage.headings else ""))
        mentions.update(name for line in passage.lines for name in _NAME.findall(line.text))
    for found, is_heading in ((headings, True), (mentions - headings, False)):
        own = sorted((name for name in found if hash_of(name.lower()) % 2 == (split == "test")), key=hash_of)
        for number, name in enumerate(own[:_EACH]):
            yield LookUp(_FORMS[number % len(_FORMS)].format(name), name, is_heading)


def rows(manuals: Path) -> Iterator[Row]:
    """Of the "test" split, as the search is fitted on the other."""
    opened = [Documents(folder) for folder in sorted(manuals.iterdir())]
    asked = [(one, documents) for documents in opened for one in look_ups(documents, "test")]
    for kind, is_heading in (("heading", True), ("mention", False)):
        for search in ("words only", "words and meaning"):
            right = []
            for one, documents in asked:
                if one.is_heading == is_heading:
                    found = (documents._by_words() if search == "words only" else documents).search(one.question, 3)
                    right.append([one.is_answered_in(result["passage"]) for result in found])
            if right:
                first, in_3 = (100.0 * mean(any(each[:count]) for each in right) for count in (1, 3))
                yield {"name_in": kind, "search": search, "names": len(right), "first": first, "in_3": in_3}
