"""The positions of each of a batch's U distinct words in its two texts.

With this list, which the host makes with the batch, one launch sums a gradient by word in a fixed order. Without it a
GPU has to sort the tokens first, which takes PyTorch a dozen launches.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fused_kernels.checks import check_tensor
from fused_kernels.derivatives import wants_gradient


class Occurrences(NamedTuple):
    places: Tensor  # [B * (M + N)]: real positions by word, counted through all contexts and then all questions
    ends: Tensor  # [U]: where each word's run of places ends


def list_occurrences(
    words: NDArray[np.integer], real: NDArray[np.bool_], U: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The fields of `Occurrences`, from the mask `real` [B * (M + N)] and the word at each real position."""
    order = words.astype(np.min_scalar_type(U)).argsort(kind="stable")  # in 16 bits it is a radix sort
    places = np.zeros(len(real), np.int32)
    places[: len(words)] = np.flatnonzero(real)[order]
    return places, np.bincount(words, minlength=U).cumsum(dtype=np.int32)


def check_occurrences(occurrences: Occurrences, words: Tensor, context: Tensor, question: Tensor) -> None:
    """Check the shapes of `occurrences`, if a gradient is wanted. Only backward reads them."""
    if wants_gradient([words]):
        check_tensor("places", occurrences.places, (context.numel() + question.numel(),), (torch.int32,), words.device)
        check_tensor("ends", occurrences.ends, (len(words),), (torch.int32,), words.device)
