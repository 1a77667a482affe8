"""Muon (Jordan et al. 2024): momentum, made nearly orthogonal before it is applied, for a model's matrices."""

from collections import defaultdict

import torch
from torch import Tensor

_MOMENTUM = 0.9
_STEPS, _A, _B, _C = 5, 3.4445, -4.775, 2.0315  # the published quintic, which takes singular values to about 1
_ADAM_RMS = 0.2  # of a typical Adam update, so that one learning rate serves both


def is_matrix(name: str, parameter: Tensor) -> bool:
    """Whether it maps one hidden vector to another. Tables, filters, biases and narrow read-outs do not."""
    return parameter.dim() == 2 and min(parameter.shape) >= 8 and not name.endswith((".characters", ".special"))


def orthogonalised(x: Tensor) -> Tensor:
    """Matrices [count, rows, columns] with their singular vectors kept, and their singular values near 1."""
    tall = x.shape[1] > x.shape[2]
    x = x.mT if tall else x
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x.mT if tall else x


def muon(parameters: list[Tensor], gradients: list[Tensor], means: list[Tensor], lr: Tensor, l2: float) -> None:
    """One update, in place. Matrices of one shape share their matmuls."""
    if l2:
        torch._foreach_add_(gradients, parameters, alpha=l2)
    torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
    torch._foreach_lerp_(gradients, means, _MOMENTUM)  # Nesterov's look ahead
    by_shape = defaultdict(list)
    for index, parameter in enumerate(parameters):
        by_shape[parameter.shape].append(index)
    for shape, indices in by_shape.items():
        directions = orthogonalised(torch.stack([gradients[index] for index in indices]))
        steps = (directions * (lr * (_ADAM_RMS * max(shape) ** 0.5))).contiguous()
        torch._foreach_sub_([parameters[index] for index in indices], steps.unbind())
