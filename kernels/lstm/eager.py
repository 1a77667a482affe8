"""The recurrence for CPUs, in plain PyTorch with its own backward.

    i, f, g, o = split(gates[t] + h @ W.T)
    c = sigmoid(f) * c + sigmoid(i) * tanh(g)
    h = sigmoid(o) * tanh(c)

The built-in LSTM cannot take precomputed gates, and autograd through a Python loop spends its time on bookkeeping.
Here each row is reversed within its own length for the second direction, so both directions advance together in one
batched matmul, and padding always comes last, where it needs no mask. Buffers are [step, direction, B, ...].
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_through_sigmoid = torch.ops.aten.sigmoid_backward.grad_input  # (d, y) -> d * y * (1 - y)
_through_tanh = torch.ops.aten.tanh_backward.grad_input  # (d, y) -> d * (1 - y * y)


def recur(
    gates: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor] | None, weight: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    h_0, c_0 = state or gates.new_zeros(2, 2, gates.shape[0], weight.shape[2]).unbind()
    # CPUs are slow in 16 bits, and the cell should not be kept in them.
    inputs = [tensor.to(torch.promote_types(gates.dtype, torch.float32)) for tensor in (gates, weight, h_0, c_0)]
    keep = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
    output, h_n, c_n = (tensor.to(gates.dtype) for tensor in _Recurrence.apply(*inputs, lengths, keep))
    return output, (h_n, c_n)


@dataclass(frozen=True)
class _Order:
    """Row numbers that convert between [B, T, direction] and [step, direction, B]."""

    lengths: Tensor  # [B]
    sources: Tensor  # [steps, 2B]: the row of [B, T, direction] that each step reads
    padding: Tensor  # [steps, 2B]
    targets: Tensor  # [B * T * 2]: the row of [step, direction, B] at each position; padding points past the last step

    @staticmethod
    def of(lengths: Tensor, T: int) -> "_Order":
        B, steps = len(lengths), max(lengths.tolist(), default=0)
        t, direction, b = torch.arange(T)[:, None, None], torch.arange(2)[:, None], torch.arange(B)
        padding = (t >= lengths).expand(T, 2, B)
        mirrored = torch.where((direction == 1) & ~padding, lengths - 1 - t, t)  # step to time, and time to step
        sources = (b * T + mirrored) * 2 + direction
        targets = (torch.where(padding, steps, mirrored) * 2 + direction) * B + b
        return _Order(
            lengths, sources[:steps].flatten(1), padding[:steps].flatten(1), targets.permute(2, 0, 1).flatten()
        )

    def by_step(self, by_position: Tensor, out: Tensor) -> None:
        """[B * T * 2, width] to [steps * 2 * B, width], with zeros for padding."""
        torch.index_select(by_position, 0, self.sources.flatten(), out=out)
        out.index_fill_(0, self.padding.flatten().nonzero()[:, 0], 0)

    def by_position(self, by_step: Tensor) -> Tensor:
        """[steps + 1, 2, B, width] to [B * T * 2, width]. The last slot is what padding gets."""
        return by_step.flatten(0, 2).index_select(0, self.targets)

    def last(self) -> tuple[Tensor, slice, Tensor]:
        """Indexes each row's final state, as [B, 2, H], in a buffer whose slot 0 is the initial one."""
        return self.lengths, slice(None), torch.arange(len(self.lengths))


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, gates: Tensor, weight: Tensor, h_0: Tensor, c_0: Tensor, lengths: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        (B, T, _), H = gates.shape, weight.shape[2]
        order = _Order.of(lengths, T)
        steps = len(order.sources)
        rows, recurrent = gates.reshape(B * T * 2, 4 * H), weight.mT.contiguous()

        hidden, cell = gates.new_empty(steps + 2, 2, B, H), gates.new_empty(steps + 1, 2, B, H)
        hidden[0], hidden[-1], cell[0] = h_0, 0, c_0
        # Without a backward pass, every step reuses one slot, which stays in cache.
        active = gates.new_empty(steps if keep else 1, 2, B, 4 * H)
        squashed = gates.new_empty(steps if keep else 1, 2, B, H)
        views = (active, *active.split(H, 3), squashed)
        slots = list(zip(*(view.unbind() for view in views), strict=True))
        h, c, minus_one = hidden.unbind(), cell.unbind(), gates.new_full((), -1)

        if keep:  # all steps at once use every core, where one step's rows are too few to share out
            order.by_step(rows, active.flatten(0, 2))

        for step in range(steps):
            z, i, f, g, o, tanh_c = slots[step if keep else 0]
            if not keep:
                # Padding reaches no result, so without a backward pass it may hold anything.
                torch.index_select(rows, 0, order.sources[step], out=z.flatten(0, 1))
            z.baddbmm_(h[step], recurrent)
            # tanh(x) = 2 sigmoid(2x) - 1. That way one contiguous call covers all four gates, and PyTorch's sigmoid
            # takes half the time of its tanh.
            g.add_(g)
            z.sigmoid_()
            torch.add(minus_one, g, alpha=2, out=g)
            new_c = torch.mul(f, c[step], out=c[step + 1]).addcmul_(i, g)
            torch.add(minus_one, torch.add(new_c, new_c, out=tanh_c).sigmoid_(), alpha=2, out=tanh_c)
            torch.mul(o, tanh_c, out=h[step + 1])

        ctx.set_materialize_grads(False)
        ctx.save_for_backward(weight, active, squashed, hidden, cell)
        ctx.order, ctx.T = order, T
        output = gates.new_empty(B, T, 2 * H)
        torch.index_select(hidden[1:].flatten(0, 2), 0, order.targets, out=output.view(B * T * 2, H))
        h_n, c_n = (
            buffer[order.last()].transpose(0, 1).clone(memory_format=torch.contiguous_format)
            for buffer in (hidden, cell)
        )
        return output, h_n, c_n

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, d_output: Tensor | None, d_h_n: Tensor | None, d_c_n: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        weight, active, squashed, hidden, cell = ctx.saved_tensors
        order, T, (steps, _, B, H) = ctx.order, ctx.T, squashed.shape

        d_hidden = torch.zeros_like(cell)
        if d_output is not None:
            order.by_step(d_output.reshape(B * T * 2, H), d_hidden[1:].flatten(0, 2))
        if d_h_n is not None:
            d_hidden[order.last()] += d_h_n.transpose(0, 1)
        d_final_cell = None
        if d_c_n is not None:
            d_final_cell = torch.zeros_like(cell)
            d_final_cell[order.last()] = d_c_n.transpose(0, 1)

        # All that does not depend on the incoming gradient is done for every step at once, on every core.
        d_active = active.new_empty(steps + 1, 2, B, 4 * H)
        d_active[steps] = 0
        (i, f, g, o), (d_i, d_f, d_g, d_o) = active.split(H, 3), d_active[:steps].split(H, 3)
        _through_sigmoid(g, i, grad_input=d_i)
        _through_sigmoid(cell[:-1], f, grad_input=d_f)
        _through_tanh(i, g, grad_input=d_g)
        _through_sigmoid(squashed, o, grad_input=d_o)
        hidden_to_cell = _through_tanh(o, squashed, grad_input=torch.empty_like(squashed))

        d_h, d_c = d_hidden.unbind(), cell.new_zeros(2, B, H)
        d_c_per_gate = d_c[:, :, None]
        views = (d_active[:steps], d_active[:steps].unflatten(3, (4, H))[:, :, :, :3], d_o, f, hidden_to_cell)
        slots = list(zip(*(view.unbind() for view in views), strict=True))
        for step in reversed(range(steps)):
            d_z, d_cell_gates, d_output_gate, forget, to_cell = slots[step]
            if d_final_cell is not None:
                d_c += d_final_cell[step + 1]
            d_c.addcmul_(d_h[step + 1], to_cell)
            d_cell_gates.mul_(d_c_per_gate)
            d_output_gate.mul_(d_h[step + 1])
            d_c.mul_(forget)
            d_h[step].baddbmm_(d_z, weight)
        if d_final_cell is not None:
            d_c += d_final_cell[0]

        d_gates = order.by_position(d_active).view(B * T, 2, 4 * H)
        previous = order.by_position(hidden[:-1]).view(B * T, 2, H)
        d_weight = torch.stack([d_gates[:, direction].T @ previous[:, direction] for direction in range(2)])
        return d_gates.view(B, T, 8 * H), d_weight, d_h[0], d_c, None, None
