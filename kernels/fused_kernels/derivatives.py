"""An op's derivatives. The backend gives the first; others come from the eager definition, or raise a clear error."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Protocol

import torch
from torch import Tensor

from fused_kernels.checks import without_autocast
from fused_kernels.internals import is_batched, transforming


class Differentiable(Protocol):
    name: str
    results: int

    def defined(self, *inputs: Any) -> Sequence[Tensor]: ...

    def backward(self, d_results: list[Any], saved: list[Tensor], wanted: list[bool], *arguments: Any) -> Any: ...


def wants_gradient(values: Sequence[Any]) -> bool:
    return torch.is_grad_enabled() and any(isinstance(x, Tensor) and x.requires_grad for x in values)


def save(op: Differentiable, ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    """Save what backward needs in `ctx`.

    The last of `inputs` is the backend that was asked for. `output` is the results, then what the backend saved.
    """
    ctx.mark_non_differentiable(*output[op.results :])
    ctx.set_materialize_grads(False)
    ctx.constants = [None if isinstance(x, Tensor) else x for x in inputs]
    ctx.wanted = [isinstance(x, Tensor) and x.requires_grad for x in inputs[:-1]]
    ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in inputs), *output[op.results :])


def differentiate(op: Differentiable, ctx: Any, gradients: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    tensors, d_results = ctx.saved_tensors, list(gradients[: op.results])
    *inputs, asked = (constant if x is None else x for constant, x in zip(ctx.constants, tensors, strict=False))
    given = [d for d in d_results if d is not None]
    if not given:
        return (None,) * len(ctx.constants)
    transformed = transforming() or any(map(is_batched, given))
    if asked == "auto" and (transformed or torch.is_grad_enabled()):
        found = _through_definition(op, d_results, ctx.wanted, inputs)
    elif transformed:
        raise _no_derivative(op.name, asked, "batched or forward-mode gradient")
    else:
        with torch.no_grad():
            found = op.backward(d_results, list(tensors[len(ctx.constants) :]), ctx.wanted, *inputs, asked)
        if torch.is_grad_enabled():
            error = _no_derivative(op.name, asked, "second derivative")
            found = Refusal.apply(error, len(found), *found, *given, *compress(inputs, ctx.wanted))
    each = iter(found)
    return *(next(each) if on else None for on in ctx.wanted), None


def _through_definition(op: Differentiable, d_results: list[Any], wanted: list[bool], inputs: list[Any]) -> Any:
    """Gradients that can be differentiated again, at the price of an eager forward pass."""
    again = torch.is_grad_enabled()
    with torch.enable_grad(), without_autocast(inputs[0].device):
        # Aliases keep out a gradient that reaches one input through another, or through its being passed twice.
        inputs = [x.view_as(x) if on else x for x, on in zip(inputs, wanted, strict=True)]
        pairs = [(x, d) for x, d in zip(op.defined(*inputs), d_results, strict=True) if d is not None]
        if not (pairs := [(x, d) for x, d in pairs if x.requires_grad]):
            return [None] * sum(wanted)
        results, incoming = zip(*pairs, strict=True)
        leaves = list(compress(inputs, wanted))
        return torch.autograd.grad(results, leaves, incoming, create_graph=again, allow_unused=True)


class Refusal(torch.autograd.Function):
    """Returns the first `count` tensors unchanged, and raises `error` if backward goes through them."""

    @staticmethod
    def forward(ctx: Any, error: Exception, count: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.error = error
        return tuple(tensor.detach() for tensor in tensors[:count])

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise ctx.error


def _no_derivative(op: str, backend: str, kind: str) -> RuntimeError:
    return RuntimeError(f'the {backend} kernel of {op} has no {kind}; use backend="auto" or backend="eager"')
