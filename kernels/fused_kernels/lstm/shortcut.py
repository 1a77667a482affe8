"""Plain inference on a CPU, with as little Python as can be.

One frame of a stream takes the kernel a few microseconds, and the general path far longer. This path knows a single
case. It declines anything else, bad input too, and leaves the general path to explain what is wrong with it.
"""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn

from fused_kernels.backend import choose
from fused_kernels.lstm.forms import State
from fused_kernels.lstm.layer import checked_lengths
from fused_kernels.lstm.roles import Shape, names_by_role, quantized_shape

_CPU = torch.device("cpu")
_ORDINARY = frozenset((Tensor, nn.Parameter))
_MOST_STACKS = 256

_settings = attrgetter("input_size", "hidden_size", "proj_size", "num_layers", "bidirectional", "bias", "backend")
_metadata = attrgetter("shape", "dtype", "is_cpu")

# Checked weights, by all that was checked: a module's settings, and the name, address and layout of each tensor.
_stacks: dict[tuple[Any, ...], Any] = {}


def infer(
    module: Any, weights: Mapping[str, Any], rounded: bool, x: Any, hx: Any, lengths: Any
) -> tuple[Tensor, State] | None:
    """What the module's call gives, or None. PyTorch must be in its `plain_mode`, and nothing may want a gradient."""
    stack = _stack_of(module, weights, rounded) if _is_plain(x) else None
    call = None if stack is None else stack.call_for(x.shape, not module.batch_first)
    if stack is None or call is None:
        return None
    state: tuple[Tensor, ...] = ()
    if hx is not None:
        if type(hx) not in (tuple, list) or len(hx) != 2:
            return None
        h_0, c_0 = hx
        if not (_is_plain(h_0) and _is_plain(c_0) and h_0.shape == call.h and c_0.shape == call.c):
            return None
        state = h_0.contiguous(), c_0.contiguous()
    if lengths is not None:
        if x.dim() != 3 or type(lengths) is not Tensor:
            return None
        lengths = checked_lengths(lengths, x if module.batch_first else x.transpose(0, 1))
    return stack.run(call, x.contiguous(), state, lengths, weights)


def _is_plain(x: Any) -> bool:
    return type(x) in _ORDINARY and x.is_cpu and x.dtype is torch.float32


def _stack_of(module: Any, weights: Mapping[str, Any], rounded: bool) -> Any:
    """The module's `Stack`, or None if the CPU's kernel is not to read these weights where they lie."""
    tensors = weights.values()
    if not (_ORDINARY.issuperset(map(type, tensors)) and all(map(Tensor.is_contiguous, tensors))):
        return None
    key = *_settings(module), *weights, *map(_metadata, tensors), *map(Tensor.data_ptr, tensors)
    stack = _stacks.get(key)
    if stack is None:
        in_fp32 = all(map(_is_plain, tensors))
        if not (rounded or in_fp32) or choose("LSTM", module.backend, _CPU, torch.float32) != "numba":
            return None
        from fused_kernels.lstm.cpu.stacks import Stack  # which takes Numba, and may compile

        if len(_stacks) >= _MOST_STACKS:
            _stacks.clear()
        stack = _stacks[key] = Stack(_layers(module, weights, rounded))
    return stack


def _layers(module: Any, weights: Mapping[str, Any], rounded: bool) -> list[tuple[Shape, list[Tensor | None]]]:
    """Each layer's shape, and its tensors by role."""
    D, H, P = 1 + module.bidirectional, module.hidden_size, module.proj_size or module.hidden_size
    layers, inputs = [], module.input_size
    for names in names_by_role(module.num_layers, D, module.bias, P < H, rounded):
        tensors = [None if name is None else weights[name] for name in names]
        layers.append((quantized_shape(D, inputs, H, P, tensors[0]) if rounded else Shape(D, inputs, H, P), tensors))
        inputs = D * P
    return layers
