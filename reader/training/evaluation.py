"""Evaluation on the dev set during a run.

The set is tokenised once and decoded a chunk at a time, and no answer is scored twice.
"""

from collections.abc import Callable
from functools import cache
from math import fsum

import torch
from torch import Tensor

from reader.formats.examples import Examples
from reader.inference.chunks import Chunk
from reader.inference.decoding import longest_answer
from reader.inference.network import NetworkScorer
from reader.inference.scorer import checked_logits, chunks
from reader.metric import has_unanswerable, score_example
from reader.model.spans import Layout
from reader.training.ranks import Ranks


class Evaluation:
    """Scores the dev set as `reader.evaluate` would score the reader's answers. The ranks share out the questions."""

    def __init__(self, dev: Examples, scorer: NetworkScorer, ranks: Ranks) -> None:
        labelled, version2 = [example for example in dev if example.answers is not None], has_unanswerable(dev)
        mine = labelled[ranks.rank :: ranks.count]
        self._scorer, self._ranks, self._count = scorer, ranks, len(labelled) + len(dev.unanswered)
        self._longest = longest_answer(scorer.config)
        self._chunks = list(chunks(scorer, ((example.question, example.context) for example in mine)))
        self._score = cache(lambda index, answer: score_example(mine[index], answer, version2=version2))

    def __call__(self, abandoned: Callable[[], bool]) -> tuple[float, float] | None:
        """Exact match and F1, from 0 to 100, or None if any rank gave up."""
        answers = [answer for chunk in self._chunks if not abandoned() for answer in self.answers(chunk)]
        scores = [self._score(index, answer) for index, answer in enumerate(answers)]
        exact, f1, gave_up = self._ranks.total([fsum(x for x, _ in scores), fsum(x for _, x in scores), abandoned()])
        return None if gave_up else (100 * exact / self._count, 100 * f1 / self._count)

    def answers(self, chunk: Chunk) -> list[str]:
        config, device = self._scorer.config, self._scorer.runtime.device
        logits, offsets = (torch.from_numpy(x).to(device) for x in (checked_logits(self._scorer, chunk), chunk.offsets))
        found = (x.tolist() for x in best_of_each(logits, offsets, self._longest, self._scorer.layout))
        return [
            "" if config.abstains and logit < 0 else context[tokens.starts[first] : tokens.ends[last]]
            for (context, tokens), logit, first, last in zip(chunk.contexts, *found, strict=True)
        ]


def best_of_each(logits: Tensor, offsets: Tensor, longest: int, layout: Layout) -> tuple[Tensor, Tensor, Tensor]:
    """The logit, first token and last token of each context's best span. Ties go to the earlier, then the shorter."""
    total, contexts = len(logits), len(offsets) - 1
    position, owner = torch.arange(total, device=logits.device), torch.repeat_interleave(offsets.diff())
    room, columns = offsets[1:][owner] - position, logits.T.contiguous().double()
    best, extent = layout.of_extent(columns, 0).clone(), torch.zeros_like(position)
    for k in range(1, int(min(longest, layout.longest, total))):
        scores = layout.of_extent(columns, k)
        better = (scores > best[:-k]) & (room[:-k] > k)
        best[:-k] = torch.where(better, scores, best[:-k])
        extent[:-k].masked_fill_(better, k)
    top = best.new_full((contexts,), -torch.inf).scatter_reduce(0, owner, best, "amax")
    first = owner.new_full((contexts,), total).scatter_reduce(
        0, owner, position.where(best == top[owner], total), "amin"
    )
    return top, first - offsets[:-1], first - offsets[:-1] + extent[first]
