"""One training step: forward, backward and update. The host never waits for the device in it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from reader.data.batches import Batch
from reader.model.network import span_loss
from reader.runtime import Runtime
from reader.training.optimizer import Optimizer

_Item = TypeVar("_Item")
_BATCHES_AHEAD = 4


@dataclass(frozen=True)
class Step:
    network: nn.Module
    optimizer: Optimizer
    runtime: Runtime

    def __call__(self, batch: Batch) -> Tensor:
        """Returns the loss, still on the device."""
        batch = batch.to(self.runtime.device)
        self.optimizer.drop_gradients()  # an abandoned capture leaves some behind
        with self.runtime.autocast():
            loss = span_loss(self.network(batch), batch)
        loss.backward()
        self.optimizer.update()
        return loss.detach()


def seed_step(device: torch.device, seed: int, step: int, rank: int) -> None:
    """Dropout depends on these numbers alone, so they are all the random state that a checkpoint needs."""
    generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    generator.manual_seed(int(np.random.SeedSequence([seed, step, rank]).generate_state(1, np.uint64)[0]))


def prepared(items: Iterable[_Item], build: Callable[[_Item], Batch], device: torch.device) -> Iterator[Batch]:
    """For a GPU, a thread builds batches ahead, in pinned memory. A CPU has no idle core to do that on."""
    if device.type != "cuda":
        return map(build, items)

    def pinned(item: _Item) -> Batch:
        with torch.cuda.device(device):  # a new thread starts on GPU 0
            return build(item).pinned()

    return ahead(items, pinned)


def ahead(items: Iterable[_Item], build: Callable[[_Item], Batch]) -> Iterator[Batch]:
    with ThreadPoolExecutor(1) as thread:
        waiting: deque[Future[Batch]] = deque()
        for item in items:
            waiting.append(thread.submit(build, item))
            if len(waiting) > _BATCHES_AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
