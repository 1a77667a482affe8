"""Fused ops for reading comprehension: tensors in, tensors out, each with an eager PyTorch version.

One legend everywhere: B batch, M context, N question, T time, H width, P projected width,
W characters, V character codes, E character width, K filter width or longest span, F filters.
"""

from kernels.char_cnn import char_cnn
from kernels.coattention import coattention
from kernels.lstm import BiLSTM
from kernels.span_scores import span_scores

__all__ = ["BiLSTM", "char_cnn", "coattention", "span_scores"]
