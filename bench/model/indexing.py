"""Indexing and asking a collection, and one ten times as large. The collections are the articles of SQuAD's files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.harness import apart, processes, timing
from bench.harness.articles import articles_in, questions_of, write_folder
from bench.harness.results import Row
from reader import Documents, Reader


def rows(train: Path, dev: Path) -> Iterator[Row]:
    """The two collections and the lone paragraph take turns at each question."""
    qa, asked, others, found = Reader.from_pretrained(), articles_in(dev), articles_in(train), []
    with tempfile.TemporaryDirectory() as scratch:
        for copies in (1, 10):
            folder, index = Path(scratch, f"{copies}-copies"), Path(scratch, f"{copies}.index")
            for copy in range(copies):
                write_folder(folder / str(copy), [*asked, *others])
            with processes.fresh() as process:
                found.append((process.submit(apart.index_twice, folder, index).result(), Documents(folder, index)))
        turns = (
            [timing.timed(qa, x.question, x.context), *(timing.timed(qa.ask, x.question, one) for _, one in found)]
            for x in questions_of(asked, 300)
        )
        paragraph, *times = (1000 * median(each) for each in zip(*turns, strict=True))
    for (row, _), ms in zip(found, times, strict=True):
        yield row | {"question_ms": ms, "paragraph_ms": paragraph, "times_paragraph": ms / paragraph}
