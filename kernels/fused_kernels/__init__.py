"""Fused ops for reading comprehension: tensors in, tensors out, each with an eager PyTorch version.

One legend everywhere: B batch, M context, N question, T time, H width, P projected width,
W characters, V character codes, E character width, K filter width or longest span, F filters.
"""

from fused_kernels.char_cnn import char_cnn
from fused_kernels.coattention import coattention
from fused_kernels.lstm import LSTM, BiLSTM, quantize
from fused_kernels.span_scores import span_scores

__all__ = ["LSTM", "BiLSTM", "char_cnn", "coattention", "quantize", "span_scores"]
