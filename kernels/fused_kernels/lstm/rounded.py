"""One LSTM layer in integers, and the operator that stands for it in a recorded graph. D is the number of directions.

A tracer would unroll the definition's loop, and its graph would then be wrong at any other length.

`weights` has each direction's tensors in turn: weight_ih and its scales, weight_hh and its scales, the summed biases if
the layer has any, and weight_hr and its scales if it projects.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from fused_kernels.backend import choose
from fused_kernels.checks import check_tensor, without_autocast
from fused_kernels.internals import transforming, unobserved
from fused_kernels.lstm import eager
from fused_kernels.lstm.roles import by_role, may_stay_exact, quantized_shape
from fused_kernels.ops import register

_CPU = torch.device("cpu")


def no_gradient() -> RuntimeError:
    return RuntimeError("a quantized LSTM has no gradient: train the original, or call this under torch.no_grad()")


def layer(
    x: Tensor, lengths: Tensor | None, h_0: Tensor | None, c_0: Tensor | None, weights: list[Tensor], D: int,
    gates_given: bool, backend: str,
) -> Sequence[Tensor]:  # fmt: skip
    """The output, h_n and c_n, from fp32 tensors. With `gates_given`, x is already projected."""
    run = _run if transforming() or unobserved([x, *weights]) else _operator
    return run(x, lengths, h_0, c_0, weights, D, gates_given, backend)


def _run(
    x: Tensor, lengths: Tensor | None, h_0: Tensor | None, c_0: Tensor | None, weights: list[Tensor], D: int,
    gates_given: bool, backend: str,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    B, T, _ = x.shape
    if lengths is None:
        lengths = torch.full((B,), T, device=_CPU)
    directions = _directions(weights, D)
    _check_inputs(x, lengths, h_0, c_0, weights, D, gates_given)
    if choose("LSTM", backend, _CPU, torch.float32) == "eager":
        with without_autocast(_CPU):
            return eager.rounded_layer(directions, x, lengths, h_0, c_0, gates_given)
    from fused_kernels.lstm.cpu.launches import walk  # which takes Numba, and may compile

    inputs, H, P = _sizes(weights)
    roles: list[tuple[Tensor | None, ...]] = []
    for (w_ih, s_ih), (w_hh, s_hh), bias, projection in directions:
        if gates_given:
            roles.append((None, w_hh, None, None, None, s_hh, *(projection or ())))
        else:
            roles.append((w_ih, w_hh, bias, None, s_ih, s_hh, *(projection or ())))
    h_0, c_0 = (None if part is None else part.contiguous() for part in (h_0, c_0))
    shape = quantized_shape(D, 0 if gates_given else inputs, H, P, roles[0][0])
    output, h_n, c_n = walk(shape, by_role(roles), x.contiguous(), lengths, h_0, c_0)
    return output, h_n, c_n


def _sizes(weights: list[Tensor]) -> tuple[int, int, int]:
    """The inputs, the units and the outputs of one direction."""
    return weights[0].shape[1], weights[2].shape[0] // 4, weights[2].shape[1]


def _check_inputs(
    x: Tensor, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, weights: list[Tensor], D: int, gates_given: bool
) -> None:
    """A traced graph has none of its module's checks, and the kernel would run past a tensor that is too small."""
    (inputs, H, P), (B, _, width) = _sizes(weights), x.shape
    if width != (4 * D * H if gates_given else inputs):
        raise ValueError(f"input must have {4 * D * H if gates_given else inputs} features, got {width}")
    if lengths.shape != (B,):
        raise ValueError(f"lengths must have shape [{B}], got {list(lengths.shape)}")
    for name, part, shape in (("h_0", h_0, (D, B, P)), ("c_0", c_0, (D, B, H))):
        if part is not None and part.shape != shape:
            raise ValueError(f"{name} must have shape {list(shape)}, got {list(part.shape)}")


def _directions(weights: list[Tensor], D: int) -> list[eager.Rounded]:
    """The tensors by direction and role. They are checked, as a hook or a wrapper may have replaced one."""

    def matrix(name: str, pair: list[Tensor], rows: int, columns: int) -> tuple[Tensor, Tensor]:
        exact = (torch.float32,) if name == "weight_ih" and may_stay_exact(inputs, H) else ()
        check_tensor(f"a quantized LSTM's {name}", pair[0], (rows, columns), (torch.int8, *exact))
        check_tensor(f"a quantized LSTM's {name}_scale", pair[1], (rows,), (torch.float32,))
        return pair[0], pair[1]

    (inputs, H, P), count, found = _sizes(weights), len(weights) // D, []
    for first in range(0, len(weights), count):
        own = weights[first : first + count]
        bias = own.pop(4) if count % 2 else None
        if bias is not None:
            check_tensor("a quantized LSTM's bias", bias, (4 * H,), (torch.float32,))
        w_ih, w_hh = matrix("weight_ih", own[:2], 4 * H, inputs), matrix("weight_hh", own[2:4], 4 * H, P)
        found.append((w_ih, w_hh, bias, matrix("weight_hr", own[4:], P, H) if own[4:] else None))
    return found


def _shapes(
    x: Tensor, lengths: Tensor | None, h_0: Tensor | None, c_0: Tensor | None, weights: list[Tensor], D: int,
    gates_given: bool, backend: str,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    (B, T, _), (_, H, P) = x.shape, _sizes(weights)
    return x.new_empty(B, T, D * P), x.new_empty(D, B, P), x.new_empty(D, B, H)


def _refuse(*_: Any) -> NoReturn:
    raise no_gradient()


_operator = register("quantized_lstm" + torch.library.infer_schema(_shapes, mutates_args=()), _run, _shapes)
torch.library.register_autograd(_operator, _refuse)
