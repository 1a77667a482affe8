"""From token numbers to states, in one launch.

A *bundle* is some texts whose tokens lie end to end, with no padding, and share each pass over the weights. It goes
through a list of steps, and each step is a number of tasks that may be done in any order. A thread takes a bundle, and
does it all in its own workspace. When no bundle is left, it joins in the tasks of those that are not finished. So many
texts need no meeting of threads, and one text gets them all. No sum depends on the bundle, or on who does a task.
"""

from fused_kernels.cpu import atomics
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.layout import LANES
from fused_kernels.cpu.vectors import Bytes, Floats, Integers, load, splat, store
from reader.encoder.kernels import (
    ATTEND,
    BUNDLE_COUNTERS,
    CHUNK_ROOM,
    CONTRACT,
    DENSE_AT,
    EMBED,
    EVERY,
    EXPAND,
    FIRST,
    KEEP_FIRSTS,
    KIND,
    LAUNCH_COUNTERS,
    NEXT_BUNDLE,
    NONE,
    NORM_AT,
    NORM_ROWS,
    ONLY_FIRSTS,
    PRODUCT_COLUMNS,
    PRODUCT_ROWS,
    PROJECT,
    ROUND,
    ROUNDING_AT,
    STEP_FIELDS,
    STOP,
    TABLE_SCALE,
    TILE_ROWS,
    WORKSPACE,
    WRITE,
    Buffers,
    Sizes,
)
from reader.encoder.kernels.product import multiply, round_chunk
from reader.encoder.kernels.steps import attend, gelu, look_up, normalise

_PATIENCE = 20_000  # pauses, or about half a millisecond, which is longer than most tasks take


@Kernel
def encode(
    worker: int, scratch: Floats, shared: Integers, workspaces: Floats, layout: Integers, sized: Integers,
    weights: Floats, table: Bytes, steps: Integers, step_count: int,
    tokens: Integers, starts: Integers, bundles: Integers, bundle_count: int,
    result: Floats, wanted: int, epsilon: float,
) -> None:  # fmt: skip
    """One thread's part. `starts` holds where each text's tokens begin, and `bundles` where each bundle's texts do.

    A token is three rows of `table`: those of its word, its position and its type. `layout` holds where each buffer
    begins in a workspace, and then a workspace's size.

    A thread that waits long for another's task, as on a busy machine, sets STOP. All then return at their next step,
    so that none spins while another needs a core. Launching again goes on from there.
    """
    sizes, joined = Sizes(sized[0], sized[1], sized[2], sized[3], sized[4], sized[5], sized[6]), 0
    while joined < bundle_count:
        bundle = atomics.increment(shared + NEXT_BUNDLE)
        is_own = bundle < bundle_count
        if not is_own:
            bundle, joined = (worker + joined) % bundle_count, joined + 1
        progress = shared + (LAUNCH_COUNTERS + bundle * (BUNDLE_COUNTERS + 2 * step_count))
        if is_own:
            atomics.write(progress + WORKSPACE, worker + 1)
        number = atomics.read(progress + WORKSPACE) - 1
        if number < 0:
            continue
        space = workspaces + number * layout[4]
        buffers = Buffers(space + layout[0], space + layout[1], space + layout[2], space + layout[3])
        first_text, texts = bundles[bundle], bundles[bundle + 1] - bundles[bundle]
        own_starts = starts + first_text
        own_tokens = tokens + 3 * own_starts[0]
        own_result = result + (own_starts[0] if wanted == EVERY else first_text) * sizes.H

        for index in range(step_count):
            if atomics.read(shared + STOP):
                return
            step, taken = steps + index * STEP_FIELDS, progress + (BUNDLE_COUNTERS + 2 * index)
            kind, done = step[KIND], taken + 1
            rows = texts if step[ONLY_FIRSTS] else own_starts[texts] - own_starts[0]
            height, down, across = _tasks(kind, rows, texts, sizes)
            task = atomics.increment(taken)
            while task < down * across:
                first, part = task % down * height, task // down
                count = min(height, rows - first)
                if kind == ATTEND:
                    _attend(step, weights, buffers, sizes, own_starts, texts, part, scratch)
                elif kind == KEEP_FIRSTS:
                    _keep_firsts(buffers, sizes, own_starts, texts)
                elif kind == EXPAND:
                    _expand(step, weights, buffers, sizes, first, count, part, scratch)
                elif kind in (PROJECT, CONTRACT):
                    _add_product(step, weights, buffers, sizes, first, count, part)
                elif kind == WRITE:
                    _write(own_result, wanted, buffers, sizes, own_starts, part)
                else:
                    _finish_rows(step, weights, buffers, sizes, table, own_tokens, first, count, epsilon, scratch)
                atomics.increment(done)
                task = atomics.increment(taken)
            finished, waited = atomics.read(done), 0
            while finished < down * across:
                finished, waited = atomics.read_after_pause(done), waited + 1
                if waited > _PATIENCE:
                    atomics.write(shared + STOP, 1)
                    return
        atomics.write(progress + WORKSPACE, 0)


@helper
def _tasks(kind: int, rows: int, texts: int, sizes: Sizes) -> tuple[int, int, int]:
    """A step's tasks form a grid. Returns the rows of one task, and the grid's height and width."""
    if kind == ATTEND:
        return rows, 1, sizes.H // sizes.D
    if kind == KEEP_FIRSTS:
        return rows, 1, 1
    if kind == WRITE:
        return rows, 1, texts
    if kind == EXPAND:
        across = sizes.I // sizes.wide_chunk
    elif kind in (PROJECT, CONTRACT):
        across = (sizes.H + PRODUCT_COLUMNS - 1) // PRODUCT_COLUMNS
    else:
        return NORM_ROWS, (rows + NORM_ROWS - 1) // NORM_ROWS, 1
    down = (rows + PRODUCT_ROWS - 1) // PRODUCT_ROWS
    height = (rows + down * TILE_ROWS - 1) // (down * TILE_ROWS) * TILE_ROWS  # even shares, in whole tiles
    return height, (rows + height - 1) // height, across


@helper
def _finish_rows(
    step: Integers, weights: Floats, buffers: Buffers, sizes: Sizes, table: Bytes, tokens: Integers,
    first: int, count: int, epsilon: float, scratch: Floats,
) -> None:  # fmt: skip
    """EMBED looks tokens up, and NORM takes their states. Both then normalise them. ROUND takes what was attended to.

    Each rounds its rows for the next product, if there is one.
    """
    H, chunk, rounding = sizes.H, sizes.narrow_chunk, weights + step[ROUNDING_AT]
    for i in range(first, first + count):
        x = (buffers.attended if step[KIND] == ROUND else buffers.states) + i * sizes.row
        if step[KIND] == EMBED:
            look_up(x, table, tokens + 3 * i, H, weights[TABLE_SCALE])
        if step[NORM_AT] != NONE:
            normalise(x, weights + step[NORM_AT], H, epsilon)
        if step[ROUNDING_AT] != NONE:
            for part in range(H // chunk):
                k, target = part * chunk, buffers.narrow + (part * sizes.rows + i) * CHUNK_ROOM
                round_chunk(target, x + k, rounding + k, rounding + (H + k), chunk, scratch)


@helper
def _attend(
    step: Integers, weights: Floats, buffers: Buffers, sizes: Sizes, starts: Integers, texts: int, head: int,
    scratch: Floats,
) -> None:  # fmt: skip
    """One head's queries, keys and values for the whole bundle, which never leave the scratch, and its attention."""
    H, D, rows = sizes.H, sizes.D, starts[texts] - starts[0]
    layer, work = weights + step[DENSE_AT], scratch + sizes.rows * 3 * D
    multiply(
        scratch, 3 * D, 0, buffers.narrow, sizes.rows, rows, layer, 3 * H, H, sizes.narrow_chunk, head * 3 * D, 3 * D
    )
    for text in range(texts):
        first, T = starts[text] - starts[0], starts[text + 1] - starts[text]
        row, queries = (text, 1) if step[ONLY_FIRSTS] else (first, T)
        attend(buffers.attended + (row * sizes.row + head * D), sizes.row, scratch + first * 3 * D, queries, T, D, work)


@helper
def _keep_firsts(buffers: Buffers, sizes: Sizes, starts: Integers, texts: int) -> None:
    """Move each text's first state to the row that has the text's number."""
    for text in range(texts):
        source = buffers.states + (starts[text] - starts[0]) * sizes.row
        for k in range(0, sizes.H, LANES):
            store(buffers.states + (text * sizes.row + k), load(source + k, LANES), LANES)


@helper
def _add_product(
    step: Integers, weights: Floats, buffers: Buffers, sizes: Sizes, first: int, count: int, part: int
) -> None:
    """PROJECT adds the attention's output layer to the states, and CONTRACT the second feed-forward layer."""
    if step[KIND] == PROJECT:
        inputs, depth, chunk = buffers.narrow, sizes.H, sizes.narrow_chunk
    else:
        inputs, depth, chunk = buffers.wide, sizes.I, sizes.wide_chunk
    column = part * PRODUCT_COLUMNS
    multiply(
        buffers.states + (first * sizes.row + column), sizes.row, 1, inputs + first * CHUNK_ROOM, sizes.rows, count,
        weights + step[DENSE_AT], sizes.H, depth, chunk, column, min(PRODUCT_COLUMNS, sizes.H - column),
    )  # fmt: skip


@helper
def _expand(
    step: Integers, weights: Floats, buffers: Buffers, sizes: Sizes, first: int, count: int, part: int, scratch: Floats
) -> None:
    """One chunk of the first feed-forward layer, with GELU. It leaves the scratch only once it is rounded."""
    chunk = sizes.wide_chunk
    row, rounding = chunk + sizes.row - sizes.H, weights + (step[ROUNDING_AT] + part * chunk)
    multiply(
        scratch, row, 0, buffers.narrow + first * CHUNK_ROOM, sizes.rows, count,
        weights + step[DENSE_AT], sizes.I, sizes.H, sizes.narrow_chunk, part * chunk, chunk,
    )  # fmt: skip
    for i in range(count):
        x, target = scratch + i * row, buffers.wide + (part * sizes.rows + first + i) * CHUNK_ROOM
        for k in range(0, chunk, LANES):
            store(x + k, gelu(load(x + k, LANES)), LANES)
        round_chunk(target, x, rounding, rounding + sizes.I, chunk, x)


@helper
def _write(result: Floats, wanted: int, buffers: Buffers, sizes: Sizes, starts: Integers, text: int) -> None:
    """One text's rows of the result."""
    H = sizes.H
    first, T = (text, 1) if wanted == FIRST else (starts[text] - starts[0], starts[text + 1] - starts[text])
    if wanted == EVERY:
        for i in range(first, first + T):
            for k in range(0, H, LANES):
                store(result + (i * H + k), load(buffers.states + (i * sizes.row + k), LANES), LANES)
        return
    for k in range(0, H, LANES):
        sums = splat(0.0)
        for i in range(first, first + T):
            sums += load(buffers.states + (i * sizes.row + k), LANES)
        store(result + (text * H + k), sums / T, LANES)
