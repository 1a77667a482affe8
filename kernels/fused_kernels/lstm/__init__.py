"""The LSTM: a replacement for `nn.LSTM`, and the one bidirectional layer that the reader is built from."""

from fused_kernels.lstm.bilstm import BiLSTM
from fused_kernels.lstm.drop_in import LSTM
from fused_kernels.lstm.fusing import fuse
from fused_kernels.lstm.quantised import quantize

__all__ = ["LSTM", "BiLSTM", "fuse", "quantize"]
