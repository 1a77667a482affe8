"""Count what one training step would launch on a GPU, which need not be present.

The step runs in bf16 on meta tensors. Each of our kernels counts once, as does each PyTorch operator that computes.
A library may split an operator further: `bench.breakdown` has the profiler's count on a real GPU.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from bench import workloads
from bench.models import Models
from bench.results import markdown_table, save
from fused_kernels import launch, ops
from reader.data.parcels import Parcel
from reader.model.config import MODELS
from reader.model.presets import WITH_TOKEN_TABLE
from reader.model.runtime import Runtime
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
        return None if name == "_fused_adam_" else func(*args, **kwargs or {})  # it refuses meta tensors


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
        mock.patch.object(ops, "unobserved", lambda values: True),  # or an op would hide the launches inside it
        counting,
    ):
        step(parcel)  # the first also builds what later steps reuse
        counting.counts.clear()
        step(parcel)
    return counting.counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["fast", "v7"], metavar="NAME")
    parser.add_argument("--out", type=Path, help="write JSON here, and a Markdown table beside it")
    args = parser.parse_args()
    rows = []
    for model, token_table in ((x, on) for x in args.models for on in {False, x in WITH_TOKEN_TABLE}):
        counts, reads = count(model, token_table=token_table), "a token table" if token_table else "word vectors"
        each = ", ".join(f"{name} {times}" for name, times in counts.most_common())
        rows.append({"model": model, "reads": reads, "launches": counts.total(), "by_name": each})
    print(table := markdown_table(rows))
    if args.out:
        save(args.out, rows, torch.device("cpu"))
        args.out.with_suffix(".md").write_text(table + "\n")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
