"""What threads do together without the tensor cores: barriers, shuffles and reductions."""

import numpy as np

from tests.ptx.forms import BLOCK, WARP, Fault, form
from tests.ptx.races import WARP_SIZE
from tests.ptx.threads import constant, reader, writer

ALL_LANES = 0xFFFFFFFF


def for_whole_warps(members, run):
    """Only a member mask of all lanes is known."""
    masks = reader(members, "b32")

    def checked(threads, on):
        if (masks(threads)[threads.indices(on)] != ALL_LANES).any():
            raise Fault("a member mask that is not the whole warp, which the executor does not know")
        run(threads, on)

    return checked


@form(r"(?:bar|barrier)(?:\.cta)?\.sync(?:\.aligned)?", together=BLOCK)
def block_barrier(operands):
    if [constant(operand) for operand in operands] != [0]:
        raise ValueError("only barrier 0, for the whole block, is known")
    return lambda threads, on: threads.clocks.block_barrier(threads.numbers[threads.indices(on)])


@form(r"bar\.warp\.sync", together=WARP)
def warp_barrier(operands):
    (members,) = operands

    def run(threads, on):
        threads.clocks.warp_barrier(threads.numbers[threads.indices(on)])

    return for_whole_warps(members, run)


@form(r"shfl\.sync\.(bfly|idx|up|down)\.b32", together=WARP)
def shuffle(operands, mode):
    """A lane whose source is out of range keeps its own value. A shuffle does not order accesses to memory."""
    target, source, *controls, members = operands
    write, values = writer(target, "b32"), reader(source, "b32")
    offsets, limits = (reader(operand, "s32") for operand in controls)

    def run(threads, on):
        index = np.arange(threads.count)
        lane, offset, limit = index % WARP_SIZE, offsets(threads) & 31, limits(threads)
        segment_mask = limit >> 8 & 31
        lowest = lane & segment_mask
        bound = lowest | limit & 31 & ~segment_mask
        if mode == "bfly":
            other = lane ^ offset
        elif mode == "idx":
            other = lowest | offset & ~segment_mask
        else:
            other = lane - offset if mode == "up" else lane + offset
        in_range = other >= bound if mode == "up" else other <= bound
        write(threads, values(threads)[index - lane + np.where(in_range, other, lane)], on)

    return for_whole_warps(members, run)


_REDUCTIONS = {"add": np.add, "min": np.minimum, "max": np.maximum}
_REDUCTIONS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@form(r"redux\.sync\.(add|min|max)\.([su]32)", together=WARP)
@form(r"redux\.sync\.(and|or|xor)\.(b32)", together=WARP)
def reduce(operands, name, kind):
    target, source, members = operands
    write, values = writer(target, kind), reader(source, kind)

    def run(threads, on):
        write(threads, _REDUCTIONS[name].reduce(values(threads).reshape(-1, WARP_SIZE), 1).repeat(WARP_SIZE), on)

    return for_whole_warps(members, run)
