"""Word vectors, recentred and rescaled so that the dot product of two of them says whether they are the same word.

The vectors of running text share a large mean and a few strong directions, which a model would have to learn to ignore.
"""

import numpy as np

from reader.data.corpus import Corpus
from reader.data.vocabulary import Vocabulary

_PRIOR = 10_000  # tokens spread evenly over the vocabulary, so that a small corpus cannot distort words that it lacks
_RIDGE = 1e-3  # as a share of the mean variance. It bounds the gain in a direction that holds only rounding errors
_BLOCK = 1 << 14  # rows in double precision at once


def whitened(vocabulary: Vocabulary, corpus: Corpus) -> Vocabulary:
    """Whiten the vectors over the corpus's tokens (mean 0, equal variance in every direction), then normalise each.

    Each vector ends with a mean square of 1. Rows of zeros stay zero, and vectors that are all equal are left alone.
    """
    vectors, width = vocabulary.vectors, vocabulary.vectors.shape[1]
    known = np.count_nonzero(vectors, 1) > 0
    if not (vectors[known] != vectors[known.argmax()]).any():
        return vocabulary
    counts = np.bincount(vocabulary.rows(corpus.words)[corpus.tokens], minlength=len(vectors))
    weights = (counts + _PRIOR / known.sum()) * known
    weights /= weights.sum()
    blocks = [slice(begin, begin + _BLOCK) for begin in range(0, len(vectors), _BLOCK)]

    mean, covariance = sum(weights[rows] @ vectors[rows] for rows in blocks), np.zeros((width, width))
    for rows in blocks:
        centred = vectors[rows] - mean
        covariance += (centred.T * weights[rows]) @ centred
    variances, axes = np.linalg.eigh(covariance)
    transform = axes / np.sqrt(variances + _RIDGE * variances.mean()) @ axes.T  # the same whatever the axes' signs

    result = np.zeros_like(vectors)
    for rows in blocks:
        white = (vectors[rows] - mean) @ transform
        size = np.sqrt(np.square(white).mean(1, keepdims=True))
        result[rows] = np.where(known[rows, None], white / np.maximum(size, 1e-9), 0)
    return Vocabulary(vocabulary.words, result)
