"""Indexing, asking and changing a collection, and one ten times as large, by words only. `searching` adds meaning.

The first is the articles of SQuAD's files, cut into 1,500 Markdown files. The second is ten copies of it.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from bench.harness import apart, processes, timing
from bench.harness.articles import Article, articles_in, questions_of, write_folder
from bench.harness.results import Row
from reader import Documents, Reader

_FILES = 1500
_MARK = "zqxjvkwpfh"  # a word that only the files which will be edited or deleted hold


def rows(train: Path, dev: Path, rounds: int = 3) -> Iterator[Row]:
    """The two collections and the lone paragraph take turns at each question."""
    qa, asked, others = Reader.from_pretrained(), articles_in(dev), articles_in(train)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # Windows keeps an index that is open
        collections = [_Collection(Path(scratch, str(copies)), [*asked, *others], copies, rounds) for copies in (1, 10)]
        turns = (
            [timing.timed(qa, x.question, x.context)]
            + [timing.timed(qa.ask, x.question, one.documents) for one in collections]
            for x in questions_of(asked, 300)
        )
        paragraph, *times = (1000 * median(each) for each in zip(*turns, strict=True))
        for one, ms in zip(collections, times, strict=True):
            asking = {"question_ms": ms, "paragraph_ms": paragraph, "times_paragraph": ms / paragraph}
            yield one.indexing | asking | one.changes()


class _Collection:
    """It is written and indexed when it is made. The files to change are spread evenly over it."""

    def __init__(self, folder: Path, articles: Sequence[Article], copies: int, rounds: int) -> None:
        self._folder, self._index = folder, folder.with_suffix(".index")
        for copy in range(copies):
            for number, pieces in enumerate(_cut(articles)):
                write_folder(folder / str(copy) / str(number), pieces)
        files = sorted(folder.rglob("*.md"))
        self._marked = files[:: max(1, len(files) // (2 * rounds))][: 2 * min(rounds, len(files) // 2)]
        for path in self._marked:
            path.write_text(f"{path.read_text('utf-8').rstrip()} {_MARK}\n", "utf-8")
        with processes.fresh() as process:
            self.indexing = {"files": len(files)} | process.submit(apart.index_twice, folder, self._index).result()
        self.documents = Documents(folder, self._index, words_only=True)

    def changes(self) -> Row:
        """The time of `update` after one file is added, edited or deleted. The three take turns."""
        additions, edits, deletions, was_held = [], [], [], self._holds_mark()
        for number, (edited, deleted) in enumerate(zip(self._marked[::2], self._marked[1::2], strict=True)):
            text = edited.read_text("utf-8").replace(_MARK, "")
            (self._folder / f"added-{number}.md").write_text(text, "utf-8")
            additions.append(timing.timed(self.documents.update))
            edited.write_text(text, "utf-8")
            edits.append(timing.timed(self.documents.update))
            deleted.unlink()
            deletions.append(timing.timed(self.documents.update))
        return {
            "addition_seconds": median(additions),
            "edit_seconds": median(edits),
            "deletion_seconds": median(deletions),
            "edit_times_addition": median(edits) / median(additions),
            "deletion_times_addition": median(deletions) / median(additions),
            "text_erased": was_held and not self._holds_mark(),
        }

    def _holds_mark(self) -> bool:
        return any(_MARK.encode() in path.read_bytes() for path in self._index.rglob("*") if path.is_file())


def _cut(articles: Sequence[Article]) -> list[list[Article]]:
    """The articles' first pieces, their second pieces, and so on: `_FILES` in all, if there are paragraphs enough."""
    folders: dict[int, list[Article]] = {}
    each, spare = divmod(_FILES, len(articles))
    for position, (title, paragraphs) in enumerate(articles):
        count = min(len(paragraphs), max(1, each + 1 if position < spare else each))
        for number in range(count):
            start, stop = (edge * len(paragraphs) // count for edge in (number, number + 1))
            folders.setdefault(number, []).append(Article(title, paragraphs[start:stop]))
    return list(folders.values())
