"""The rows that walk through time together, in one direction.

A batch is sorted by falling length and cut into groups. At step s the forward direction is at position s and the
reverse at length - 1 - s, so the rows of a group that are still running are always its first few.
"""

from typing import NamedTuple

from fused_kernels.cpu.compiler import helper
from fused_kernels.cpu.layout import LANES
from fused_kernels.cpu.vectors import Floats, Integers, absent, store


class Group(NamedTuple):
    lengths: Integers
    examples: Integers  # the place of each row in the batch
    rows: int
    d: int  # the direction
    D: int
    T: int
    example_stride: int  # in tokens
    time_stride: int


@helper
def gather(
    room: Integers, lengths: Integers, order: Integers, first: int, count: int, d: int, D: int, B: int, T: int,
    time_major: int,
) -> Group:  # fmt: skip
    """Rows `first` onwards, kept in 2 * count int64 at `room`. Without `lengths` and `order`, all have T steps."""
    for r in range(count):
        room[r] = T if absent(lengths) else lengths[first + r]
        room[count + r] = first + r if absent(lengths) else order[first + r]
    return Group(room, room + count, count, d, D, T, 1 if time_major else T, B if time_major else 1)


@helper
def running_at(group: Group, step: int) -> int:
    running = group.rows
    while running and group.lengths[running - 1] <= step:
        running -= 1
    return running


@helper
def token_at(group: Group, r: int, step: int) -> int:
    """The row of the input."""
    t = group.lengths[r] - 1 - step if group.d else step
    return group.examples[r] * group.example_stride + t * group.time_stride


@helper
def place_at(group: Group, r: int, step: int) -> int:
    """The row of a tensor that has one for each token and direction."""
    return token_at(group, r, step) * group.D + group.d


@helper
def zero_padding(group: Group, r: int, tensor: Floats, width: int) -> None:
    """Row r's places past its length, in such a tensor."""
    for t in range(group.lengths[r], group.T):
        token = group.examples[r] * group.example_stride + t * group.time_stride
        for k in range(0, width, LANES):
            store(tensor + ((token * group.D + group.d) * width + k), 0.0, width - k)


@helper
def share_of(total: int, granule: int, part: int, parts: int) -> tuple[int, int]:
    """Where one of nearly equal parts begins and ends. All begin at a multiple of `granule`."""
    if parts == 1:
        return 0, total
    granules = (total + granule - 1) // granule
    return part * granules // parts * granule, min(total, (part + 1) * granules // parts * granule)
