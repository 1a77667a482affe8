"""Inference on weights that were checked earlier. D is the number of directions, and P the width of h."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fused_kernels.cpu import launch, threads
from fused_kernels.cpu.crowding import crowded
from fused_kernels.lstm.cpu import plans
from fused_kernels.lstm.cpu.forward import lstm_forward
from fused_kernels.lstm.cpu.launches import by_length, checked
from fused_kernels.lstm.forms import State
from fused_kernels.lstm.roles import Shape

_CHANGING = 10  # the kernel's first arrays: the teams' memory and boards, the inputs and the results
_NOTHING_SAVED = 0, 0, 0


class Call(NamedTuple):
    """The sizes and the launches for one size of input."""

    size: torch.Size
    time_major: bool
    threads: int
    spin: bool
    T: int
    output: tuple[int, ...]
    h: tuple[int, ...]
    c: tuple[int, ...]
    floats: int  # of the one allocation that holds each launch's scratch, its teams' memory and their boards
    launches: list[tuple[launch.Repeated, int, int, int]]  # with the bytes before those two, and of the boards


class Stack:
    """An LSTM's layers, for the launches of `launches.walk` at a fraction of their fixed cost.

    It holds only the addresses of the weights, which must be contiguous. So it keeps nothing alive and can never be
    stale, but it may be run only while tensors of the same shapes lie there.
    """

    def __init__(self, layers: Sequence[tuple[Shape, Sequence[Tensor | None]]]) -> None:
        self._shape, self._layers = layers[0][0], []
        self._last: Call | None = None
        for number, (shape, weights) in enumerate(layers):
            addresses = [0 if weight is None else weight.data_ptr() for weight in checked(weights, shape)]
            self._layers.append((shape, (*addresses, *_NOTHING_SAVED, number * shape.D)))

    def call_for(self, size: torch.Size, time_major: bool) -> Call | None:
        """The call on an input of this size, or None if that size is wrong or empty. The last one is kept."""
        call, available, spin = self._last, threads.count(), True
        if available > 1 and crowded():
            # PyTorch's threads would spin away their share of the cores, and all wait for any that is not running.
            available, spin = available // 2, False
        if call is not None and call[:4] == (size, time_major, available, spin):
            return call
        if len(size) not in (2, 3) or size[-1] != self._shape.inputs or 0 in size:
            return None
        tokens, (D, _, H, P, *_) = size[:-1], self._shape
        batch = () if len(tokens) == 1 else (tokens[1 if time_major else 0],)
        B = batch[0] if batch else 1
        T, states = tokens.numel() // B, (len(self._layers) * D, *batch)
        launches, floats = [], 0
        for shape, fixed in self._layers:
            tasks, workers, scratch, common, boards, numbers = plans.forward(shape, B, T, True, available)
            repeated = launch.Repeated(lstm_forward, tasks, workers, scratch, _CHANGING, *fixed, time_major, *numbers)
            launches.append((repeated, 4 * workers * scratch, 4 * (workers * scratch + common), 8 * boards))
            floats = max(floats, workers * scratch + common + 2 * boards)
        call = self._last = Call(
            size, time_major, available, spin, T, (*tokens, D * P), (*states, P), (*states, H), floats, launches
        )
        return call

    def run(
        self, call: Call, x: Tensor, state: Sequence[Tensor], lengths: Tensor | None, weights: object
    ) -> tuple[Tensor, State]:
        """From contiguous fp32 tensors of the call's sizes. `state` may be empty. `weights` is only kept alive."""
        h_n, c_n, memory = x.new_empty(*call.h), x.new_empty(*call.c), x.new_empty(call.floats)
        h_0, c_0 = map(Tensor.data_ptr, state) if state else (0, 0)
        sorting = None if lengths is None else by_length(lengths, call.T)
        sorted_lengths, order = map(Tensor.data_ptr, sorting) if sorting else (0, 0)
        scratch = memory.data_ptr()
        for repeated, before_common, before_boards, board_bytes in call.launches:
            output = x.new_empty(*call.output)
            if board_bytes:
                ctypes.memset(scratch + before_boards, 0, board_bytes)
            repeated(
                (memory, x, output, state, h_n, c_n, sorting, weights), call.spin,
                scratch, scratch + before_common, scratch + before_boards, x.data_ptr(), output.data_ptr(),
                h_0, c_0, h_n.data_ptr(), c_n.data_ptr(), sorted_lengths, order,
            )  # fmt: skip
            x = output
        return x, (h_n, c_n)
