"""The processes of a run: one, or several under torchrun."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

_TIMEOUT = timedelta(hours=3)  # the other ranks wait while the first downloads GloVe


@dataclass(frozen=True)
class Ranks:
    """This process's rank, and the collectives that a run needs.

    Decisions go through gloo on the host, so that they never wait for a GPU. Gradients on a GPU go through NCCL.
    """

    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Whether this rank writes files and prints."""
        return self.rank == 0

    def device_name(self, asked: str | None) -> str | None:
        if self.count > 1 and asked in (None, "auto", "cuda") and torch.cuda.is_available():
            return f"cuda:{os.environ['LOCAL_RANK']}"
        return asked

    def averaging(self, tensor: Tensor) -> Callable[[], None]:
        """A function that replaces `tensor` by its mean over the ranks."""
        if self.count == 1:
            return lambda: None
        group = dist.new_group(backend="nccl") if tensor.is_cuda else None

        def average() -> None:
            dist.all_reduce(tensor.div_(self.count), group=group)

        return average

    def adopt(self, tensors: Iterable[Tensor]) -> None:
        """Broadcast these CPU tensors from the first rank, since processors may draw different random numbers."""
        if self.count > 1:
            for tensor in tensors:
                dist.broadcast(tensor.detach(), 0)

    def total(self, values: Sequence[float]) -> list[float]:
        """Each entry summed over the ranks."""
        if self.count == 1 or not values:
            return list(values)
        summed = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(summed)
        return summed.tolist()

    def wait(self) -> None:
        self.total([0])

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """Run the body on the first rank before the others, which then find its downloads and data in the cache."""
        if not self.leads:
            self.wait()
        yield
        if self.leads:
            self.wait()


ALONE = Ranks()


@contextmanager
def join() -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or "RANK" not in os.environ:
        yield ALONE
        return
    dist.init_process_group("gloo", timeout=_TIMEOUT)
    yield Ranks(dist.get_rank(), dist.get_world_size())
    dist.destroy_process_group()  # skipped after an error, when it would wait for ranks that torchrun is ending
