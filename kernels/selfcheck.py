"""A quick comparison of each kernel with its eager version, on this machine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from kernels import BiLSTM, char_cnn, coattention, span_scores

# A backend's name to the op's result and the tensors to differentiate it by.
Case = Callable[[str, torch.device], tuple[Tensor, list[Tensor]]]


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


def check(case: Case, device: torch.device, dtype: torch.dtype) -> Comparison:
    """Triton in `dtype` on `device` against eager in fp32 on the CPU: the result and every gradient."""
    found = []
    for backend, where, precision in (("triton", device, dtype), ("eager", torch.device("cpu"), torch.float32)):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            with torch.autocast(where.type, precision, enabled=precision != torch.float32):
                result, inputs = case(backend, where)
            found.append([result.detach(), *torch.autograd.grad(result, inputs, torch.randn(result.shape).to(result))])
    return compare(found[0], found[1], dtype)


def _coattention(width: int, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    context, question = (torch.randn(2, length, width).to(device).requires_grad_() for length in (70, 12))
    masks = [(torch.arange(length) < torch.tensor([[length], [5]])).to(device) for length in (70, 12)]
    return coattention(context, question, masks[0], masks[1], scale=width**-0.5, backend=backend), [context, question]


def _char_cnn(V: int, E: int, K: int, F: int, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    ids = torch.randint(V, (20, 16)) * (torch.arange(16) < torch.randint(0, 17, (20, 1)))
    # Quarters are exact in every dtype, so that rounding cannot change which window wins.
    table, weight, bias = (
        (torch.randint(-2, 3, shape) / 4).to(device).requires_grad_() for shape in ((V, E), (F, E, K), (F,))
    )
    return char_cnn(ids.to(device, torch.int32), table, weight, bias, backend=backend), [table, weight, bias]


def _bilstm(hidden_size: int, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    lstm, x = BiLSTM(16, hidden_size, backend).to(device), torch.randn(3, 5, 16).to(device).requires_grad_()
    return lstm(x, torch.tensor([5, 2, 4]))[0], [x, *lstm.parameters()]


def _span_scores(width: int, max_length: int, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    # Eighths are exact in every dtype, so that rounding cannot switch a ReLU.
    start, end, weight = (
        (torch.randint(-8, 9, shape) / 8).to(device).requires_grad_() for shape in (*[(2, 16, width)] * 2, (width,))
    )
    mask = (torch.arange(16) < torch.tensor([[16], [5]])).to(device)
    scores = span_scores(start, end, weight, mask, max_length=max_length, backend=backend)
    return scores.nan_to_num(float("nan"), neginf=-1.0), [start, end, weight]


def cases(
    hidden_size: int = 100, characters: tuple[int, int, int, int] = (250, 8, 5, 100), max_span: int = 30
) -> dict[str, Case]:
    """A small case for each op, at a model's sizes. `characters` is V, E, K and F."""
    return {
        "coattention": partial(_coattention, 2 * hidden_size),
        "char_cnn": partial(_char_cnn, *characters),
        "BiLSTM": partial(_bilstm, hidden_size),
        "span_scores": partial(_span_scores, hidden_size, max_span),
    }
