"""How a layer is shared among threads, and where its buffers lie. No result depends on that.

D is the number of directions, and P the width of h. Sizes count floats.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from fused_kernels.counting import cdiv
from fused_kernels.cpu import teams
from fused_kernels.cpu.layout import LANES, LINE, PANEL, whole
from fused_kernels.lstm.cpu.instructions import FLOAT_ROWS, ROUNDED_ROWS
from fused_kernels.lstm.cpu.sizes import PANEL_HEADER, READING_ROWS, SHORT_ROWS, panels_of, pitch_of, words_of
from fused_kernels.lstm.roles import Shape

_GROUP = 24  # the most rows that share a pass over recurrent weights that are in the cache
_BLOCK = 192  # tokens that share one pass over the input's weights
_FEW_BLOCKS = 2  # for which packing the input's weights again costs less than keeping them
_CACHED = 1 << 17  # words of weights that a core's second cache holds, which is 512 KB or more
_ALL_COPIES = 1 << 21  # words. Each team packs its own weights, and the last cache should hold those of all
_LEAST_PIECE = 1 << 15  # words. A smaller piece takes hardly longer than the meeting that follows it
_LEAST_SHARE = 1 << 20  # multiply-adds that are worth waking a thread for
_FEW_TOKENS = 4  # up to here, packing the weights costs more than it saves


class Plan(NamedTuple):
    tasks: int
    workers: int
    scratch: int
    common: int  # the memory of all teams, or 0 if each is one task and uses its scratch
    boards: int  # int64
    numbers: tuple[int, ...]  # the kernel's last arguments


def _divide(B: int, D: int, words: int, tile: int, most_parts: int, workers: int) -> tuple[int, int]:
    """The rows of a group and the parts of a team, for recurrent weights of this many words in each direction.

    Tasks that own whole rows never meet, so they come first: where the weights fit a core's cache, or where two tiles
    of rows hide the fetching of them. Threads that this leaves over share out the units.
    """
    cached, streamed = workers // cdiv(words, _CACHED), min(D * (B // (2 * tile)), _ALL_COPIES // words, workers)
    at_once = max(1, cached, streamed)
    groups = min(B, cdiv(at_once, D))
    parts = min(workers // min(at_once, D * groups), most_parts, words // _LEAST_PIECE)
    if parts > 1:
        return cdiv(B, groups), parts
    most = _GROUP if words <= _CACHED else 4 * _GROUP
    groups = whole(D * cdiv(B, most), workers) // D  # so that no thread idles while another does a last one
    return cdiv(B, max(groups, cdiv(workers, D))), 1


def _laid_out(
    count: int, rows: int, parts: int, workers: int, of_team: Sequence[int], of_thread: Sequence[int],
    numbers: Sequence[int], strides: Sequence[int],
) -> Plan:  # fmt: skip
    """For `count` teams, with buffers of these sizes. Scratch begins with a team's member and its group's rows."""
    head = 2 * (teams.MEMBER + 2 * rows)
    if parts == 1:
        *places, scratch = _ends([head, *of_team, *of_thread])
        return Plan(count, min(count, workers), scratch, 0, 0, (*numbers, 0, *strides, *places))
    (*in_team, size), (*in_scratch, scratch) = _ends([0, *of_team]), _ends([head, *of_thread])
    last = *numbers, size, *strides, *in_team, *in_scratch
    return Plan(
        count * parts, min(count * parts, workers), scratch, count * size, count * teams.board_size(parts), last
    )


def _ends(sizes: Sequence[int]) -> list[int]:
    return list(accumulate(whole(size, LINE) for size in sizes))


def _workers(B: int, T: int, weights: int, threads: int) -> int:
    return max(1, min(threads, T * (B + READING_ROWS) * weights // _LEAST_SHARE))


@lru_cache(1024)
def forward(shape: Shape, B: int, T: int, may_skip_packing: bool, threads: int) -> Plan:
    """For `lstm_forward`, on a batch of at least one row."""
    D, inputs, H, P, rounded, rounded_inputs = shape
    in_place = may_skip_packing and B * T <= _FEW_TOKENS

    def packed(outputs: int, depth: int, in_int8: bool) -> int:
        return panels_of(outputs) * (PANEL_HEADER + words_of(depth, in_int8) * PANEL)

    workers = _workers(B, T, D * 4 * H * (inputs + P), threads)
    tile = ROUNDED_ROWS if rounded else FLOAT_ROWS
    rows, parts = _divide(B, D, 4 * H * words_of(P, rounded), tile, cdiv(H, LINE), workers)
    blocks = max(1, round(T * rows / _BLOCK)) if inputs else max(1, T)
    span, panels = max(1, cdiv(T, blocks)), cdiv(H, LANES)
    # A line more keeps rows and panels out of each other's cache sets.
    gates_panel, cell_row, z_row = span * rows * PANEL + LINE, whole(H, LINE) + LINE, panels * PANEL + LINE

    count = D * cdiv(B, rows)
    if in_place:  # a quantized layer gives the same bits however it is called, so it always packs weights in fp32
        in_passing = rounded != rounded_inputs
    else:  # the input's weights are kept packed only where several blocks need them, and the cache has room
        in_passing = blocks <= _FEW_BLOCKS or min(count, workers) * packed(4 * H, inputs, rounded_inputs) > _ALL_COPIES
    one_panel = packed(PANEL, inputs, rounded_inputs) if in_passing else 0
    incoming = 0 if in_passing or in_place else packed(4 * H, inputs, rounded_inputs)
    recurrent = 0 if in_place else packed(4 * H, P, rounded)
    projection = 0 if in_place or P == H else packed(P, H, rounded)
    unprojected = 0 if P == H else rows * cell_row
    of_team = [panels * gates_panel, rows * cell_row, unprojected, incoming, recurrent, projection]
    staged = rows * max(span * pitch_of(inputs, rounded_inputs), pitch_of(H, rounded))
    of_thread = [staged, rows * z_row, rows * cell_row + PANEL, z_row, SHORT_ROWS, one_panel]
    numbers = B, T, D, inputs, H, P, rows, parts, span, rounded, rounded_inputs, in_place, in_passing
    strides = gates_panel, cell_row, z_row
    return _laid_out(count, rows, parts, workers, of_team, of_thread, numbers, strides)


@lru_cache(1024)
def backward(D: int, H: int, B: int, T: int, threads: int) -> Plan:
    """For `lstm_backward`, on a batch of at least one row."""
    workers = _workers(B, T, D * 4 * H * H, threads)
    rows, parts = _divide(B, D, 4 * H * H, FLOAT_ROWS, cdiv(H, PANEL), workers)
    row = whole(H, LINE) + LINE
    of_team = [rows * row, rows * row, 2 * rows * 4 * row, whole(H, PANEL) * 4 * H]
    return _laid_out(D * cdiv(B, rows), rows, parts, workers, of_team, [], (B, T, D, H, rows, parts), [row])
