"""The forward pass of `match`, for one example."""

from fused_kernels.constants import FEATURE_SCALE, KEY_SIZE
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.rows import copy, fill
from fused_kernels.cpu.vectors import LANES, Floats, Integers, ShortIntegers, load, splat, store, total


@helper
def key_dot(a: Floats, b: Floats) -> float:
    products = splat(0.0)
    for k in range(0, KEY_SIZE, LANES):
        products += load(a + k, LANES) * load(b + k, LANES)
    return total(products)


@helper
def unit_key(target: Floats, key: Floats) -> float:
    """Write the key scaled to length 1, and return the scale."""
    scale = 1 / max(key_dot(key, key) ** 0.5, 1e-12)
    for k in range(0, KEY_SIZE, LANES):
        store(target + k, load(key + k, LANES) * scale, LANES)
    return scale


@helper
def word_at(ids: Integers, token: int, U: int) -> int:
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
        word = words + word_at(ids, t, U) * (E + KEY_SIZE)
        copy(result + t * (E + R + 2), word, E)
        fill(result + (t * (E + R + 2) + E), 0.0, R + 2)
        unit_key(keys + t * KEY_SIZE, word + E)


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
            cosine = FEATURE_SCALE * key_dot(asked_keys + n * KEY_SIZE, scratch + m * KEY_SIZE)
            if cosine > asked[R + 1] or cosine != cosine:
                asked[R + 1], question_partners[b * N + n] = cosine, m
            if cosine > read[R + 1] or cosine != cosine:
                read[R + 1], context_partners[b * M + m] = cosine, n
