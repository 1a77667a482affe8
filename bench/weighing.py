"""Fit the weights and the threshold of `Reader.ask`'s score, on training articles that the model has not seen."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from bench.articles import Article, write_folder
from bench.results import Row
from reader import Documents, Reader
from reader.formats.examples import Example
from reader.inference import asking
from reader.metric import score_example

_ARTICLES = 48  # in a large collection, as in dev
_PARAGRAPHS, _SMALL = 4, 4  # in a small one, and how many of those an article gives


class Trial(NamedTuple):
    example: Example
    is_large: bool  # its collection
    is_held: bool  # whether the collection has its paragraph
    found: list[asking.Candidate]


def trials(qa: Reader, unseen: Sequence[Article], seen: Sequence[Article], scratch: Path) -> Iterator[Trial]:
    """Two large collections each hold half of the unseen articles. A small one is also asked about what follows it."""
    plans = [
        (True, [*unseen[half::2], *seen[half::2]][:_ARTICLES], unseen[half::2], unseen[1 - half :: 2])
        for half in (0, 1)
    ]
    for title, paragraphs in unseen:
        parts = [Article(title, paragraphs[at : at + _PARAGRAPHS]) for at in range(0, len(paragraphs), _PARAGRAPHS)]
        plans += [(False, [part], [part], [after]) for part, after in zip(parts[:_SMALL], parts[1:], strict=False)]
    for number, (is_large, files, held, absent) in enumerate(plans):
        documents = Documents(write_folder(scratch / str(number), files), scratch / f"{number}.index")
        for is_held, articles in ((True, held), (False, absent)):
            examples = [x for article in articles for x in article.questions()]
            found = asking.candidates(qa._engine, [x.question for x in examples], documents, asking.PASSAGES)
            yield from (Trial(x, is_large, is_held, each) for x, each in zip(examples, found, strict=True))


def fitted(done: Sequence[Trial]) -> list[float]:
    """Logistic regression of each candidate's F1."""
    evidence = torch.tensor([one.evidence for trial in done for one in trial.found], dtype=torch.float64)
    f1 = evidence.new_tensor(
        [score_example(x.example, one.result["answer"])[1] * x.is_held for x in done for one in x.found]
    )
    weights = evidence.new_zeros(evidence.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> float:
        optimizer.zero_grad()
        (value := torch.nn.functional.binary_cross_entropy_with_logits(evidence @ weights, f1)).backward()
        return value.item()

    optimizer.step(loss)
    return [round(weight, 2) for weight in weights.tolist()]


def rows(qa: Reader, unseen: Sequence[Article], seen: Sequence[Article], scratch: Path) -> Iterator[Row]:
    """The threshold is where a large collection answers as many of its own questions as it declines of the others."""
    weights = fitted(done := list(trials(qa, unseen, seen, scratch)))
    best = [(asking.ranked(trial.found, 1, 0, weights) or [{"answer": "", "score": 0}])[0] for trial in done]
    scores, (large, held) = np.array([x["score"] for x in best]), np.array([trial[1:3] for trial in done]).T
    f1 = np.array([score_example(trial.example, x["answer"])[1] for trial, x in zip(done, best, strict=True)])
    own, foreign = scores[large & held], scores[large & ~held]
    threshold = max((n / 100 for n in range(100)), key=lambda at: min((own >= at).mean(), (foreign < at).mean()))
    values = dict(zip(asking.Evidence._fields, weights, strict=True)) | {"threshold": threshold}
    for name, size in (("large", large), ("small", ~large)):
        values[f"{name} collections: F1"] = 100 * float(f1[size & held].mean())
        values[f"{name} collections: % answered"] = 100 * float((scores[size & held] >= threshold).mean())
        values[f"{name} collections: % of others declined"] = 100 * float((scores[size & ~held] < threshold).mean())
    yield from ({"measure": name, "value": value} for name, value in values.items())
