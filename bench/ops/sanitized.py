"""What runs under compute-sanitizer: small calls of our kernels, or a fault that it must find."""

import sys

import torch
import triton
import triton.language as tl

from bench.harness import machine, workloads
from bench.harness.models import MODELS, READER, Models
from bench.ops.sanitizer import FINISHED, PLANTED
from fused_kernels import cases, selfcheck


@triton.jit
def planted_overrun(values: tl.tensor) -> None:
    tl.store(values + tl.arange(0, 4), 1.0)


def workload() -> None:
    """Run each public op by itself, and then training steps, which reach the private ops."""
    backend, where = machine.backend(), (machine.device(), machine.dtype())
    for op in cases.PUBLIC:
        selfcheck.check(op, cases.Sizes(), backend, *where)
    # Separate kernels serve a layer too wide to stay on chip, and a context long enough to be split.
    selfcheck.check("lstm", cases.Sizes(hidden_size=136), backend, *where)
    long = cases.of("coattention").benchmark(torch.tensor([587, 9]), torch.tensor([11, 3]), *where)
    long.ours(backend)(*(x.requires_grad_() for x in long.inputs)).sum().backward()
    for name in MODELS:
        models = Models.of(workloads.examples(5, context_words=37), 5, 1, name)  # sizes that fill no tile
        models.training(READER, models.reader)()


if __name__ == "__main__":
    if PLANTED in sys.argv:
        planted_overrun[(1,)](torch.zeros(3, device="cuda"))
    else:
        workload()
    torch.cuda.synchronize()
    print(FINISHED)
