"""Matching on a CPU. No [B, N, M] tensor exists, and only each word's partner is saved for backward."""

import torch
from torch import Tensor

from fused_kernels.cpu import launch, threads
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.rows import copy, fill
from fused_kernels.cpu.vectors import LANES, Floats, Integers, ShortIntegers, absent, load, splat, store, total
from fused_kernels.match.eager import FEATURE_SCALE, KEY_SIZE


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
def _dot(a: Floats, b: Floats) -> float:
    products = splat(0.0)
    for k in range(0, KEY_SIZE, LANES):
        products += load(a + k, LANES) * load(b + k, LANES)
    return total(products)


@helper
def _unit_key(target: Floats, key: Floats) -> float:
    """Write the key scaled to length 1, and return the scale."""
    scale = 1 / max(_dot(key, key) ** 0.5, 1e-12)
    for k in range(0, KEY_SIZE, LANES):
        store(target + k, load(key + k, LANES) * scale, LANES)
    return scale


@helper
def _word(ids: Integers, token: int, U: int) -> int:
    return min(max(ids[token], 0), U - 1)


@helper
def _gather(
    result: Floats, keys: Floats, partners: ShortIntegers, words: Floats, ids: Integers, length: int,
    T: int, U: int, E: int, R: int,
) -> None:  # fmt: skip
    fill(result + length * (E + R + 2), 0.0, (T - length) * (E + R + 2))
    for t in range(T):
        partners[t] = -1
    for t in range(length):
        word = words + _word(ids, t, U) * (E + KEY_SIZE)
        copy(result + t * (E + R + 2), word, E)
        fill(result + (t * (E + R + 2) + E), 0.0, R + 2)
        _unit_key(keys + t * KEY_SIZE, word + E)


@Kernel
def match_forward(
    b: int, scratch: Floats, words: Floats,
    context: Integers, context_lengths: Integers, context_forms: ShortIntegers,
    question: Integers, question_lengths: Integers, question_forms: ShortIntegers,
    context_result: Floats, question_result: Floats, context_partners: ShortIntegers, question_partners: ShortIntegers,
    U: int, E: int, R: int, M: int, N: int,
) -> None:  # fmt: skip
    """A task owns one example, with its keys in scratch. The best cosine starts at zero, which is the ReLU."""
    width, asked_keys = E + R + 2, scratch + M * KEY_SIZE
    length, asked_length = max(min(context_lengths[b], M), 0), max(min(question_lengths[b], N), 0)
    _gather(
        context_result + b * M * width, scratch, context_partners + b * M, words, context + b * M, length, M, U, E, R
    )
    _gather(
        question_result + b * N * width, asked_keys, question_partners + b * N, words, question + b * N, asked_length,
        N, U, E, R,
    )  # fmt: skip
    for n in range(asked_length):
        asked, forms, repeats = question_result + ((b * N + n) * width + E), question_forms + (b * N + n) * R, 0
        for m in range(length):
            repeats += context_forms[(b * M + m) * R + R - 1] == forms[R - 1]
        for m in range(length):
            read = context_result + ((b * M + m) * width + E)
            for r in range(R):
                if context_forms[(b * M + m) * R + r] == forms[r]:
                    asked[r] = read[r] = FEATURE_SCALE
                    if r == R - 1:
                        asked[R] = read[R] = FEATURE_SCALE / repeats
            cosine = FEATURE_SCALE * _dot(asked_keys + n * KEY_SIZE, scratch + m * KEY_SIZE)
            if cosine > asked[R + 1] or cosine != cosine:
                asked[R + 1], question_partners[b * N + n] = cosine, m
            if cosine > read[R + 1] or cosine != cosine:
                read[R + 1], context_partners[b * M + m] = cosine, n


@helper
def _owner(word: int, tasks: int) -> int:
    return word // 4 % tasks  # common words come first, so ranges would be uneven


@helper
def _add_cosines_gradient(d_key: Floats, own: Floats, other: Floats, factor: float) -> None:
    cosine = _dot(own, other)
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
            word, d = _word(ids, token, U), d_text + token * (E + R + 2)
            if _owner(word, tasks) == task:
                for e in range(0, E, LANES):
                    at = d_words + (word * row + e)
                    store(at, load(at, E - e) + load(d + e, E - e), E - e)
            if partners[token] >= 0:
                partner, d_cosine = _word(other_ids, token // T * S + partners[token], U), FEATURE_SCALE * d[E + R + 1]
                for own, other in ((word, partner), (partner, word)):
                    if _owner(own, tasks) == task:
                        _unit_key(partner_key, words + (other * row + E))
                        scale = _unit_key(key, words + (own * row + E))
                        _add_cosines_gradient(d_words + (own * row + E), key, partner_key, d_cosine * scale)
