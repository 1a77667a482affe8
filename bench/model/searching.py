"""Embedding passages, and a warm question at two sizes of collection, which take turns at each question.

The first collection is the articles of SQuAD's files. The second is ten copies of it, under different titles, so that
no passages are alike. Only the first 1,000 passages of --dev are embedded, and timed. The vectors in the indexes are
drawn from theirs, with noise: every vector is scanned whatever it holds.
--folder keeps the collections for another run.
"""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from bench.harness import timing
from bench.harness.articles import Article, articles_in, questions_of, write_folder
from bench.harness.results import Row
from reader import Documents, Reader
from reader.documents import embedding
from reader.errors import InputError

_EMBEDDED, _QUESTIONS = 1000, 100
_NOISE = 0.02  # of each value, which leaves a vector a cosine of about 0.93 with the one that it was drawn from


class _Drawn:
    """It takes the embedder's place while the collections are indexed."""

    def __init__(self, vectors: NDArray[np.float32]) -> None:
        self._vectors, self._random = vectors, np.random.default_rng(0)

    def embed(self, texts: Sequence[str], *, threads: int | None = None) -> NDArray[np.float32]:
        drawn = self._random.choice(self._vectors, len(texts))
        drawn += _NOISE * self._random.standard_normal(drawn.shape, np.float32)
        return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)


def rows(train: Path, dev: Path, folder: Path | None = None) -> Iterator[Row]:
    qa, asked, embedder = Reader.from_pretrained(), articles_in(dev), embedding.open_embedder()
    if embedder is None:
        raise InputError("the sentence encoder could not be opened")
    texts = [f"{title}.\n{one['context']}" for title, paragraphs in asked for one in paragraphs][:_EMBEDDED]
    embedder.embed(texts[:2])
    found: list[NDArray[np.float32]] = []
    seconds = timing.timed(lambda: found.append(embedder.embed(texts)))
    yield {"measure": "embedding", "passages": len(texts), "ms": 1000 * seconds}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # Windows keeps an index that is open
        articles = [*asked, *articles_in(train)]
        sizes = [_indexed(Path(folder or scratch, str(copies)), articles, copies, found[0]) for copies in (1, 10)]
        questions = [example.question for example in questions_of(asked, _QUESTIONS)]
        for measure, both in (("a question", sizes), ("a question, by words only", [x._by_words() for x in sizes])):
            ask = partial(timing.timed, qa.ask)
            _, *turns = ([ask(question, one) for one in both] for question in [questions[0], *questions])
            times = list(zip(*turns, strict=True))
            for documents, own in zip(both, times, strict=True):
                row = {"measure": measure, "passages": len(documents), "ms": 1000 * median(own)}
                yield row | timing.ratio("times_smaller", own, times[0])


def _indexed(folder: Path, articles: Sequence[Article], copies: int, vectors: NDArray[np.float32]) -> Documents:
    for copy in range(copies):
        if not (folder / str(copy)).exists():
            write_folder(folder / str(copy), [one._replace(title=f"{one.title} {copy}") for one in articles])
    with mock.patch.object(embedding, "open_embedder", lambda: _Drawn(vectors)):
        Documents(folder, folder.with_suffix(".index"))
    return Documents(folder, folder.with_suffix(".index"))
