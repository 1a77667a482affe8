"""What the model attended to when it found an answer."""

from dataclasses import dataclass

from reader.data.spelling import question_words
from reader.inference.scorer import Attention, Scorer, chunks


@dataclass(frozen=True)
class HeatMap:
    """The two softmaxes of the mixer, over the window of the context that holds the answer."""

    question_words: list[str]
    context_words: list[str]
    context_starts: list[int]  # character offsets in the whole context
    over_question: Attention  # each row sums to 1
    over_context: Attention  # each column sums to 1


def heat_map(scorer: Scorer, question: str, context: str, offset: int) -> HeatMap:
    """The attention in the window that owns the character at `offset`."""
    (chunk,) = chunks(scorer, [(question, context)])
    ((_, tokens),) = chunk.contexts
    token = min(int(tokens.ends.searchsorted(offset, side="right")), len(tokens) - 1)
    row, window = next((row, window) for row, window in enumerate(chunk.windows) if token < window.owned_end)
    shown, asked = slice(window.start, window.end), question_words(question, scorer.config.plain_text)
    return HeatMap(asked, tokens.words[shown], tokens.starts[shown].tolist(), *scorer.attention(chunk, row))
