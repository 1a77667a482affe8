"""From an op's backends to one differentiable PyTorch operator.

A backend is a module in the op's folder, imported only when it runs: `fused.py` for Triton and `cpu.py` for Numba.

    forward(*inputs)                            -> the results, then what it saves for backward
    backward(d_results, saved, wanted, *inputs) -> a gradient for each input, or None where it is not wanted

Both get contiguous tensors. Numba's get fp32, so their callers round the results to a narrower dtype.
"""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from itertools import compress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fused_kernels.backend import preferred, transforming
from fused_kernels.checks import cast, without_autocast
from fused_kernels.cpu import threads  # noqa: F401  (it must hear of a fork that comes before the first kernel)

# `torch.library.custom_op` would do the registering, but its first call imports the compiler, which takes two seconds.
_LIBRARY = torch.library.Library("fused_reader", "FRAGMENT")
_MODULES = {"triton": "fused", "numba": "cpu"}
_PLAIN = (Tensor, torch.nn.Parameter)


class Call(NamedTuple):
    op: "Op"
    asked: str
    inputs: list[Any]


recorded: ContextVar[list[Call] | None] = ContextVar("recorded", default=None)  # for the self-check


class Op:
    """`definition` gives the `results` in plain PyTorch. `shapes` gives empty tensors like a backend's `forward` does.

    Both take the op's inputs, and `shapes` then the backend's name. Its annotations are the operator's schema.
    """

    def __init__(
        self,
        name: str,
        definition: Callable[..., Any],
        shapes: Callable[..., list[Tensor]],
        results: int = 1,
        modules: dict[str, str] = _MODULES,
    ) -> None:
        self.name, self._definition, self._shapes, self._results = name, definition, shapes, results
        folder = shapes.__module__.rpartition(".")[0]
        self._module = cache(lambda asked, device: import_module(f"{folder}.{modules[preferred(asked, device)]}"))
        schema = torch.library.infer_schema(shapes, mutates_args=())
        self._forward = _register(name, schema, self._run_forward, self._forward_shapes)
        self._backward = _register(
            f"{name}_backward",
            f"(Tensor?[] d_results, Tensor[] saved, bool[] wanted, {schema[1:]}",
            self._run_backward,
            _gradient_shapes,
        )
        torch.library.register_autograd(self._forward, self._differentiate, setup_context=self._save, lib=_LIBRARY)

        def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, ...]:
            self._save(ctx, arguments, output := self._run_dense(arguments[:-1], arguments[-1]))
            return tuple(output)

        methods = {"forward": forward, "backward": lambda ctx, *gradients: self._differentiate(ctx, list(gradients))}
        self._direct: Any = type(name, (torch.autograd.Function,), {k: staticmethod(v) for k, v in methods.items()})

    def __call__(self, chosen: str, asked: str, *inputs: Any) -> Sequence[Tensor]:
        """The results, from the backend that `choose` gave for the one that was asked for."""
        with without_autocast(inputs[0].device):
            if chosen == "eager":
                return self.defined(*inputs)
            # Copied here, a strided input is saved as its copy and not copied again for backward.
            dense = _dense(inputs, torch.float32 if chosen == "numba" else None)
            if not unobserved(dense):
                return self._forward(*dense, asked)[: self._results]
            if wants_gradient(dense):
                return self._direct.apply(*dense, asked)[: self._results]
            return self._run_dense(dense, asked)[: self._results]

    def defined(self, *inputs: Any) -> Sequence[Tensor]:
        results = self._definition(*inputs)
        return [results] if isinstance(results, Tensor) else results

    def _forward_shapes(self, *arguments: Any) -> list[Tensor]:
        return self._shapes(*arguments[:-1], preferred(arguments[-1], arguments[0].device))

    def _run_forward(self, *arguments: Any) -> list[Tensor]:
        return self._run_dense(_dense(arguments[:-1]), arguments[-1])

    def _run_dense(self, inputs: Sequence[Any], asked: str) -> list[Tensor]:
        if (calls := recorded.get()) is not None:
            calls.append(Call(self, asked, [x.detach().clone() if isinstance(x, Tensor) else x for x in inputs]))
        return self._module(asked, inputs[0].device).forward(*inputs)

    def _run_backward(self, d_results: list[Any], saved: list[Tensor], wanted: list[bool], *arguments: Any) -> Any:
        *inputs, asked = _dense(arguments)
        backend = self._module(asked, inputs[0].device)
        with without_autocast(inputs[0].device):
            gradients = backend.backward(_dense(d_results), _dense(saved), wanted, *inputs)
        return [cast(gradient, x.dtype) for gradient, x, on in zip(gradients, inputs, wanted, strict=False) if on]

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
        ctx.mark_non_differentiable(*output[self._results :])
        ctx.set_materialize_grads(False)
        ctx.constants = [None if isinstance(x, Tensor) else x for x in inputs]
        ctx.wanted = [isinstance(x, Tensor) and x.requires_grad for x in inputs[:-1]]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in inputs), *output[self._results :])

    def _differentiate(self, ctx: Any, gradients: list[Tensor | None]) -> tuple[Tensor | None, ...]:
        tensors, d_results = ctx.saved_tensors, gradients[: self._results]
        *inputs, asked = (constant if x is None else x for constant, x in zip(ctx.constants, tensors, strict=False))
        given = [d for d in d_results if d is not None]
        if not given:
            return (None,) * len(ctx.constants)
        transformed = transforming() or any(map(torch._C._functorch.is_legacy_batchedtensor, given))
        if asked == "auto" and (transformed or torch.is_grad_enabled()):
            found = self._through_definition(d_results, ctx.wanted, inputs)
        elif transformed:
            raise _no_derivative(self.name, asked, "batched or forward-mode gradient")
        else:
            backward = self._run_backward if unobserved((*given, *inputs)) else self._backward
            with torch.no_grad():
                found = backward(d_results, list(tensors[len(ctx.constants) :]), ctx.wanted, *inputs, asked)
            if torch.is_grad_enabled():
                error = _no_derivative(self.name, asked, "second derivative")
                found = Refusal.apply(error, len(found), *found, *given, *compress(inputs, ctx.wanted))
        each = iter(found)
        return *(next(each) if on else None for on in ctx.wanted), None

    def _through_definition(self, d_results: list[Any], wanted: list[bool], inputs: list[Any]) -> Sequence[Any]:
        """Gradients that can be differentiated again, at the price of an eager forward pass."""
        again = torch.is_grad_enabled()
        with torch.enable_grad(), without_autocast(inputs[0].device):
            # An alias keeps out what reaches one input through another, or through being passed twice.
            inputs = [x.view_as(x) if on else x for x, on in zip(inputs, wanted, strict=True)]
            pairs = [(x, d) for x, d in zip(self.defined(*inputs), d_results, strict=True) if d is not None]
            if not (pairs := [(x, d) for x, d in pairs if x.requires_grad]):
                return [None] * sum(wanted)
            results, incoming = zip(*pairs, strict=True)
            leaves = list(compress(inputs, wanted))
            return torch.autograd.grad(results, leaves, incoming, create_graph=again, allow_unused=True)


def unobserved(values: Sequence[Any]) -> bool:
    """Whether a call can skip the dispatcher, which takes longer than a small kernel: nothing traces or wraps it."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack():
        return False
    for x in values:  # a generator would take twice as long
        if x.is_meta if type(x) in _PLAIN else isinstance(x, Tensor):
            return False
    return not torch._C._is_torch_function_mode_enabled()


def wants_gradient(values: Sequence[Any]) -> bool:
    return torch.is_grad_enabled() and any(isinstance(x, Tensor) and x.requires_grad for x in values)


class Refusal(torch.autograd.Function):
    """Passes on the first `count` tensors, and raises if they are differentiated by any of the rest."""

    @staticmethod
    def forward(ctx: Any, error: Exception, count: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.error = error
        return tuple(tensor.detach() for tensor in tensors[:count])

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise ctx.error


def _no_derivative(op: str, backend: str, kind: str) -> RuntimeError:
    return RuntimeError(f'the {backend} kernel of {op} has no {kind}; use backend="auto" or backend="eager"')


def _register(name: str, schema: str, run: Callable[..., Any], shapes: Callable[..., Any]) -> Any:
    untraced = torch._disable_dynamo(lambda *args: run(*args))  # it sets an attribute, which a method refuses
    _LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(
        name, lambda *args: (untraced if "torch._dynamo" in sys.modules else run)(*args), "CompositeExplicitAutograd"
    )
    torch.library.register_fake(f"fused_reader::{name}", shapes, lib=_LIBRARY)
    return getattr(torch.ops.fused_reader, name).default


def _gradient_shapes(d_results: list[Any], saved: list[Tensor], wanted: list[bool], *inputs: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in compress(inputs, wanted)]


def _dense(values: Sequence[Any], dtype: torch.dtype | None = None) -> list[Any]:
    """With `dtype`, floats also become that."""
    return [
        (x if dtype in (None, x.dtype) or not x.is_floating_point() else x.to(dtype)).contiguous()
        if isinstance(x, Tensor)
        else x
        for x in values
    ]
