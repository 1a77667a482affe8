"""What the encoder's kernel, its launcher and its weights agree on. The compile cache's key covers this folder.

Sizes count floats. A *word* is four int8 numbers in the place of one float.
"""

from typing import Any, NamedTuple

from fused_kernels.cpu.layout import LANES
from fused_kernels.cpu.processor import NEON, PAIRS, VNNI, target

UNIT = 32  # the size of a head, and so of every layer, is a multiple of this

# A tile of the product is as many sums as leave registers for the operands. AVX2 has 16, and AVX-512 and NEON have 32.
TILE_COLUMNS = 32 if LANES == 16 else 16
TILE_ROWS = 8 if LANES == 16 else {VNNI: 6, NEON: 6, PAIRS: 3}.get(target().integer_form, 2)

# A token's inputs are rounded in chunks. One chunk takes a fixed room, so a tile finds its rows at constant distances:
# its words, then the value of one level, and then the value of level 0.
LONGEST_CHUNK = 384
LEVEL, ZERO, CHUNK_ROOM = LONGEST_CHUNK // 4, LONGEST_CHUNK // 4 + 1, LONGEST_CHUNK // 4 + 4

# The most that one task takes on. Each is small enough to share one text out, and to keep its data in the cache.
PRODUCT_ROWS, PRODUCT_COLUMNS, NORM_ROWS, QUERY_ROWS = 72, 64, 16, 24

# The kinds of step. `encode.py` says what each does.
EMBED, ATTEND, KEEP_FIRSTS, ROUND, PROJECT, NORM, EXPAND, CONTRACT, WRITE = range(9)
# A step is five numbers: its kind, whether only each text's first token is left, and where three parts of the weights
# begin. Those are its dense layer, its layer norm, and the factors and shifts with which its result is rounded.
KIND, ONLY_FIRSTS, DENSE_AT, NORM_AT, ROUNDING_AT, STEP_FIELDS = range(6)
NONE = -1
TABLE_SCALE = 0  # where the weights hold the scale of the embeddings

# What is written for a text: every token's state, the first token's, or their mean.
EVERY, FIRST, MEAN = range(3)

# The threads share these counters. The first two belong to the launch. Each bundle of texts then has one more than the
# number of its workspace, or 0 while it has none, and for each step the tasks that are taken and those that are done.
NEXT_BUNDLE, STOP, LAUNCH_COUNTERS = 0, 1, 16
WORKSPACE, BUNDLE_COUNTERS = 0, 8


class Sizes(NamedTuple):
    """Of a model, and of the buffers of one launch."""

    H: int  # the hidden size
    I: int  # noqa: E741  (the width of the feed-forward layer)
    D: int  # the size of a head
    narrow_chunk: int  # the inputs in a chunk of H
    wide_chunk: int  # and in a chunk of I
    rows: int  # the tokens that a buffer has room for
    row: int  # the floats from one token's state to the next one's


class Buffers(NamedTuple):
    """A bundle's workspace, which all the threads that work on the bundle share.

    To the launcher these are sizes, and to the kernel pointers.
    """

    states: Any  # [rows, row]: what each layer adds to
    attended: Any  # [rows, row]: what the heads gathered
    narrow: Any  # [chunks of H, rows, CHUNK_ROOM]: either of those, rounded
    wide: Any  # [chunks of I, rows, CHUNK_ROOM]: the feed-forward layer's activations, rounded


def chunk_of(inputs: int) -> int:
    """The longest chunk that divides a layer's inputs evenly."""
    return next(chunk for chunk in range(LONGEST_CHUNK, 0, -UNIT) if inputs % chunk == 0)
