"""All that this package asks of PyTorch through private names. A new release of PyTorch can break only this file."""

import operator
import sys
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

_ORDINARY = (Tensor, torch.nn.Parameter)


def transforming() -> bool:
    """Whether forward mode or a transform of `torch.func` is under way. Neither can see into a kernel."""
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def is_batched(gradient: Tensor) -> bool:
    """Whether it came from `is_grads_batched=True`."""
    return torch._C._functorch.is_legacy_batchedtensor(gradient)


def unobserved(values: Sequence[Any]) -> bool:
    """Whether a call can skip the dispatcher, which takes longer than a small kernel: nothing traces or wraps it."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack():
        return False
    for x in values:  # a generator would take twice as long
        if x.is_meta if type(x) in _ORDINARY else isinstance(x, Tensor):
            return False
    return not torch._C._is_torch_function_mode_enabled()


def plain_mode() -> bool:
    """Whether operators simply run: nothing traces, wraps, transforms or autocasts them."""
    return unobserved(()) and not transforming() and not torch._C._is_any_autocast_enabled()


def autocasting(device: torch.device) -> bool:
    return torch._C._is_any_autocast_enabled() and device.type != "meta" and torch.is_autocast_enabled(device.type)


def add_each(first: Sequence[Tensor], second: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """In one launch."""
    return tuple(torch._foreach_add(tuple(first), tuple(second)))


def holds_its_weights(lstm: torch.nn.LSTM) -> bool:
    """Whether the weights that `nn.LSTM` would use are its own parameters, and none is computed or swapped in."""
    parameters = map(lstm._parameters.get, lstm._flat_weights_names, repeat(False))
    return all(map(operator.is_, lstm._flat_weights, parameters))


def hook_tables(module: torch.nn.Module) -> dict[str, Any]:
    """The attributes in which a module keeps its hooks and their options, by name."""
    return {name: vars(module)[name] for name in vars(torch.nn.Module()) if "hook" in name}


def forward_pre_hooks(module: torch.nn.Module) -> list[Any]:
    return list(module._forward_pre_hooks.values())


def mark_constant(function: Any) -> None:
    """All that `torch.compiler.assume_constant_result` does, less its two-second import of the compiler."""
    function._dynamo_marked_constant = True


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `torch.compiler.disable`, but it leaves the compiler unimported."""
    hidden = torch._disable_dynamo(lambda *args: function(*args))  # it sets an attribute, which a method refuses
    return lambda *args: (hidden if "torch._dynamo" in sys.modules else function)(*args)
