"""How the LSTM's CPU kernels are launched. D is the number of directions, and P the width of h."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fused_kernels.cpu import launch, threads
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.lstm.cpu import plans
from fused_kernels.lstm.cpu.backward import lstm_backward
from fused_kernels.lstm.cpu.forward import lstm_forward
from fused_kernels.lstm.cpu.plans import Plan
from fused_kernels.lstm.roles import ROLES, Shape


def walk(
    shape: Shape, weights: Sequence[Tensor | None], x: Tensor, lengths: Tensor | None,
    h_0: Tensor | None, c_0: Tensor | None, keep: bool = False,
) -> list[Tensor]:  # fmt: skip
    """One layer's output, h_n and c_n, from contiguous fp32 tensors of the right shapes, batch first.

    `weights` has a tensor or None for each of the ROLES, in two directions. With `keep`, what backward needs follows.
    """
    (B, T, _), (D, _, H, P, rounded, _), weights = x.shape, shape, checked(weights, shape)
    output, h_n, c_n = x.new_empty(B, T, D * P), x.new_empty(D, B, P), x.new_empty(D, B, H)
    saved = [x.new_empty(B, T, D * width) for width in (4 * H, H, H)] if keep else []
    if B:
        # In fp32, multiplying the weights where they lie would make a row's bits depend on its batch.
        plan = plans.forward(shape, B, T, rounded, threads.count())
        sorting = (None if lengths is None else by_length(lengths, T)) or (None, None)
        tensors = x, output, h_0, c_0, h_n, c_n, *sorting, *weights, *(saved or (None, None, None))
        _run(lstm_forward, plan, tensors, 0, False)
    return [output, h_n, c_n, *saved]


def walk_back(
    d_results: list[Tensor | None], active: Tensor, cells: Tensor, lengths: Tensor, weights: Sequence[Tensor]
) -> list[Tensor]:
    """The gradients of the gates, h_0 and c_0, given each direction's recurrent weights."""
    (B, T, _), D, H = active.shape, len(weights), weights[0].shape[1]
    d_output = torch.zeros_like(cells) if d_results[0] is None else d_results[0]
    gradients = [torch.empty_like(active), active.new_empty(D, B, H), active.new_empty(D, B, H)]
    if B:
        sorting = by_length(lengths, T) or (None, None)
        tensors = weights[0], weights[-1], active, cells, d_output, *d_results[1:], *gradients, *sorting
        _run(lstm_backward, plans.backward(D, H, B, T, threads.count()), tensors)
    return gradients


def _run(kernel: Kernel, plan: Plan, tensors: Sequence[Tensor | None], *numbers: int) -> None:
    common = boards = None
    if plan.common:
        common = torch.empty(plan.common, dtype=torch.float32, device="cpu")
        boards = torch.zeros(plan.boards, dtype=torch.int64, device="cpu")
    launch.run(
        kernel, plan.tasks, plan.scratch, common, boards, *tensors, *numbers, *plan.numbers, workers=plan.workers
    )


def checked(weights: Sequence[Tensor | None], shape: Shape) -> list[Tensor | None]:
    """The same, contiguous. The kernel would run past a tensor that someone has replaced, or whose storage is freed."""
    dense, expected = list(weights), _expected(shape)
    for index, x in enumerate(weights):
        if x is None:
            continue
        name, size, dtype = expected[index]
        if x.dtype != dtype:
            raise TypeError(f"an LSTM's {name} must have dtype {dtype}, got {x.dtype}")
        if x.shape != size:
            raise ValueError(f"an LSTM's {name} must have shape {list(size)}, got {list(x.shape)}")
        if not x.is_cpu:
            raise ValueError(f"an LSTM's weights must be on the CPU with its input, got {x.device}")
        held = x.untyped_storage().nbytes()
        if not x.is_contiguous() and held:
            dense[index] = x.contiguous()
        elif held < x.storage_offset() * x.itemsize + x.nbytes:
            raise RuntimeError("an LSTM's weights have been freed: restore their storage before calling it")
    return dense


@lru_cache(256)
def _expected(shape: Shape) -> list[tuple[str, tuple[int, ...], Any]]:
    """The name, shape and dtype of each of a layer's tensors."""
    _, inputs, H, P, rounded, rounded_inputs = shape
    matrices = {"weight_ih": (4 * H, inputs), "weight_hh": (4 * H, P), "weight_hr": (P, H)}
    found: list[tuple[str, tuple[int, ...], Any]] = []
    for role in ROLES:
        if role in matrices:
            in_int8 = rounded_inputs if role == "weight_ih" else rounded
            found.append((role, matrices[role], torch.int8 if in_int8 else torch.float32))
        else:
            found.append((role, (P if role == "weight_hr_scale" else 4 * H,), torch.float32))
    return 2 * found


def by_length(lengths: Tensor, T: int) -> tuple[Tensor, Tensor] | None:
    """The lengths, clamped and longest first, and the row that each came from. It is None if all are T."""
    each = lengths.tolist()  # after `lengths.numpy()`, the caller's tensor could not be resized
    if min(each) >= T:
        return None
    clamped = np.minimum(np.maximum(np.array(each, np.int64), 0), T)  # NumPy starts far sooner than PyTorch
    order = (-clamped).argsort(kind="stable")
    return torch.from_numpy(clamped[order]), torch.from_numpy(order)
