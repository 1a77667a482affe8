"""A question with each of some passages, for a model that ranks them or that reads them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fused_kernels.cpu.packing import Floats
from reader.encoder.plain import Text
from reader.encoder.pretrained import Pretrained

_QUESTION_TOKENS = 64


class Spans(NamedTuple):
    """What a reader makes of a passage's T tokens."""

    starts: NDArray[np.int64]  # [T]: where each stands in the passage, with any space before it
    ends: NDArray[np.int64]
    logits: Floats  # [T, 2], as an answer's first and last token, less the logits of "no answer"


def rank(model: Pretrained, question: str, passages: Sequence[str], longest: int, threads: int | None) -> list[float]:
    """A BERT cross-encoder's logit for each passage, from the first `longest` tokens of the pair."""
    firsts = model.encoder.firsts(_pairs(model, question, passages, longest), threads)
    pooled = np.tanh(_dense(model, "bert.pooler.dense", firsts))
    return _dense(model, "classifier", pooled)[:, 0].tolist()


def read(model: Pretrained, question: str, passages: Sequence[str], longest: int, threads: int | None) -> list[Spans]:
    """RoBERTa's logits for each passage's tokens, from the first `longest` tokens of the pair."""
    pairs, found = _pairs(model, question, passages, longest), []
    for passage, pair, states in zip(passages, pairs, model.encoder.states(pairs, threads), strict=True):
        logits, own = _dense(model, "qa_outputs", states), slice(pair.second, -1)
        starts, ends = _places(passage, model.arrays["token_bytes"][list(pair.ids[own])])
        found.append(Spans(starts, ends, logits[own] - logits[0]))  # the first token stands for "no answer"
    return found


def _pairs(model: Pretrained, question: str, passages: Sequence[str], longest: int) -> list[Text]:
    first, last = model.source.ends
    asked = [first, *model.tokens(question, _QUESTION_TOKENS), last]
    if model.source.splits_bytes:
        asked.append(last)  # RoBERTa has two between the texts
    room = longest - len(asked) - 1
    return [Text([*asked, *model.tokens(passage, room), last], len(asked)) for passage in passages]


def _dense(model: Pretrained, name: str, x: Floats) -> Floats:
    """`einsum` sums each row alike. A matrix product would not, and would leave its threads spinning."""
    return np.einsum("ti,pi->tp", x, model.arrays[f"{name}.weight"]) + model.arrays[f"{name}.bias"]


def _places(text: str, sizes: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where tokens of so many bytes start and end in a text. A token with a part of a character covers all of it."""
    encoded = np.frombuffer(text.encode("utf-8", "replace"), np.uint8)
    characters = np.cumsum(encoded & 0xC0 != 0x80) - 1  # of each byte. Those that continue one are 10xxxxxx
    ends = np.cumsum(sizes)
    return characters[ends - sizes], characters[ends - 1] + 1
