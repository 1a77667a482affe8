"""Keeps cuDNN's LSTM in full fp32, forward and backward.

By default PyTorch lets cuDNN round fp32 inputs to TF32, which keeps 10 bits, though it does not let matmuls do so.
cuDNN takes that choice from a global setting at each call, so the setting is changed for the call and put back.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import torch
import torch.backends.cudnn.rnn
from torch import Tensor

from fused_kernels.derivatives import wants_gradient
from fused_kernels.internals import unobserved
from fused_kernels.launch import dot_precision

# A level that was never set follows the one before it, and nothing can return cuDNN's LSTM to that state once it has
# been set. So the levels are changed from the most general, and only until the change reaches the LSTM.
_LEVELS: tuple[Any, ...] = torch.backends, torch.backends.cudnn, torch.backends.cudnn.rnn


class _Setting:
    """cuDNN's TF32 setting. Calls in several threads share one change of it, and the last to end undoes it."""

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._replaced: list[tuple[Any, str]] = []

    @contextmanager
    def without_tf32(self) -> Iterator[None]:
        try:
            with self._lock:
                self._calls += 1
                for level in _LEVELS:
                    if _LEVELS[-1].fp32_precision == "tf32" and level.fp32_precision != "ieee":
                        self._replaced.append((level, level.fp32_precision))
                        level.fp32_precision = "ieee"
            yield
        finally:
            with self._lock:
                self._calls -= 1
                while self._replaced and not self._calls:
                    level, precision = self._replaced.pop()
                    level.fp32_precision = precision


_setting = _Setting()


def uses_cudnn(x: Tensor) -> bool:
    return x.is_cuda and torch.backends.cudnn.enabled


def as_precise_as_matmuls(run: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
    """`run(*inputs)`, in which cuDNN's LSTM rounds to TF32 only if matmuls may, now and in the backward pass.

    A graph that is being traced or compiled gets the plain call, as it can hold no change of a setting.
    """
    x = inputs[0]
    if x.dtype != torch.float32 or not uses_cudnn(x) or not unobserved(inputs) or dot_precision(x.dtype) == "tf32":
        return run(*inputs)
    aliases = [each.view_as(each) for each in inputs]  # where the inner backward pass stops
    with _setting.without_tf32():
        results = run(*aliases)
    return _InnerBackward.apply(aliases, results, *inputs) if wants_gradient(inputs) else results


class _InnerBackward(torch.autograd.Function):
    """Runs the results' own backward pass with TF32 off. Hooks could not restore the setting after an error."""

    @staticmethod
    def forward(ctx: Any, aliases: list[Tensor], results: tuple[Tensor, ...], *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.save_for_backward(*results, *aliases)  # so the inner graph is freed when the outer one is
        return tuple(result.detach() for result in results)

    @staticmethod
    def backward(ctx: Any, *d_results: Tensor) -> tuple[Tensor | None, ...]:
        saved, wanted = ctx.saved_tensors, ctx.needs_input_grad[2:]
        results, aliases = saved[: len(d_results)], list(compress(saved[len(d_results) :], wanted))
        with _setting.without_tf32():
            found = torch.autograd.grad(
                results, aliases, d_results, retain_graph=True, create_graph=torch.is_grad_enabled()
            )
        gradients = iter(found)
        return None, None, *(next(gradients) if on else None for on in wanted)
