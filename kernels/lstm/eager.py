"""The recurrence in plain PyTorch, one step at a time. D is the number of directions.

It serves the derivatives that nothing else has. Otherwise the eager backend runs `builtin.py`, which is far quicker.
"""

import torch
from torch import Tensor

from kernels.masks import zero_padding


def recur(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """gates [B, T, D * 4H], lengths [B] and weight [D, 4H, H] give output [B, T, D * H], h_n and c_n [D, B, H]."""
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    real = torch.arange(T, device=gates.device) < lengths[:, None]
    gates, zeros = zero_padding(gates, real).unflatten(2, (D, 4 * H)), gates.new_zeros(B, H)
    results = []
    for d in range(D):
        h, c = zeros if h_0 is None else h_0[d], zeros if c_0 is None else c_0[d]
        steps = list(gates[:, :, d].unbind(1))
        for t in reversed(range(T)) if d else range(T):
            i, f, g, o = (steps[t] + h @ weight[d].T).chunk(4, 1)
            c = torch.where(real[:, t, None], f.sigmoid() * c + i.sigmoid() * g.tanh(), c)
            h = steps[t] = torch.where(real[:, t, None], o.sigmoid() * c.tanh(), h)
        results.append((torch.stack(steps, 1) if T else gates.new_zeros(B, T, H), h, c))
    outputs, h_n, c_n = zip(*results, strict=True)
    return zero_padding(torch.cat(outputs, 2), real), torch.stack(h_n), torch.stack(c_n)
