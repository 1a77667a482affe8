"""Adam, SGD and Muon, with the learning rate and the step count on the device, where a CUDA graph can read them.

These call PyTorch's functional optimisers, because its optimiser classes import the compiler, which takes two seconds.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from reader.model.runtime import Runtime
from reader.training.muon import matrices, muon
from reader.training.settings import Settings

_ALIGNMENT = 16  # elements. The fused kernels are fastest on whole SIMD vectors


class Optimizer:
    """Updates a network's parameters.

    `gradients` holds a view of `flat` for each parameter, so that clipping and averaging each work on one tensor.
    """

    def __init__(self, network: nn.Module, settings: Settings, runtime: Runtime) -> None:
        self._settings, self._runtime = settings, runtime
        self._parameters: dict[str, Tensor] = dict(network.named_parameters())
        self._matrices = matrices(network)
        self._for_muon = self._matrices if settings.optimizer == "muon" else []
        self._others = [name for name in self._parameters if name not in self._for_muon]
        device = next(network.parameters()).device
        self.lr = torch.tensor(settings.lr, device=device)
        rooms = [-(-x.numel() // _ALIGNMENT) * _ALIGNMENT for x in self._parameters.values()]
        self.flat = next(network.parameters()).new_zeros(sum(rooms))
        self.gradients = {
            name: room[: x.numel()].view_as(x)
            for (name, x), room in zip(self._parameters.items(), self.flat.split(rooms), strict=True)
        }
        self.state: dict[str, Tensor] = {}
        if settings.optimizer == "sgd":
            return
        for name, parameter in self._parameters.items():
            self.state[f"mean.{name}"] = torch.zeros_like(parameter)
            if name in self._others:
                self.state[f"square.{name}"] = torch.zeros_like(parameter)
                self.state[f"steps.{name}"] = torch.zeros((), device=device)

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state.items():
            tensor.copy_(state[name])

    @torch.no_grad()
    def update(self) -> None:
        """Clip the gradients and apply them. They are overwritten in the process."""
        settings, gradients = self._settings, self.gradients
        if settings.clip_norm:  # `clip_grad_norm_` takes twice the launches
            self.flat.div_(torch.linalg.vector_norm(self.flat).div_(settings.clip_norm).clamp_(min=1))
        if settings.weight_decay and self._matrices:
            remaining = torch.rsub(self.lr, 1, alpha=settings.weight_decay)
            torch._foreach_mul_(_pick(self._parameters, self._matrices), remaining)
        if self._for_muon:
            parameters, chosen = _pick(self._parameters, self._for_muon), _pick(gradients, self._for_muon)
            muon(parameters, chosen, _pick(self.state, self._for_muon, "mean."), self.lr, settings.l2, self._runtime)
        self._update_others(_pick(self._parameters, self._others), _pick(gradients, self._others))

    def _update_others(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        shared: dict[str, Any] = {"fused": True, "lr": self.lr, "weight_decay": self._settings.l2, "maximize": False}
        if self._settings.optimizer == "sgd":
            sgd(parameters, gradients, [None] * len(parameters), momentum=0.0, dampening=0.0, nesterov=False, **shared)
            return
        mean, square, steps = (_pick(self.state, self._others, kind) for kind in ("mean.", "square.", "steps."))
        shared |= {"capturable": self.lr.is_cuda, "amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
        adam(parameters, gradients, mean, square, [], steps, **shared)


def _pick(tensors: Mapping[str, Tensor], names: list[str], prefix: str = "") -> list[Tensor]:
    return [tensors[prefix + name] for name in names]


def learning_rate(settings: Settings, step: int, last_step: int, seconds: float = 0.0) -> float:
    """The learning rate for a step counted from 1, after `seconds` of training.

    It decays with the budget of steps or that of time, whichever has less left.
    """
    time_spent = seconds / (60 * settings.minutes) if settings.minutes else 0.0
    rising, falling = step / max(settings.warmup_steps, 1), 1.0
    if settings.lr_schedule == "linear" and step > settings.warmup_steps:
        falling = min(1 - time_spent, (last_step - step + 1) / (last_step - settings.warmup_steps))
    elif settings.lr_schedule == "cooldown":
        spent = max(time_spent, (step - 1) / last_step)
        rising, falling = max(rising, 10 * spent), 2 * (1 - spent)  # a short run warms up in a tenth of its length
    return settings.lr * max(0.0, min(1.0, rising, falling))
