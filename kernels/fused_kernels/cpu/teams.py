"""Threads that share one chain of dependent steps, and that a busy machine cannot stall.

A *team's* work is a run of phases. Each phase has the same number of parts, and may begin once all of the one before is
done. One part of one phase is a *piece*. A team is launched as one task for each part, and that part is the task's
*seat*. A task prefers the pieces of its seat, so that their data stays in its core's cache, but it takes any piece that
nobody has claimed. So no thread waits for one that has not started, and the first task alone can do everything. What a
piece computes must not depend on who does it. Then neither does the result.

A thread does wait for a piece that another has claimed, and the system may have stopped that one. So a thread earns
patience by working, spends it by waiting, and leaves the team when it has none. That never strands any work: a thread
leaves only after it has seen every piece of an unfinished phase claimed, and whoever finishes the last of those sees
the next phase open.

The waits are safe under ARM's memory order too. Finishing a piece adds one to a counter with release order, and a phase
is entered only after a load of that counter with acquire order. Every change of the counter is such an addition, so the
load synchronises with all that came before, and the reads and writes of earlier phases happen before those of this one.
A claim only decides who works, and carries no data, so it needs no order of its own.
"""

from fused_kernels.cpu import atomics
from fused_kernels.cpu.compiler import helper, shared
from fused_kernels.cpu.vectors import Integers

# A team's board is zeros at first. It has the count of finished pieces, then for each part the count of claimed ones.
# They lie 128 bytes apart, as some processors fetch cache lines in pairs.
_SPACING = 16

# What a member of a team keeps for itself, as int64.
MEMBER = 4
_PIECE, _PATIENCE, _HELPING = range(3)

# Time is counted in spins, which take 10 to 50 ns each.
_FIRST_PATIENCE = 20_000  # enough to sit out an interrupt or a few page faults, and well under a time slice
_COURTESY = 64  # before a member looks at the others' claims, which takes their cache lines from them
_WORK_PER_SPIN = 1024  # multiply-adds


def board_size(parts: int) -> int:
    """The int64 of one team's board."""
    return (1 + parts) * _SPACING


@shared
def _wait_for_piece(member: Integers, board: Integers, parts: int, seat: int, phases: int) -> int:
    finished, tried, all_claimed, spins = atomics.read(board), -1, False, 0
    while True:
        phase = finished // parts
        if phase == phases:
            return -1
        if phase != tried:
            tried, all_claimed, spins = phase, False, 0
            is_new = member[_PIECE] < phase * parts  # else this member has been here, and its seat's piece is taken
            if is_new and atomics.claim(board + (1 + seat) * _SPACING, phase):
                return phase * parts + seat
        if not all_claimed and (member[_HELPING] or spins >= _COURTESY):
            for distance in range(1, parts):
                part = (seat + distance) % parts
                claims = board + (1 + part) * _SPACING
                if atomics.read(claims) == phase and atomics.claim(claims, phase):
                    member[_HELPING] = 1
                    return phase * parts + part
            all_claimed, member[_HELPING] = True, 0
        if all_claimed and member[_PATIENCE] <= 0:
            return -1
        member[_PATIENCE] -= 1
        spins += 1
        finished = atomics.read_after_pause(board)


@helper
def join(member: Integers) -> None:
    """Begin a task. `member` is MEMBER int64 of the thread's own scratch."""
    member[_PIECE], member[_PATIENCE], member[_HELPING] = -1, _FIRST_PATIENCE, 0


@helper
def next_piece(member: Integers, boards: Integers, team: int, parts: int, seat: int, phases: int, work: int) -> int:
    """Finish the last piece, which took about `work` multiply-adds, and return the next as `phase * parts + part`.

    It returns -1 when the task should end. A team of one part needs no board.
    """
    if parts == 1:
        member[_PIECE] += 1
        return member[_PIECE] if member[_PIECE] < phases else -1
    board = boards + team * (1 + parts) * _SPACING
    if member[_PIECE] >= 0:
        atomics.increment(board)
        member[_PATIENCE] += work // _WORK_PER_SPIN
    member[_PIECE] = _wait_for_piece(member, board, parts, seat, phases)
    return member[_PIECE]
