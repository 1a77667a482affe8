"""What a training step is made of, with CUDA graphs off.

Launches are counted in bf16 on meta tensors. Each of our kernels counts once, as does each PyTorch operator that
computes, though a library may split one further.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from torch.autograd import DeviceType
from torch.utils._python_dispatch import TorchDispatchMode

from bench.harness import machine, timing, workloads
from bench.harness.models import MODELS, READER, Models
from bench.harness.results import Row
from fused_kernels import launch, ops
from reader.data.parcels import Parcel
from reader.model.presets import WITH_TOKEN_TABLE
from reader.model.runtime import Runtime, keep_freed_memory
from reader.training.optimizer import Optimizer
from reader.training.step import Step

_FREE = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "_unsafe_view", "promote_types")
_SEVERAL = {"embedding_dense_backward": 12}  # it sorts the indices, and sums in two stages


class _Counting(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        if not func.is_view and name not in _FREE:
            self.counts[name] += _SEVERAL.get(name, 1)
        return None if name == "_fused_adam_" else func(*args, **kwargs or {})  # this operator refuses meta tensors


def count(model: str, batch_size: int = 128, token_table: bool = False) -> Counter[str]:
    """Launches by the name of the operator or kernel. The model reads word vectors, or else a token table."""
    runtime = Runtime(torch.device("meta"), torch.bfloat16, "triton")
    models = replace(Models.of(workloads.examples(2 * batch_size), batch_size, 1, model), runtime=runtime)
    batch = models.batcher.of_rows(models.chosen[0])
    if token_table:
        models = replace(models, config=replace(models.config, table_size=models.config.vector_size))
        batch = batch._replace(vector_ids=batch.vector_ids[:, None])  # one piece for each word
    network, parcel = models.reader(), Parcel.of(batch)
    step, counting = Step(network, Optimizer(network, models.settings, runtime), runtime), _Counting()
    with (
        mock.patch.object(launch, "run", lambda kernel, *_, **__: counting.counts.update([kernel.__name__])),
        mock.patch.object(ops, "unobserved", lambda values: True),  # otherwise an op hides the launches inside it
        counting,
    ):
        step(parcel)  # the first step also builds what later ones reuse
        counting.counts.clear()
        step(parcel)
    return counting.counts


def launches(models: Sequence[str] = MODELS) -> Iterator[Row]:
    for model, token_table in ((x, on) for x in models for on in {False, x in WITH_TOKEN_TABLE}):
        counts, reads = count(model, token_table=token_table), "a token table" if token_table else "word vectors"
        each = ", ".join(f"{name} {times}" for name, times in counts.most_common())
        yield {"model": model, "reads": reads, "launches": counts.total(), "by_name": each}


def breakdown(batches: int = 4) -> Iterator[Row]:
    """The 25 kernels of a GPU, or operators of a CPU, that take most of a step of `v7`."""
    keep_freed_memory()
    on_gpu = machine.on_gpu()
    models = Models.of(workloads.examples(20_000), 128 if on_gpu else 32, batches)
    run = models.training(READER, models.reader)
    run()
    with torch.profiler.profile() as profile:
        timing.timed(run)
    events = [event for event in profile.key_averages() if (event.device_type == DeviceType.CUDA) == on_gpu]
    own = [(event.self_device_time_total if on_gpu else event.self_cpu_time_total, event) for event in events]
    for time, event in sorted(own, key=lambda pair: -pair[0])[:25]:
        row = {"name": event.key[:90], "ms_per_step": time / 1000 / batches, "share": time / sum(x for x, _ in own)}
        yield row | {"calls_per_step": event.count / batches}
