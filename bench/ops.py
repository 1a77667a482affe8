"""The four op benchmarks: each op's own case, on the batches of `workloads`, with every provider that can run here."""

from collections.abc import Iterator

import torch

from bench import harness, workloads
from bench.harness import BOTH, FORWARD, Case
from fused_kernels import cases as op_cases
from reader.model.runtime import keep_freed_memory

FOLDERS = {"coattn": "coattention", "charcnn": "char_cnn", "bilstm": "lstm", "spans": "span_scores"}
FALLBACK, COMPILED = "kernels, eager", "torch.compile"


def cases(folder: str, with_compile: bool) -> Iterator[Case]:
    device, dtype = harness.device_and_dtype()
    for name, lengths in workloads.shapes(device).items():
        made = op_cases.of(folder).benchmark(*lengths, device, dtype)
        providers = made.plain | {FALLBACK: made.ours("eager")}
        if with_compile and made.traceable:
            providers[COMPILED] = harness.compiled(made.plain["eager"])
        if (backend := harness.backend()) != "eager":
            providers[backend] = made.ours(backend)
        moved, flops = ({FORWARD: pair[0], BOTH: pair[1]} for pair in (made.least_bytes, made.least_flops))
        yield Case(name, made.inputs, providers, moved, flops, made.inexact)


def main(name: str, description: str | None) -> int:
    parser = harness.parser(description)
    parser.add_argument("--compile", action="store_true", help="time torch.compile on a CPU too, which takes minutes")
    args = parser.parse_args()
    torch.manual_seed(0)
    keep_freed_memory()  # or the provider that allocates most would be timed mainly on its page faults
    chosen = cases(FOLDERS[name], args.compile or torch.cuda.is_available())
    return harness.record(name, (row for case in chosen for row in harness.measure(case)), args.out)
