"""Fused ops for reading comprehension: tensors in, tensors out, each with an eager PyTorch version.

One legend everywhere: B batch, M context, N question, T time, H width, P projected width,
W characters, V character codes, E character width, K filter width or longest span, F filters.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location

# The source's folder is kernels/, and its name is fused_kernels. Found under any other, this file loads that one.
if "fused_kernels" not in sys.modules:
    _spec = spec_from_file_location("fused_kernels", __file__)
    assert _spec and _spec.loader
    sys.modules[_spec.name] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[_spec.name])

from fused_kernels import alias
from fused_kernels.char_cnn import char_cnn
from fused_kernels.coattention import coattention
from fused_kernels.lstm import LSTM, BiLSTM, quantize
from fused_kernels.span_scores import span_scores

__all__ = ["LSTM", "BiLSTM", "char_cnn", "coattention", "quantize", "span_scores"]

if __name__ == "kernels":
    alias.install()
