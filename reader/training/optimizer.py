"""Fused Adam and SGD, with the learning rate and the step count on the device, where a CUDA graph can read them.

These call PyTorch's functional optimisers. Its optimiser classes import the compiler, which takes two seconds.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from reader.training.settings import Settings


class Optimizer:
    def __init__(self, network: nn.Module, settings: Settings) -> None:
        self._settings = settings
        self._parameters = dict(network.named_parameters())
        device = next(network.parameters()).device
        self.lr = torch.full((), settings.lr, device=device)
        self.state: dict[str, Tensor] = {}
        for name, parameter in self._parameters.items() if settings.optimizer == "adam" else ():
            self.state[f"mean.{name}"], self.state[f"square.{name}"] = (
                torch.zeros_like(parameter),
                torch.zeros_like(parameter),
            )
            self.state[f"steps.{name}"] = torch.zeros((), device=device)

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state.items():
            tensor.copy_(state[name])

    @torch.no_grad()
    def update(self) -> None:
        """Clip and apply the gradients, then drop them."""
        parameters: list[Tensor] = list(self._parameters.values())
        # The fused kernels read each gradient in its parameter's memory order.
        gradients = [parameter.grad.contiguous() for parameter in parameters if parameter.grad is not None]
        assert len(gradients) == len(parameters), "a parameter got no gradient"
        if limit := self._settings.clip_norm:
            torch._foreach_mul_(gradients, (limit / (nn.utils.get_total_norm(gradients) + 1e-6)).clamp(max=1))
        shared: dict[str, Any] = {"fused": True, "lr": self.lr, "weight_decay": self._settings.l2, "maximize": False}
        if self._settings.optimizer == "adam":
            mean, square, steps = (
                [self.state[f"{kind}.{name}"] for name in self._parameters] for kind in ("mean", "square", "steps")
            )
            adam(
                parameters,
                gradients,
                mean,
                square,
                [],
                steps,
                capturable=self.lr.is_cuda,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                **shared,
            )
        else:
            sgd(parameters, gradients, [None] * len(parameters), momentum=0.0, dampening=0.0, nesterov=False, **shared)
        self.drop_gradients()

    def drop_gradients(self) -> None:
        for parameter in self._parameters.values():
            parameter.grad = None


def learning_rate(settings: Settings, step: int, last_step: int, seconds: float = 0.0) -> float:
    """For a step counted from 1, after `seconds` of training. It falls with whichever budget has less left."""
    left = 1 - seconds / (60 * settings.minutes) if settings.minutes else 1.0
    if step > settings.warmup_steps:
        left = min(left, (last_step - step + 1) / (last_step - settings.warmup_steps))
    falling = {"constant": 1.0, "linear": left, "cooldown": 2 * left}[settings.lr_schedule]
    return settings.lr * max(0.0, min(1.0, falling, step / max(settings.warmup_steps, 1)))
