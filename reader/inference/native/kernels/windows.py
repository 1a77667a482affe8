"""From words to logits. A task takes one window through every layer while it is in the cache.

m is the window's length, n the question's, L the hidden size, and H twice that. The packed layers are contiguous. Each
step below takes a pointer to its first layer, and returns one to the layer after its last.
"""

from math import inf

from fused_kernels.cpu.compiler import Kernel, helper, shared
from fused_kernels.cpu.dense import after, dense
from fused_kernels.cpu.layout import LANES, LINE, PANEL
from fused_kernels.cpu.routines.coattention import coattention_summarise
from fused_kernels.cpu.routines.lstm import walk
from fused_kernels.cpu.routines.match import match_forward
from fused_kernels.cpu.rows import copy, exp, fill, relu
from fused_kernels.cpu.tiles import multiply, multiply_add
from fused_kernels.cpu.vectors import (
    Flags,
    Floats,
    Integers,
    ShortIntegers,
    absent,
    as_integers,
    as_long_integers,
    largest,
    load,
    splat,
    store,
    total,
)
from reader.inference.native.kernels import (
    CONTEXT,
    CONTEXT_LENGTH,
    OWNED,
    OWNED_END,
    QUESTION,
    QUESTION_LENGTH,
    RESULT,
    WINDOW_FIELDS,
    Buffers,
)

_match, _coattend = helper(match_forward.function), helper(coattention_summarise.function)


@Kernel
def fast_read(
    task: int, scratch: Floats, starts: Integers, layer: Floats, words: Floats, tokens: Integers, forms: ShortIntegers,
    windows: Integers, real: Flags, logits: Floats, softmaxes: Floats,
    U: int, E: int, R: int, L: int, mixers: int, row: int, room: int, state: int,
) -> None:  # fmt: skip
    """A task owns one window, and writes the logits of the tokens that the window owns.

    `words` is [U, E + KEY_SIZE], `forms` is [tokens, R], and `real` is all true. `softmaxes` is given only for a heat
    map. `row`, `room` and `state` are the floats in a softmax's row, in a dense layer's, and in an LSTM's h or c.
    """
    buffers, window, H = _buffers(scratch, starts), windows + task * WINDOW_FIELDS, 2 * L
    context, question = window[CONTEXT], window[QUESTION]
    m, n = window[CONTEXT_LENGTH], window[QUESTION_LENGTH]

    # The encoder marks how each word matches the other text, and reads both texts with one BiLSTM.
    _match(
        0, buffers.keys, words, tokens + context, window + CONTEXT_LENGTH, forms + context * R,
        tokens + question, window + QUESTION_LENGTH, forms + question * R,
        buffers.tokens, buffers.question_inputs, as_integers(buffers.partners), as_integers(buffers.partners + m),
        U, E, R, m, n,
    )  # fmt: skip
    _bilstm(layer, buffers.question_inputs, n, buffers.question, L, state, buffers.work)
    layer = _bilstm(layer, buffers.tokens, m, buffers.context, L, state, buffers.work)

    # The mixer brings the question into each of the context's states, and adds more BiLSTMs' states to them.
    layer = _summarise_question(layer, buffers, n, L, room)
    _coattend(
        0, buffers.work, buffers.context, buffers.question, buffers.values, buffers.over_context, buffers.over_question,
        1.0, H, real, real, m, n, row,
    )  # fmt: skip
    if not absent(softmaxes):
        copy(softmaxes, buffers.over_question, m * row)
        copy(softmaxes + m * row, buffers.over_context, m * row)
    layer = _fuse(layer, buffers, m, n, H, row, room)
    for _ in range(mixers):
        layer = _bilstm(layer, buffers.context, m, buffers.tokens, L, state, buffers.work)
        for k in range(0, m * H, LANES):
            left = m * H - k
            store(buffers.context + k, load(buffers.context + k, left) + load(buffers.tokens + k, left), left)

    # The decoder scores each token as the answer's first, and as its last.
    for i in range(window[OWNED], window[OWNED_END]):
        for pointer in range(2):
            states, weights, products = buffers.context + i * H, buffers.pointers + pointer * H, splat(0.0)
            for k in range(0, H, LANES):
                products += load(states + k, H - k) * load(weights + k, H - k)
            logits[2 * (window[RESULT] + i) + pointer] = total(products)


@helper
def _buffers(scratch: Floats, at: Integers) -> Buffers:
    return Buffers(
        scratch + at[0], scratch + at[1], scratch + at[2], scratch + at[3], scratch + at[4], scratch + at[5],
        scratch + at[6], scratch + at[7], scratch + at[8], scratch + at[9], scratch + at[10], scratch + at[11],
        scratch + at[12], scratch + at[13], scratch + at[14], scratch + at[15], scratch + at[16],
    )  # fmt: skip


@shared
def _bilstm(layer: Floats, x: Floats, length: int, output: Floats, L: int, state: int, work: Floats) -> Floats:
    """Run a BiLSTM over one text. `walk` reads lengths and example indices from memory, so a batch of one is set up."""
    hidden, cell, lengths = work, work + state, as_long_integers(work + 2 * state)
    examples, rest = lengths + 1, work + (2 * state + LINE)
    lengths[0], examples[0] = length, 0
    for d in range(2):
        fill(hidden, 0.0, 2 * state)
        walk(layer, x, False, lengths, examples, 1, hidden, cell, state, output, length, d, 2, L, rest)
        layer = after(after(layer))
    return layer


@helper
def _summarise_question(layer: Floats, buffers: Buffers, n: int, L: int, room: int) -> Floats:
    """Average the question's states under learned attention, and make `asked` and `pointers` of that summary."""
    H, hidden, scores = 2 * L, buffers.pool_hidden, buffers.pool_scores
    dense(layer, hidden, room, buffers.question, H, n, False, buffers.work)
    layer = after(layer)
    for j in range(n):
        for k in range(j * room, j * room + L, LANES):
            store(hidden + k, relu(load(hidden + k, LANES)), LANES)
    dense(layer, scores, room, hidden, room, n, False, buffers.work)
    layer = after(layer)

    peak, mass = -inf, 0.0
    for j in range(n):
        peak = max(peak, scores[j * room])
    for j in range(n):
        scores[j * room] = largest(exp(splat(scores[j * room] - peak)))
        mass += scores[j * room]
    for j in range(n):
        scores[j * room] /= mass
    multiply((buffers.summary, H), (scores, 0, room), (buffers.question, H, PANEL), 1, H, n)

    dense(layer, buffers.asked, 0, buffers.summary, 0, 1, False, buffers.work)
    layer = after(layer)
    dense(layer, buffers.pointers, 0, buffers.summary, 0, 1, False, buffers.work)
    return after(layer)


@helper
def _fuse(layer: Floats, buffers: Buffers, m: int, n: int, H: int, row: int, room: int) -> Floats:
    """context += relu(own(context) + attended + product(context * aligned) + asked).

    The question has far fewer rows, so the layer `attended` is applied before the softmax spreads its result.
    """
    context, fused, aligned, softmax = buffers.context, buffers.fused, buffers.tokens, (buffers.over_question, row, 1)
    dense(layer, buffers.attended, room, buffers.values, 2 * H, n, False, buffers.work)
    layer = after(layer)
    dense(layer, fused, room, context, H, m, False, buffers.work)
    layer = after(layer)
    multiply_add((fused, room), (fused, room), softmax, (buffers.attended, room, PANEL), m, H, n)

    multiply((aligned, H), softmax, (buffers.question, H, PANEL), m, H, n)
    for k in range(0, m * H, LANES):
        store(aligned + k, load(aligned + k, m * H - k) * load(context + k, m * H - k), m * H - k)
    dense(layer, fused, room, aligned, H, m, True, buffers.work)
    for i in range(m):
        for k in range(0, H, LANES):
            added = relu(load(fused + (i * room + k), LANES) + load(buffers.asked + k, LANES))
            store(context + (i * H + k), load(context + (i * H + k), H - k) + added, H - k)
    return after(layer)
