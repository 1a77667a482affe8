"""Two texts' word vectors, each with features that say how the word matches the other text.

The reader's `Matching` encoder uses it; it is not part of the public interface.
"""

from collections.abc import Sequence

from torch import Tensor

from fused_kernels.backend import choose
from fused_kernels.checks import cast
from fused_kernels.match import eager, op
from fused_kernels.match.eager import KEY_SIZE
from fused_kernels.occurrences import Occurrences, check_occurrences

__all__ = ["KEY_SIZE", "match"]

Text = tuple[Tensor, Tensor, Tensor]


def match(
    words: Tensor, context: Text, question: Text, occurrences: Occurrences, *, backend: str = "auto"
) -> Sequence[Tensor]:
    """Look up both texts and append match features: a context [B, M, E + R + 2] and a question [B, N, E + R + 2].

    `words` is [U, E + KEY_SIZE]: each distinct word's vector, then its key. A text is its indices into those [B, T],
    its lengths [B], and its forms [B, T, R], which are equal numbers for words that match. The last form is the stem.

    A word's features are whether it occurs in the other text in each of its forms; the last of those divided by how
    often its stem occurs in the context, which singles out the rare words; and the best positive cosine of its key
    with a key there. The padding is all zeros.
    """
    chosen = choose("match", backend, words.device, words.dtype)
    if chosen == "eager":
        return eager.match(words, *context, *question, *occurrences)
    check_occurrences(occurrences, words, context[0], question[0])
    return [cast(text, words.dtype) for text in op.match(chosen, backend, words, *context, *question, *occurrences)]
