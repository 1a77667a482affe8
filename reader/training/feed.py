"""The batches of a run, from any step on. They depend only on the settings and the step."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice, tee

import numpy as np

from reader.data.batches import Batch, Batcher, Indices, Shape
from reader.data.corpus import with_lower_case
from reader.data.crops import buckets_with_crops, grown, rows_for_step
from reader.data.negatives import Answers, with_unrelated
from reader.data.parcels import Parcel
from reader.data.sampling import epoch_batches
from reader.model.parts import word_table
from reader.training.ranks import Ranks
from reader.training.setup import Setup
from reader.training.step import prepared


class Feed:
    def __init__(self, setup: Setup, ranks: Ranks) -> None:
        self._setup, self._settings, self._ranks = setup, setup.settings, ranks
        corpus = with_lower_case(setup.corpus) if setup.config.plain_text else setup.corpus
        table = word_table(setup.config, corpus.words, setup.vocabulary)
        self.batcher = Batcher(corpus, table, setup.config.weighs_absence)
        self._answers = Answers(setup.corpus) if setup.settings.negatives and setup.settings.check_negatives else None
        self.epoch_steps = len(self._epoch(0))

    def pad_to_buckets(self) -> tuple[Shape, ...]:
        """Pad all later batches to a few shape buckets, and return the buckets."""
        shares = [indices[:: self._ranks.count] for indices in self._epoch(0)]
        self.batcher = replace(self.batcher, buckets=buckets_with_crops(self.batcher, shares, self._settings.crop))
        return self.batcher.buckets

    def batches(self, done: int, last_step: int) -> Iterator[tuple[Batch | Parcel, int]]:
        """For each step after `done`, this rank's batch and the number of rows over all ranks."""
        epoch, skipped = divmod(done, self.epoch_steps)
        plan = islice((indices for later in count(epoch) for indices in self._epoch(later)), skipped, None)
        steps, sizes = tee(zip(range(done + 1, last_step + 1), plan, strict=False))
        return zip(prepared(steps, self._share, self._setup.runtime.device), (len(x) for _, x in sizes), strict=True)

    def _epoch(self, epoch: int) -> list[Indices]:
        settings = self._settings
        assert settings.batch_size is not None
        return epoch_batches(
            self._setup.corpus, settings.batch_size, settings.empty_windows, settings.seed, epoch, settings.negatives
        )

    def _share(self, planned: tuple[int, Indices]) -> Batch:
        """This rank's rows, weighted so that the mean of the ranks' gradients is that of the whole batch."""
        (step, indices), ranks, settings = planned, self._ranks, self._settings
        size = grown(settings.crop, settings.crop_doubling, step, self._setup.config.max_context)
        rows = rows_for_step(self._setup.corpus.rows[indices], size, settings.seed, step)
        if settings.negatives:
            random = np.random.default_rng([settings.seed, step, 2])
            rows = with_unrelated(rows, self._setup.corpus, settings.unrelated, random, self._answers)
        if self._setup.config.plain_text:
            lowered = np.random.default_rng([settings.seed, step, 1]).random(len(rows)) < settings.lower_case
            rows["context"] += lowered * len(self._setup.corpus.tokens)
        return self.batcher.of_rows(rows[ranks.rank :: ranks.count], ranks.count / len(rows))
