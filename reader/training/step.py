"""One training step: forward, backward and update. The host never waits for the device in it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from reader.data.batches import Batch
from reader.data.parcels import Parcel
from reader.model.runtime import Runtime
from reader.model.scores import Hinted, Scores, span_loss
from reader.training.optimizer import Optimizer
from reader.training.ranks import ALONE, Ranks

_Item = TypeVar("_Item")
_Built = TypeVar("_Built")
_BATCHES_AHEAD = 4

Loss = Callable[[Scores], Tensor]


class Step:
    """One training step.

    In bf16 the network runs on working copies of its weights. One launch makes them all, where autocast would need one
    for each weight and one more for its gradient.
    """

    def __init__(
        self, network: nn.Module, optimizer: Optimizer, runtime: Runtime, ranks: Ranks = ALONE, hints: bool = True
    ) -> None:
        self.network, self.optimizer, self.runtime, self.hints = network, optimizer, runtime, hints
        self._weights: list[Tensor] = list(network.parameters())
        self.working = {
            name: torch.empty_like(weight, dtype=runtime.dtype, requires_grad=True)
            for name, weight in network.named_parameters()
            if weight.dtype != runtime.dtype
        }
        self.average = ranks.averaging(optimizer.flat)

    def __call__(self, batch: Batch | Parcel, loss_of: Loss | None = None) -> Tensor:
        """Run forward, backward and the update, and return the loss, still on the device.

        `loss_of` takes the place of the cross-entropy of the batch's own answers.
        """
        loss = self.backward(batch, loss_of)
        self.average()
        self.optimizer.update()
        return loss

    def backward(self, batch: Batch | Parcel, loss_of: Loss | None = None) -> Tensor:
        """Leave this rank's gradients with the optimiser, and return the loss."""
        batch, leaves = batch.to(self.runtime.device), list(self.working.values()) or self._weights
        if self.working:
            with torch.no_grad():
                torch._foreach_copy_(leaves, self._weights)
            scores = torch.func.functional_call(self.network, self.working, (batch,), tie_weights=False)
        else:
            scores = self.network(batch)
        if isinstance(scores, Hinted) and not self.hints:
            scores = scores.own
        loss = loss_of(scores) if loss_of else span_loss(scores, batch, self.runtime.backend)
        # A single strided gradient would make `_foreach_copy_` launch one kernel for each tensor.
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, leaves)]
        torch._foreach_copy_(list(self.optimizer.gradients.values()), gradients)
        return loss.detach()


def seed_step(device: torch.device, seed: int, step: int, rank: int) -> None:
    """Seed dropout from these numbers alone, so that they are all the random state that a checkpoint needs."""
    generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    generator.manual_seed(int(np.random.SeedSequence([seed, step, rank]).generate_state(1, np.uint64)[0]))


def prepared(items: Iterable[_Item], build: Callable[[_Item], Batch], device: torch.device) -> Iterator[Batch | Parcel]:
    """Build a batch from each item.

    For a GPU, a thread builds them ahead in pinned memory. A CPU has no idle core to do that on.
    """
    if device.type != "cuda":
        return map(build, items)

    def pinned(item: _Item) -> Parcel:
        with torch.cuda.device(device):  # a new thread starts on GPU 0
            return Parcel.of(build(item), pinned=True)

    return ahead(items, pinned)


def ahead(items: Iterable[_Item], build: Callable[[_Item], _Built]) -> Iterator[_Built]:
    with ThreadPoolExecutor(1) as thread:
        waiting: deque[Future[_Built]] = deque()
        for item in items:
            waiting.append(thread.submit(build, item))
            if len(waiting) > _BATCHES_AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
