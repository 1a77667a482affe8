"""A launch of a kernel, and its control flow.

The threads of a few blocks take each instruction together. Where a branch parts them, those at the earliest instruction
run first, so that they meet the others again. Threads wait at a barrier, or at an instruction for a whole warp, until
all the others have come.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from tests.ptx import arithmetic, tensor_cores, transfers, warps  # noqa: F401  (they declare the forms)
from tests.ptx.forms import Fault, UnknownForm, meaning
from tests.ptx.memory import Global, Shared
from tests.ptx.parsing import parse
from tests.ptx.races import Clocks
from tests.ptx.threads import Threads, reader

# Fewer leave most of the time to Python, and with more the registers leave the cache.
THREADS_AT_ONCE = 4096
_END = -1  # where `ret` goes


class Step(NamedTuple):
    text: str
    guard: Callable | None
    run: Callable | None = None
    together: str | None = None
    target: int | None = None  # of a branch


class Kernel:
    """PTX that is ready to run. Making one refuses any form that is not known, even if no thread would reach it."""

    def __init__(self, text, block_size, shared_bytes):
        program = parse(text)
        self.name, self.parameters = program.name, program.parameters
        self.block_size, self.shared_bytes = block_size, shared_bytes
        self.forms = {instruction.form for instruction in program.instructions}
        self.steps = [_step(instruction, program.labels) for instruction in program.instructions]
        self.steps.append(Step("the end", None, target=_END))
        self.targets = {step.target for step in self.steps}

    def launch(self, grid_size, arguments):
        """`arguments` maps a name, which messages use, to a tensor or a number for each parameter."""
        clocks = Clocks(grid_size, self.block_size)
        memory = Global({name: x for name, x in arguments.items() if isinstance(x, torch.Tensor)}, clocks)
        values = [memory.addresses.get(name, value) for name, value in arguments.items()]
        parameters = {
            name: _as_bytes(value, kind) for (name, kind), value in zip(self.parameters.items(), values, strict=True)
        }
        at_once = max(THREADS_AT_ONCE // self.block_size, 1)
        for first in range(0, grid_size, at_once):
            blocks = range(first, min(first + at_once, grid_size))
            memories = {"global": memory, "shared": Shared(blocks, self.shared_bytes, clocks)}
            with np.errstate(all="ignore"):
                self._run(Threads(blocks, self.block_size, grid_size, parameters, clocks, memories))
        memory.copy_back()

    def _run(self, threads):
        """`waiting` maps a step's number to the threads that are to take it next."""
        waiting = {0: np.ones(threads.count, bool)}
        while waiting:
            ready = (number for number in sorted(waiting) if _can_take(self.steps[number], threads, waiting[number]))
            if (number := next(ready, None)) is None:
                step = self.steps[min(waiting)]
                raise Fault(f"{self.name}: only a part of a {step.together} reaches `{step.text}`")
            for target, arriving in self._run_straight(threads, number, waiting.pop(number)):
                if target != _END and arriving.any():
                    waiting[target] = waiting.get(target, False) | arriving
        if threads.products.work:
            raise Fault(f"{self.name}: a wgmma is never waited for")

    def _run_straight(self, threads, first, active):
        """Up to a branch, a branch's target, or a wait for other threads. Returns which threads go where from there."""
        unguarded = None if active.all() else active
        for number in range(first, len(self.steps)):
            step = self.steps[number]
            if number > first and (number in self.targets or not _can_take(step, threads, unguarded)):
                return [(number, active)]
            on = unguarded if step.guard is None else active & step.guard(threads)
            if step.target is not None:
                taking = threads.mask(on)
                return [(step.target, taking), (number + 1, active & ~taking)]
            if step.guard is None or on.any():
                self._take(step, threads, on)
        raise AssertionError("the last step is a branch")

    def _take(self, step, threads, on):
        try:
            if step.guard is not None and not _can_take(step, threads, on):
                raise Fault(f"only a part of a {step.together} passes the guard")
            step.run(threads, on)
        except Fault as fault:
            raise Fault(f"{self.name}: {fault}, at `{step.text}`") from None


def _can_take(step, threads, on):
    return step.together is None or threads.are_together(on, step.together)


def _step(instruction, labels):
    guard = instruction.guard and reader(instruction.guard, "pred")
    if instruction.form in ("bra", "bra.uni"):
        (label,) = instruction.operands
        return Step(instruction.text, guard, target=labels[label])
    if instruction.form in ("ret", "exit"):
        return Step(instruction.text, guard, target=_END)
    return Step(instruction.text, guard, *meaning(instruction))


def _as_bytes(value, kind):
    size = int(kind[1:]) // 8
    if isinstance(value, float):
        if size != 4:
            raise UnknownForm(f"a float is passed as {kind}")
        return np.float32(value).tobytes()
    return int(value).to_bytes(size, "little", signed=value < 0)
