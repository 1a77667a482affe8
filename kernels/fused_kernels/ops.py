"""Makes one differentiable PyTorch operator from an op's backends.

A backend is a module in the op's folder, imported only when it runs: `triton` for a GPU and `cpu` for Numba. Where a
folder has several operators, each backend is a folder with a module for each.

    forward(*inputs)                            -> the results, then what it saves for backward
    backward(d_results, saved, wanted, *inputs) -> a gradient for each input, or None where it is not wanted

Both get contiguous tensors. Numba's backend gets fp32, so its callers round the results to a narrower dtype.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from itertools import compress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fused_kernels import derivatives
from fused_kernels.backend import MODULES, preferred
from fused_kernels.checks import cast, without_autocast
from fused_kernels.internals import unobserved, untraced

# `torch.library.custom_op` would do the registering, but its first call imports the compiler, which takes two seconds.
_LIBRARY = torch.library.Library("fused_reader", "FRAGMENT")


class Call(NamedTuple):
    op: "Op"
    asked: str
    inputs: list[Any]


recorded: ContextVar[list[Call] | None] = ContextVar("recorded", default=None)  # for the self-check


class Op:
    """A differentiable operator, made from an op's eager definition and the backends in its folder.

    `definition` computes the `results` outputs in plain PyTorch. `shapes` returns empty tensors like those of a
    backend's `forward`. Both take the op's inputs, and `shapes` also takes the backend's name. Its annotations are the
    operator's schema. Where the backends are folders, `part` names the module in them. In the methods, `arguments` are
    the inputs followed by the backend that was asked for.
    """

    def __init__(
        self, name: str, definition: Callable[..., Any], shapes: Callable[..., list[Tensor]], results: int = 1,
        part: str = "",
    ) -> None:  # fmt: skip
        self.name, self.definition, self.results = name, definition, results
        self.folder, self.part = shapes.__module__.rpartition(".")[0], part
        self.operator, self.backward_operator = _operators(self, shapes)
        self.function = _function(self)

    def __call__(self, chosen: str, asked: str, *inputs: Any) -> Sequence[Tensor]:
        """Run the op on the backend `chosen`, which `choose` gave for the backend `asked`, and return its results."""
        with without_autocast(inputs[0].device):
            if chosen == "eager":
                return self.defined(*inputs)
            # Copied here, a strided input is saved as its copy and not copied again for backward.
            dense = _dense(inputs, torch.float32 if chosen == "numba" else None)
            if not unobserved(dense):
                return self.operator(*dense, asked)[: self.results]
            if derivatives.wants_gradient(dense):
                return self.function.apply(*dense, asked)[: self.results]
            return _forward(self, dense, asked)[: self.results]

    def defined(self, *inputs: Any) -> Sequence[Tensor]:
        results = self.definition(*inputs)
        return [results] if isinstance(results, Tensor) else results

    def backward(self, d_results: list[Any], saved: list[Tensor], wanted: list[bool], *arguments: Any) -> Any:
        """The gradient of each input that `wanted` marks."""
        if unobserved((*d_results, *arguments)):
            return _backward(self, d_results, saved, wanted, *arguments)
        return self.backward_operator(d_results, saved, wanted, *arguments)


@cache
def _backend(op: Op, asked: str, device: torch.device) -> Any:
    return import_module(f"{op.folder}.{MODULES[preferred(asked, device)]}.{op.part}".rstrip("."))


def _forward(op: Op, inputs: Sequence[Any], asked: str) -> list[Tensor]:
    if (calls := recorded.get()) is not None:
        calls.append(Call(op, asked, [x.detach().clone() if isinstance(x, Tensor) else x for x in inputs]))
    return _backend(op, asked, inputs[0].device).forward(*inputs)


def _backward(op: Op, d_results: list[Any], saved: list[Tensor], wanted: list[bool], *arguments: Any) -> list[Tensor]:
    *inputs, asked = _dense(arguments)
    with without_autocast(device := inputs[0].device):
        gradients = _backend(op, asked, device).backward(_dense(d_results), _dense(saved), wanted, *inputs)
    return [cast(gradient, x.dtype) for gradient, x, on in zip(gradients, inputs, wanted, strict=False) if on]


def _function(op: Op) -> Any:
    """A `torch.autograd.Function` for the op, which avoids the dispatcher's overhead."""

    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, ...]:
        output = _forward(op, arguments[:-1], arguments[-1])
        derivatives.save(op, ctx, arguments, output)
        return tuple(output)

    methods = {"forward": forward, "backward": lambda ctx, *gradients: derivatives.differentiate(op, ctx, gradients)}
    return type(op.name, (torch.autograd.Function,), {name: staticmethod(x) for name, x in methods.items()})


def _operators(op: Op, shapes: Callable[..., list[Tensor]]) -> tuple[Any, Any]:
    """Register the op's forward and backward as the operators that tracers and `torch.compile` see."""
    schema = torch.library.infer_schema(shapes, mutates_args=())
    forward = register(
        op.name + schema,
        lambda *arguments: _forward(op, _dense(arguments[:-1]), arguments[-1]),
        lambda *arguments: shapes(*arguments[:-1], preferred(arguments[-1], arguments[0].device)),
    )
    backward = register(
        f"{op.name}_backward(Tensor?[] d_results, Tensor[] saved, bool[] wanted, {schema[1:]}",
        partial(_backward, op),
        lambda d_results, saved, wanted, *inputs: [x.new_empty(x.shape) for x in compress(inputs, wanted)],
    )
    differentiate, save = partial(derivatives.differentiate, op), partial(derivatives.save, op)
    torch.library.register_autograd(forward, differentiate, setup_context=save, lib=_LIBRARY)
    return forward, backward


def register(schema: str, run: Callable[..., Any], shapes: Callable[..., Any]) -> Any:
    """Register an operator of this package, which tracers record as one call."""
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, untraced(run), "CompositeExplicitAutograd")
    torch.library.register_fake(f"fused_reader::{name}", shapes, lib=_LIBRARY)
    return getattr(torch.ops.fused_reader, name).default


def _dense(values: Sequence[Any], dtype: torch.dtype | None = None) -> list[Any]:
    """The values with every tensor made contiguous. Floating tensors are also converted to `dtype`, if it is given."""
    return [
        (x if dtype in (None, x.dtype) or not x.is_floating_point() else x.to(dtype)).contiguous()
        if isinstance(x, Tensor)
        else x
        for x in values
    ]
