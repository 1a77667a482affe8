"""Random data with the lengths and the word repetition of SQuAD v1.1's training set."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bench.harness import machine
from reader.formats.examples import Answer, Example

SQUAD_QUESTIONS = 87_599

# Quantiles of the number of tokens.
_LEVELS = (0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999, 1)
_MEDIAN = _LEVELS.index(0.5)
_CONTEXT = (23, 38, 63, 85, 101, 111, 121, 132, 145, 161, 183, 220, 254, 337, 468, 590, 600)
_QUESTION = (3, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 17, 19, 23, 30, 37, 60)
_QUESTIONS_PER_CONTEXT = 4.64
_WORDS = 100_000
_ZIPF = 1.17  # a sorted batch of 32 then has as many distinct words as one of SQuAD does


def _lengths(random: np.random.Generator, count: int, quantiles: tuple[int, ...]) -> NDArray[np.int64]:
    return np.interp(random.random(count), _LEVELS, quantiles).round().astype(np.int64)


def shapes() -> dict[str, tuple[Tensor, Tensor]]:
    """Context and question lengths for each case: unsorted random batches, a median example, and 600 x 60."""
    random, on_gpu = np.random.default_rng(0), machine.on_gpu()
    cases = {}
    for size in (32, 128, 512) if on_gpu else (32,):
        context, question = (torch.from_numpy(_lengths(random, size, text)) for text in (_CONTEXT, _QUESTION))
        cases[f"SQuAD, batch {size}"] = context, question
    if not on_gpu:
        cases["SQuAD, batch 1"] = torch.tensor([_CONTEXT[_MEDIAN]]), torch.tensor([_QUESTION[_MEDIAN]])
    size = 32 if on_gpu else 8
    return cases | {f"600 x 60, batch {size}": (torch.full((size,), 600), torch.full((size,), 60))}


def words(count: int = _WORDS) -> list[str]:
    """Distinct made-up words, the commonest first and shortest."""
    letters = str.maketrans("0123456789", "etaoinshrd")
    return [str(rank).translate(letters) + "xyzw"[: rank % 5] for rank in range(count)]


def examples(count: int, seed: int = 0, context_words: int | None = None) -> list[Example]:
    """Questions that share contexts, each with an answer of up to three words."""
    random, spelled = np.random.default_rng(seed), np.array(words(), object)
    frequency = np.cumsum((np.arange(_WORDS) + 2.0) ** -_ZIPF)

    def draw(length: int) -> list[str]:
        return spelled[frequency.searchsorted(random.random(length) * frequency[-1])].tolist()

    made: list[Example] = []
    questions = _lengths(random, count, _QUESTION)
    for index, length in enumerate(_lengths(random, count, _CONTEXT)):
        tokens = draw(context_words or length)
        context = " ".join(tokens)
        while len(made) < min(count, (index + 1) * _QUESTIONS_PER_CONTEXT):
            first = int(random.integers(1, len(tokens)))
            answer = Answer(" ".join(tokens[first : first + 3]), len(" ".join(tokens[:first])) + 1)
            made.append(Example(str(len(made)), " ".join(draw(questions[len(made)])), context, (answer,)))
        if len(made) == count:
            break
    return made
