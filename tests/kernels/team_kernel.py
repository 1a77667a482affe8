"""A team whose pieces only note who did them, and what they saw of the phase before."""

from fused_kernels.cpu import teams
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.vectors import Floats, Integers, as_long_integers


@Kernel
def relay(task: int, scratch: Floats, board: Integers, totals: Integers, visits: Integers, parts: int, phases: int):
    """Each piece of `totals` [1 + phases, parts] becomes one more than the least of the row before."""
    member = as_long_integers(scratch)
    teams.join(member)
    while True:
        piece = teams.next_piece(member, board, 0, parts, task, phases, 0)
        if piece < 0:
            return
        before = totals + piece // parts * parts
        least = before[0]
        for part in range(parts):
            least = min(least, before[part])
        totals[parts + piece] = least + 1
        visits[piece] += 1
