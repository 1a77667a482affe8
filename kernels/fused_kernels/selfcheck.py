"""A quick comparison of each kernel with its eager version, on this machine."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fused_kernels import cases
from fused_kernels.backend import preferred
from fused_kernels.launch import dot_precision
from fused_kernels.ops import Call, recorded


@dataclass(frozen=True)
class Comparison:
    error: float  # the worst relative distance from the reference
    allowed: float

    @property
    def passed(self) -> bool:
        return self.error <= self.allowed  # False for NaN

    def __str__(self) -> str:
        return f"relative error {self.error:.1e}, allowed {self.allowed:.1e}"


def compare(actual: Iterable[Tensor], reference: Iterable[Tensor], dtype: torch.dtype) -> Comparison:
    """Compare results coarsely, to tell a wrong kernel from a right one. The test suite has the tight tolerances."""
    pairs = [(ours.double(), truth.to(ours.device).double()) for ours, truth in zip(actual, reference, strict=True)]
    errors = torch.stack([(ours - truth).norm() / truth.norm().clamp(min=1e-12) for ours, truth in pairs])
    return Comparison(float(errors.max()), max(8 * torch.finfo(dtype).eps, 5e-3))  # TF32 keeps 10 bits


def check(op: str, sizes: cases.Sizes, kernels: str, device: torch.device, dtype: torch.dtype) -> Comparison:
    """Compare an op's result and gradients, from `kernels` in `dtype` on `device`, with eager fp32 on the CPU."""
    found = []
    for backend, where, precision in ((kernels, device, dtype), ("eager", torch.device("cpu"), torch.float32)):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            with torch.autocast(where.type, precision, enabled=precision != torch.float32):
                result, inputs = cases.of(op).check(sizes, backend, where)
            gradients = torch.autograd.grad(result, inputs, torch.randn(result.shape).to(result)) if inputs else ()
            found.append([result.detach(), *gradients])
    return compare(found[0], found[1], dtype)


@contextmanager
def recording() -> Iterator[list[Call]]:
    """Record the kernel calls that this thread makes inside the `with` block."""
    calls: list[Call] = []
    before = recorded.set(calls)
    try:
        yield calls
    finally:
        recorded.reset(before)


def repeat(call: Call, with_gradients: bool) -> Comparison:
    """Repeat a recorded call against its definition in float64, and return the comparison of its worst tensor.

    The allowed error is twice the definition's own rounding error.

    Definitions run on the CPU, so they need nothing of the GPU. Each call gets the same inputs in all three runs, so
    errors do not add up through a network, and a near-tie cannot send two runs different ways.
    """
    device = call.inputs[0].device
    dtypes = [getattr(x, "dtype", x) for x in call.inputs if _is_float(x) or isinstance(x, torch.dtype)]
    dtype = min(dtypes, key=lambda each: each.itemsize)

    def run(inputs: list[Any], kernel: bool) -> list[Tensor]:
        inputs = [x.detach().requires_grad_(with_gradients) if _is_float(x) else x for x in inputs]
        with torch.set_grad_enabled(with_gradients):
            found = call.op(preferred(call.asked, device), call.asked, *inputs) if kernel else call.op.defined(*inputs)
        results = [x.detach() for x in found]
        if with_gradients:
            random = torch.Generator().manual_seed(0)
            incoming = [torch.randn(x.shape, generator=random).to(dtype).to(x) for x in found]
            results += torch.autograd.grad(found, [x for x in inputs if _is_float(x)], incoming)
        return [x.cpu().double().nan_to_num(torch.nan, torch.inf, 0.0) for x in results]  # -inf marks padding

    on_cpu = [x.cpu() if isinstance(x, Tensor) else x for x in call.inputs]
    wide = [x.double() if _is_float(x) else torch.float64 if isinstance(x, torch.dtype) else x for x in on_cpu]
    tf32 = device.type == "cuda" and dot_precision(dtype) == "tf32"
    floor = 5e-3 if tf32 else max(torch.finfo(dtype).eps, 1e-4)
    comparisons = []
    for ours, plain, exact in zip(run(call.inputs, True), run(on_cpu, False), run(wide, False), strict=True):
        error, own = (float((x - exact).norm() / exact.norm().clamp(min=1e-6)) for x in (ours, plain))
        comparisons.append(Comparison(error, max(2 * own, floor)))
    return max(comparisons, key=lambda each: (not each.passed, each.error / each.allowed))


def _is_float(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()
