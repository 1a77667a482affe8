"""Where a training step's time goes: by kernel on a GPU, and by operator on a CPU. CUDA graphs are off."""

from collections.abc import Iterator

import torch
from torch.autograd import DeviceType

from bench import harness, workloads
from bench.models import READER, Models
from bench.results import Row
from reader.model.runtime import keep_freed_memory

_BATCHES, _ROWS = 4, 25


def rows() -> Iterator[Row]:
    on_gpu = torch.cuda.is_available()
    keep_freed_memory()
    models = Models.of(workloads.examples(20_000), 128 if on_gpu else 32, _BATCHES)
    run = models.training(READER, models.reader)
    run()
    with torch.profiler.profile() as profile:
        run()
        if on_gpu:
            torch.cuda.synchronize()
    events = [event for event in profile.key_averages() if (event.device_type == DeviceType.CUDA) == on_gpu]
    own = [(event.self_device_time_total if on_gpu else event.self_cpu_time_total, event) for event in events]
    total = sum(microseconds for microseconds, _ in own)
    for microseconds, event in sorted(own, key=lambda pair: -pair[0])[:_ROWS]:
        yield {
            "name": event.key[:90],
            "ms_per_step": microseconds / 1000 / _BATCHES,
            "share": microseconds / total,
            "calls_per_step": event.count / _BATCHES,
        }


if __name__ == "__main__":
    raise SystemExit(harness.record("breakdown", rows(), harness.parser(__doc__).parse_args().out))
