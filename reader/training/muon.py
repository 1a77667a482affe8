"""Muon (Jordan et al. 2024): momentum, made nearly orthogonal before it is applied, for a model's matrices."""

import torch
from torch import Tensor, nn

from fused_kernels.orthogonalise import orthogonalise
from reader.model.runtime import Runtime

_MOMENTUM = 0.9
_ADAM_RMS = 0.2  # the RMS of a typical Adam update, so that one learning rate serves both optimisers


def matrices(network: nn.Module) -> list[str]:
    """The parameters that map one hidden vector to another. Tables, filters, biases and narrow read-outs do not."""
    return [
        f"{prefix}.{name}".lstrip(".")
        for prefix, module in network.named_modules()
        for name, parameter in module.named_parameters(recurse=False)
        if parameter.dim() == 2 and min(parameter.shape) >= 8 and name not in getattr(module, "tables", ())
    ]


def muon(
    parameters: list[Tensor], gradients: list[Tensor], means: list[Tensor], lr: Tensor, l2: float, runtime: Runtime
) -> None:
    """Apply one Muon update in place. `means` holds the momentum, and `gradients` is overwritten."""
    if l2:
        torch._foreach_add_(gradients, parameters, alpha=l2)
    torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
    torch._foreach_lerp_(gradients, means, _MOMENTUM)  # Nesterov's look ahead
    steps = orthogonalise(gradients, backend=runtime.backend, dtype=runtime.dtype)
    torch._foreach_mul_(steps, [_ADAM_RMS * max(step.shape) ** 0.5 for step in steps])
    torch._foreach_mul_(steps, lr)
    torch._foreach_sub_(parameters, steps)
