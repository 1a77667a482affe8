"""A quick comparison of each kernel with its eager version, on this machine."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from fused_kernels import cases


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
    """A coarse test that tells a wrong kernel from a right one. The test suite holds the tight rule."""
    pairs = [(ours.double(), truth.to(ours.device).double()) for ours, truth in zip(actual, reference, strict=True)]
    errors = torch.stack([(ours - truth).norm() / truth.norm().clamp(min=1e-12) for ours, truth in pairs])
    return Comparison(float(errors.max()), max(8 * torch.finfo(dtype).eps, 5e-3))  # TF32 keeps 10 bits


def check(op: str, sizes: cases.Sizes, kernels: str, device: torch.device, dtype: torch.dtype) -> Comparison:
    """A backend's kernels in `dtype` on `device` against eager in fp32 on the CPU: the result and every gradient."""
    found = []
    for backend, where, precision in ((kernels, device, dtype), ("eager", torch.device("cpu"), torch.float32)):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            with torch.autocast(where.type, precision, enabled=precision != torch.float32):
                result, inputs = cases.of(cases.FOLDERS[op]).check(sizes, backend, where)
            found.append([result.detach(), *torch.autograd.grad(result, inputs, torch.randn(result.shape).to(result))])
    return compare(found[0], found[1], dtype)
