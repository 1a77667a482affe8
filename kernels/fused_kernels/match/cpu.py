"""Matching on a CPU. No [B, N, M] tensor is stored. Backward needs only each word's partner, its most similar word."""

import torch
from torch import Tensor

from fused_kernels.constants import FEATURE_SCALE, KEY_SIZE
from fused_kernels.cpu import launch, threads
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.routines.match import key_dot, match_forward, unit_key, word_at
from fused_kernels.cpu.vectors import LANES, Floats, Integers, ShortIntegers, absent, load, store


def forward(words: Tensor, *texts: Tensor) -> list[Tensor]:
    (U, E), (B, M, R), N = words.shape, texts[2].shape, texts[3].shape[1]
    results = [words.new_empty(B, T, E - KEY_SIZE + R + 2) for T in (M, N)]
    results += [words.new_empty(B, T, dtype=torch.int32) for T in (M, N)]
    launch.run(match_forward, B, (M + N) * KEY_SIZE, words, *texts[:6], *results, U, E - KEY_SIZE, R, M, N)
    return results


def backward(
    d_results: list[Tensor | None], partners: list[Tensor], wanted: list[bool], words: Tensor, *texts: Tensor
) -> list[Tensor]:
    (U, E), (B, M, R), N = words.shape, texts[2].shape, texts[3].shape[1]
    d_words, tasks = torch.zeros_like(words), threads.count()
    launch.run(
        match_backward, tasks, 2 * KEY_SIZE,
        words, *texts[:2], *texts[3:5], *d_results, *partners, d_words, U, E - KEY_SIZE, R, B, M, N, tasks,
    )  # fmt: skip
    return [d_words]


@helper
def _owner(word: int, tasks: int) -> int:
    return word // 4 % tasks  # common words come first, so ranges would be uneven


@helper
def _add_cosines_gradient(d_key: Floats, own: Floats, other: Floats, factor: float) -> None:
    cosine = key_dot(own, other)
    for k in range(0, KEY_SIZE, LANES):
        across = load(other + k, LANES) - load(own + k, LANES) * cosine
        store(d_key + k, load(d_key + k, LANES) + across * factor, LANES)


@Kernel
def match_backward(
    task: int, scratch: Floats, words: Floats, context: Integers, context_lengths: Integers,
    question: Integers, question_lengths: Integers, d_context: Floats, d_question: Floats,
    context_partners: ShortIntegers, question_partners: ShortIntegers, d_words: Floats,
    U: int, E: int, R: int, B: int, M: int, N: int, tasks: int,
) -> None:  # fmt: skip
    """A task owns some of the words, and walks every token in one order, so its sums do not depend on the threads."""
    row, key, partner_key = E + KEY_SIZE, scratch, scratch + KEY_SIZE
    for ids, lengths, d_text, partners, T, other_ids, S in (
        (context, context_lengths, d_context, context_partners, M, question, N),
        (question, question_lengths, d_question, question_partners, N, context, M),
    ):
        for token in range(0 if absent(d_text) else B * T):
            if token % T >= lengths[token // T]:
                continue
            word, d = word_at(ids, token, U), d_text + token * (E + R + 2)
            if _owner(word, tasks) == task:
                for e in range(0, E, LANES):
                    at = d_words + (word * row + e)
                    store(at, load(at, E - e) + load(d + e, E - e), E - e)
            if partners[token] >= 0:
                partner = word_at(other_ids, token // T * S + partners[token], U)
                d_cosine = FEATURE_SCALE * d[E + R + 1]
                for own, other in ((word, partner), (partner, word)):
                    if _owner(own, tasks) == task:
                        unit_key(partner_key, words + (other * row + E))
                        scale = unit_key(key, words + (own * row + E))
                        _add_cosines_gradient(d_words + (own * row + E), key, partner_key, d_cosine * scale)
