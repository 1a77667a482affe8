"""One direction of an LSTM for inference, on weights that `packing.pack_direction` has laid out. D is the directions.

The weights carry the factor that makes each activation one power of two, so a step takes five powers and two divisions
for each unit.
"""

from fused_kernels.cpu.compiler import helper, shared
from fused_kernels.cpu.dense import after, columns_of, dense, inputs_of
from fused_kernels.cpu.layout import LANES, PROJECTED_ROWS, SIGMOID_FACTOR, TANH_FACTOR
from fused_kernels.cpu.rows import copy, exp2
from fused_kernels.cpu.vectors import Floats, Integers, absent, load, store


@helper
def example_at(examples: Integers, r: int) -> int:
    return 0 if absent(examples) else examples[r]


@helper
def length_of(lengths: Integers, example: int, T: int) -> int:
    return min(max(lengths[example], 0), T)


@shared
def walk(
    layers: Floats, x: Floats, gates_given: int, lengths: Integers, examples: Integers, count: int,
    hidden: Floats, cell: Floats, row: int, output: Floats, T: int, d: int, D: int, H: int, scratch: Floats,
) -> None:  # fmt: skip
    """Direction d of `count` examples, longest first, from the states in `hidden` and `cell` to their last."""
    recurrent = after(layers)
    inputs, P, width = inputs_of(layers), inputs_of(recurrent), columns_of(recurrent)
    units, gates, gathered = width // 4, scratch, scratch + PROJECTED_ROWS * width
    scratch = gathered + PROJECTED_ROWS * inputs
    first, running, longest = 0, count, length_of(lengths, example_at(examples, 0), T)
    while first < longest:
        end, filled = first, 0
        while end < longest and filled + running <= PROJECTED_ROWS:
            for r in range(running):
                example = example_at(examples, r)
                left = length_of(lengths, example, T) - 1 - end
                if left < 0:
                    break
                token = example * T + (left if d else end)
                for k in range(4 if gates_given else 0):
                    for u in range(0, H, LANES):
                        given = load(x + (((token * D + d) * 4 + k) * H + u), H - u)
                        factor = TANH_FACTOR if k == 2 else SIGMOID_FACTOR
                        store(gates + (filled * width + k * units + u), given * factor, LANES)
                copy(gathered + filled * inputs, x + token * inputs, 0 if gates_given else inputs)
                filled += 1
            end += 1
        dense(layers, gates, width, gathered, inputs, 0 if gates_given else filled, False, scratch)

        z = gates
        for step in range(first, end):
            while length_of(lengths, example_at(examples, running - 1), T) <= step:
                running -= 1
            dense(recurrent, z, width, hidden, row, running, 1 + step % 2, scratch)
            # Short loops keep each chain of dependent instructions short, so more of them overlap.
            for u in range(0, running * width, LANES):
                store(z + u, exp2(load(z + u, LANES)), LANES)
            for r in range(running):
                for u in range(0, units, LANES):
                    at, c = z + (r * width + u), cell + (r * row + u)
                    forget, g = 1.0 + load(at + units, LANES), load(at + 2 * units, LANES)
                    both = (1.0 + load(at, LANES)) * (1.0 + g)
                    store(c, (load(c, LANES) * both + (1.0 - g) * forget) / (both * forget), LANES)
            for r in range(running):
                target = z + r * width if P < H else hidden + r * row
                for u in range(0, units, LANES):
                    p = exp2(load(cell + (r * row + u), LANES) * TANH_FACTOR)
                    o = load(z + (r * width + 3 * units + u), LANES)
                    store(target + u, (1.0 - p) / ((1.0 + p) * (1.0 + o)), LANES)
            if P < H:
                dense(after(recurrent), hidden, row, z, width, running, False, scratch)
            for r in range(running):
                example = example_at(examples, r)
                t = length_of(lengths, example, T) - 1 - step if d else step
                copy(output + ((example * T + t) * D + d) * P, hidden + r * row, P)
            z = z + running * width
        first = end
