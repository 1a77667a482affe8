"""Which accesses to memory are ordered, and which are races.

Two accesses are ordered if one thread makes both, or if a barrier of a warp or a block that has both threads lies
between them. Nothing orders two blocks. Two accesses to a byte that are not ordered are a race, unless both are reads.
So a race is found whichever of the two happens to come first here.

Each byte has a record of its last write, and one of its reads since then. A record stands for all the threads within
some distance of one thread. The loops are compiled by Numba, as they visit every byte of every access.
"""

import numpy as np
from numba import njit

WARP_SIZE = 32
SAME_THREAD, SAME_WARP, SAME_BLOCK, APART = range(4)  # how far two threads are from each other

NEVER = 0  # the time in a record of nothing
BYTE = np.dtype(
    [(f"{record}_{part}", np.int32) for record in ("write", "read") for part in ("time", "thread")]
    + [("write_reach", np.uint8), ("read_reach", np.uint8), ("in_flight", np.uint8), ("copied", np.uint8)],
    align=True,
)

READ, WRITE, BEGIN_COPY, END_COPY = range(4)
CLEAN, READ_AFTER_WRITE, WRITE_AFTER_WRITE, WRITE_AFTER_READ, IN_FLIGHT = range(5)
FAULTS = {
    READ_AFTER_WRITE: "a race: a read of what another thread wrote",
    WRITE_AFTER_WRITE: "a race: a write over what another thread wrote",
    WRITE_AFTER_READ: "a race: a write over what another thread read",
    IN_FLIGHT: "an access to the target of a cp.async that has not been waited for",
}
DISTANCES = {SAME_WARP: "within a warp", SAME_BLOCK: "between warps", APART: "between blocks"}


class Clocks:
    """When each warp and block of the grid last passed a barrier, and each block a `fence.proxy.async`."""

    def __init__(self, blocks, block_size):
        self.now, self.block_size = NEVER + 1, block_size
        self.warps = np.zeros(blocks * block_size // WARP_SIZE, np.int32)
        self.blocks, self.fences = np.zeros((2, blocks), np.int32)

    def tick(self):
        self.now += 1
        return self.now

    def warp_barrier(self, threads):
        self.warps[threads // WARP_SIZE] = self.tick()

    def block_barrier(self, threads):
        self.warp_barrier(threads)
        self.blocks[threads // self.block_size] = self.now

    def proxy_fence(self, threads):
        self.fences[threads // self.block_size] = self.tick()


@njit(inline="always")
def _distance(other, thread, first_in_block, block_size):
    if other == thread:
        return SAME_THREAD
    if other // WARP_SIZE == thread // WARP_SIZE:
        return SAME_WARP
    return SAME_BLOCK if first_in_block <= other < first_in_block + block_size else APART


@njit(inline="always")
def _is_ordered(time, reach, warp_barrier, block_barrier):
    if time == NEVER or reach == SAME_THREAD:
        return True
    if reach == SAME_WARP:
        return time < warp_barrier
    return reach == SAME_BLOCK and time < block_barrier


@njit(cache=True)
def access(kind, data, records, places, threads, values, now, warps, blocks, block_size):
    """Move `values` [accesses, bytes] from or to `data`. Returns the first fault, its distance and its access.

    Triton has several threads of a block store the same value where a layout repeats it. That is not counted as a race.
    """
    for index in range(len(places)):
        thread = threads[index]
        block = thread // block_size
        first, warp_barrier, block_barrier = block * block_size, warps[thread // WARP_SIZE], blocks[block]
        for offset in range(values.shape[1]):
            place = places[index] + offset
            byte = records[place]
            if byte.in_flight and kind != END_COPY:
                return IN_FLIGHT, SAME_THREAD, index
            to_writers = max(byte.write_reach, _distance(byte.write_thread, thread, first, block_size))
            to_readers = max(byte.read_reach, _distance(byte.read_thread, thread, first, block_size))
            after_writes = _is_ordered(byte.write_time, to_writers, warp_barrier, block_barrier)
            after_reads = _is_ordered(byte.read_time, to_readers, warp_barrier, block_barrier)

            if kind == READ:
                if not after_writes:
                    return READ_AFTER_WRITE, to_writers, index
                byte.read_time, byte.read_thread = now, thread
                byte.read_reach = SAME_THREAD if after_reads else to_readers
                values[index, offset] = data[place]
                continue

            repeated = to_writers != APART and data[place] == values[index, offset]
            if not after_writes and not repeated:
                return WRITE_AFTER_WRITE, to_writers, index
            if not after_reads:
                return WRITE_AFTER_READ, to_readers, index
            byte.write_time, byte.write_thread = now, thread
            byte.write_reach = SAME_THREAD if after_writes else to_writers
            byte.read_time, byte.read_reach = NEVER, SAME_THREAD
            byte.in_flight, byte.copied = kind == BEGIN_COPY, kind == END_COPY
            data[place] = values[index, offset]
    return CLEAN, SAME_THREAD, 0
