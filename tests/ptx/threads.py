"""The threads of a few blocks, which run together. A register is an array, with an entry for each thread.

An instruction replaces a register's array and never changes it, so registers may share one.
"""

from functools import cache

import numpy as np

from tests.ptx.forms import BLOCK, WARP, WARPGROUP, Fault
from tests.ptx.parsing import PREDICATE_BITS, Literal, Register, Vector
from tests.ptx.races import WARP_SIZE
from tests.ptx.types import STORAGE, TYPES


class Registers(dict):
    """By name and width. One that was never written holds all ones, which is NaN in every float type.

    A literal is kept here too, under its value.
    """

    def __init__(self, count):
        self.count = count

    def __missing__(self, key):
        name, bits = key
        value = name if isinstance(name, int) else -1
        self[key] = np.full(self.count, value % (1 << bits), STORAGE[bits])
        return self[key]


class Unfinished:
    """Asynchronous work, which each thread commits in groups and then waits for."""

    def __init__(self, count):
        self.committed, self.work = np.zeros(count, np.int64), []

    def begin(self, who, *arrays):
        """Each array has a row for each entry of `who`."""
        self.work.append((self.committed[who], who, *arrays))

    def commit(self, on):
        self.committed += on

    def wait(self, on, left):
        """`who` and the arrays of the work that ends when these threads wait for all but their last `left` groups."""
        ended, going_on = [], []
        for group, who, *arrays in self.work:
            ends = on[who] & (group < self.committed[who] - left)
            if ends.any():
                ended.append([x[ends] for x in (who, *arrays)])
            if not ends.all():
                going_on.append([x[~ends] for x in (group, who, *arrays)])
        self.work = going_on
        return ended


class Threads:
    """`numbers` counts the threads through the whole grid. A mask or an index counts only those that run together."""

    def __init__(self, blocks, block_size, grid_size, parameters, clocks, memories):
        self.numbers = np.arange(blocks.start * block_size, blocks.stop * block_size)
        self.count = len(self.numbers)
        self.parameters, self.clocks, self.memories = parameters, clocks, memories
        self.sizes = {WARP: WARP_SIZE, WARPGROUP: 4 * WARP_SIZE, BLOCK: block_size}
        self.copies, self.products = Unfinished(self.count), Unfinished(self.count)
        self.registers = Registers(self.count)
        special = {"%tid.x": self.numbers % block_size, "%ntid.x": block_size, "%laneid": self.numbers % WARP_SIZE}
        special |= {"%ctaid.x": self.numbers // block_size, "%nctaid.x": grid_size}
        for name, value in special.items():
            self.registers[name, 32] = np.full(self.count, value, np.uint32)

    def mask(self, on):
        return np.ones(self.count, bool) if on is None else on

    def indices(self, on):
        return np.arange(self.count) if on is None else np.flatnonzero(on)

    def are_together(self, on, group):
        """Whether `on` has all or none of each warp, warpgroup or block."""
        if self.sizes[BLOCK] % self.sizes[group]:
            raise Fault(f"the block is not made of whole {group}s")
        if on is None:
            return True
        groups = on.reshape(-1, self.sizes[group])
        return bool((groups == groups[:, :1]).all())


@cache
def reader(operand, kind):
    """A function of the threads that gives the operand's values. A register that is wider than the type is cut."""
    bits, decode = TYPES[kind].bits, TYPES[kind].decode
    if isinstance(operand, Vector):
        parts = [reader(part, f"b{bits // len(operand.parts)}") for part in operand.parts]
        return lambda threads: decode(np.stack([part(threads) for part in parts], 1).view(STORAGE[bits])[:, 0])
    if isinstance(operand, Literal):
        if TYPES[kind].is_float and not operand.is_float:
            raise ValueError("an integer stands for a float")
        key = (int(operand.value != 0) if bits == PREDICATE_BITS else operand.value), bits
        return lambda threads: decode(threads.registers[key])
    key = _key(operand, bits)
    if operand.negated:
        return lambda threads: ~threads.registers[key]
    if operand.bits > bits:
        return lambda threads: decode(threads.registers[key].astype(STORAGE[bits]))
    return lambda threads: decode(threads.registers[key])


@cache
def writer(operand, kind):
    """A function of the threads, their results and `on`. A register that is wider than the type is extended."""
    bits, encode = TYPES[kind].bits, TYPES[kind].encode
    if operand == "_":
        return lambda threads, values, on: None
    if isinstance(operand, Vector):
        return _unpacking_writer(operand, kind)
    key = _key(operand, bits)

    def write(threads, values, on):
        raw = encode(values)
        if operand.bits > bits:
            raw = (TYPES[kind].decode(raw) if TYPES[kind].is_signed else raw).astype(STORAGE[operand.bits])
        threads.registers[key] = raw if on is None else np.where(on, raw, threads.registers[key])

    return write


def _unpacking_writer(vector, kind):
    part_bits = TYPES[kind].bits // len(vector.parts)
    parts = [writer(part, f"b{part_bits}") for part in vector.parts]

    def write(threads, values, on):
        raw = np.ascontiguousarray(TYPES[kind].encode(values)).view(STORAGE[part_bits])
        write_each(parts, threads, raw.reshape(threads.count, -1), on)

    return write


def _key(operand, bits):
    if not isinstance(operand, Register) or operand.bits < bits:
        raise ValueError(f"{operand} is not a register of {bits} bits")
    return operand.name, operand.bits


def parts_of(operand):
    """The registers of a vector, which may be written without braces if it has only one."""
    return operand.parts if isinstance(operand, Vector) else (operand,)


def read_each(readers, threads):
    """[threads, registers]."""
    return np.stack([read(threads) for read in readers], 1)


def write_each(writers, threads, values, on):
    """From [threads, registers]."""
    for write, column in zip(writers, np.ascontiguousarray(values.T), strict=True):
        write(threads, column, on)


def constant(operand):
    if not isinstance(operand, Literal):
        raise ValueError(f"{operand} is not a literal")
    return operand.value
