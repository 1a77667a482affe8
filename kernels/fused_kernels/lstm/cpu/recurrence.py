"""The recurrence alone on a CPU, from gates that are the input already projected. D is the number of directions."""

import torch
from torch import Tensor

from fused_kernels.checks import check_tensor
from fused_kernels.linear.cpu import outer_sum
from fused_kernels.lstm.cpu.launches import walk, walk_back
from fused_kernels.lstm.roles import Shape, by_role


def forward(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    D, _, H = weight.shape
    check_tensor("gates", gates, ("B", "T", 4 * D * H), (torch.float32,))
    weights = by_role([(None, recurrent) for recurrent in weight.unbind()])
    return walk(Shape(D, 0, H, H), weights, gates, lengths, h_0, c_0, keep)


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
) -> list[Tensor | None]:  # fmt: skip
    active, previous, cells = saved or forward(gates, lengths, weight, h_0, c_0, True)[3:]
    d_gates, d_h, d_c = walk_back(d_results, active, cells, lengths, weight.unbind())
    d_weight = None
    if wanted[2]:
        real = torch.arange(gates.shape[1], device="cpu") < lengths[:, None]
        d_weight = outer_sum(d_gates, previous, real, len(weight))[0].view(weight.shape)
    return [d_gates, None, d_weight, d_h, d_c]
