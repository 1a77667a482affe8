"""The second launch: from the words' vectors to logits.

M is the longest window, N the longest question, E the width of a word's vector, L the hidden size, and H twice that.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fused_kernels.constants import KEY_SIZE, softmax_row
from fused_kernels.cpu import launch
from fused_kernels.cpu.layout import LINE, PANEL, dense_scratch, state_floats, walk_scratch, whole
from fused_kernels.cpu.loader import Launchable
from fused_kernels.cpu.packing import Floats
from reader.data.vocabulary import FORMS
from reader.inference.chunks import Chunk
from reader.inference.native.kernels import CONTEXT_LENGTH, QUESTION_LENGTH, Buffers
from reader.inference.native.weights import MATCH_FEATURES
from reader.inference.native.words import Words
from reader.inference.scorer import Attention
from reader.model.config import ModelConfig
from reader.model.spans import Logits

KERNEL = Launchable("reader.inference.native.kernels.windows", "fast_read")

_Task = tuple[int, ...]  # a window's fields, as `kernels` lists them


def logits(config: ModelConfig, layers: Floats, words: Words, chunk: Chunk, threads: int | None) -> Logits:
    result = np.empty((chunk.offsets[-1], 2), np.float32)
    tasks = sorted(_tasks(chunk), key=lambda task: -task[CONTEXT_LENGTH])  # longest first, to balance the threads
    _launch(config, layers, words, tasks, result, None, threads)
    return result


def attention(config: ModelConfig, layers: Floats, words: Words, chunk: Chunk, row: int) -> tuple[Attention, Attention]:
    task = _tasks(chunk)[row]
    m, n = task[CONTEXT_LENGTH], task[QUESTION_LENGTH]
    both = np.empty((2, m, softmax_row(n)), np.float32)
    _launch(config, layers, words, [task], np.empty((chunk.offsets[-1], 2), np.float32), both, 1)
    return both[0, :, :n], both[1, :, :n]


def _tasks(chunk: Chunk) -> list[_Task]:
    offsets = chunk.offsets.tolist()
    tasks: list[_Task] = []
    for window, (example, question, n, context, m, *_) in zip(chunk.windows, chunk.corpus.rows.tolist(), strict=True):
        owned = window.owned_start - window.start, window.owned_end - window.start
        tasks.append((context, m, question, n, *owned, offsets[example] + window.start))
    return tasks


def _launch(
    config: ModelConfig, layers: Floats, words: Words, tasks: list[_Task], result: Logits, softmaxes: Floats | None,
    threads: int | None,
) -> None:  # fmt: skip
    """Launch the kernel on `tasks`, of which the first must be the longest window."""
    M, N = tasks[0][CONTEXT_LENGTH], max(task[QUESTION_LENGTH] for task in tasks)
    E, L = config.word_size, config.hidden_size
    starts, scratch = _lay_out(whole(M, LINE), whole(N, LINE), E, L)
    launch.run(
        KERNEL, len(tasks), scratch,
        starts, layers, words.vectors, words.tokens, words.forms, np.array(tasks, np.int64), np.ones(max(M, N), bool),
        result, softmaxes, len(words.vectors), E, FORMS, L, config.fusion_layers,
        softmax_row(N), whole(2 * L, PANEL), state_floats(L),
        workers=threads,
    )  # fmt: skip


@lru_cache(256)
def _lay_out(M: int, N: int, E: int, L: int) -> tuple[NDArray[np.int64], int]:
    """Where each buffer starts in a thread's scratch, and the floats that they take in all."""
    H, inputs = 2 * L, E + MATCH_FEATURES
    room, row = whole(H, PANEL), softmax_row(N)
    lstm_work = 2 * state_floats(L) + LINE + walk_scratch(max(inputs, H), L)
    floats = Buffers(
        keys=(M + N) * KEY_SIZE,
        partners=M + N,
        question_inputs=N * inputs,
        question=N * H,
        pool_hidden=N * room,
        pool_scores=N * room,
        summary=H,
        asked=room,
        pointers=whole(2 * H, PANEL),
        values=N * 2 * H,
        attended=N * room,
        over_context=M * row,
        over_question=M * row,
        tokens=M * max(inputs, H),
        context=M * H,
        fused=M * room,
        work=max(lstm_work, dense_scratch(H), H * row),
    )
    ends = np.cumsum([0, *(whole(size, LINE) for size in floats)], dtype=np.int64)
    return ends[:-1], int(ends[-1])
