"""What `quantize` takes over from a module besides its parameters: weights that are computed, hooks and attributes."""

import copy
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from fused_kernels.internals import forward_pre_hooks, hook_tables

_WEIGHT_HOOKS = (BasePruningMethod, SpectralNorm, WeightNorm)  # each sets one weight before every call

Memo = dict[int, Any]  # the memo of `copy.deepcopy`: each object's copy, by the object's id


def computed_tensors(module: nn.Module) -> Memo:
    """Copies of the weights that hooks last computed, which `copy.deepcopy` refuses because they are not leaves."""
    values = (value for each in module.modules() for value in vars(each).values())
    return {id(x): x.detach().clone() for x in values if isinstance(x, Tensor) and not x.is_leaf}


@torch.no_grad()
def weights_in_use(lstm: nn.Module, names: Sequence[str], where: str) -> dict[str, Tensor]:
    """The named weights as a call in evaluation mode would compute them. `lstm` is left as it was.

    Under pruning, `weight_norm` or `spectral_norm`, the attribute holds only what the last call used.
    """
    stand_in: Any = SimpleNamespace(training=False)
    vars(stand_in).update(lstm.named_parameters(recurse=False, remove_duplicate=False))
    vars(stand_in).update(lstm.named_buffers(recurse=False, remove_duplicate=False))
    for name, steps in getattr(lstm, "parametrizations", {}).items():
        setattr(stand_in, name, copy.deepcopy(steps, computed_tensors(steps)).eval()())
    attributes = {name: x for name, x in vars(lstm).items() if isinstance(x, Tensor)}
    vars(stand_in).update(attributes)

    hooks = forward_pre_hooks(lstm)
    weight_hooks = [hook for hook in hooks if isinstance(hook, _WEIGHT_HOOKS)]
    # One hook's result may be the input of an earlier one, as when the direction of `weight_norm` is pruned.
    for _ in weight_hooks:
        for hook in weight_hooks:
            hook(stand_in, ())

    for name in names:
        unexplained = name in attributes and getattr(stand_in, name) is attributes[name]
        if not hasattr(stand_in, name) or (unexplained and len(hooks) > len(weight_hooks)):
            raise TypeError(
                f"{where}.{name} is not a parameter, and quantize cannot tell what a call would set it to. "
                "Make it one, or compute it with torch.nn.utils.parametrize"
            )
    return {name: getattr(stand_in, name) for name in names}


def carry_over(lstm: nn.Module, replacement: nn.Module, memo: Memo) -> None:
    """Copy the hooks to `replacement`, with the plain attributes that they may read. Weight hooks are left out."""
    for name, table in hook_tables(lstm).items():
        if isinstance(table, dict):
            table = type(table)((key, hook) for key, hook in table.items() if not _belongs_to_a_weight(hook))
        setattr(replacement, name, copy.deepcopy(table, memo))
    for name, value in vars(lstm).items():
        if not name.startswith("_") and not isinstance(value, Tensor) and not hasattr(replacement, name):
            setattr(replacement, name, copy.deepcopy(value, memo))


def _belongs_to_a_weight(hook: Any) -> bool:
    """Whether a hook computes a weight, or loads the state-dict entries of `weight_norm` or `spectral_norm`."""
    return isinstance(hook, _WEIGHT_HOOKS) or str(getattr(hook, "__module__", "")).startswith("torch.nn.utils.")
