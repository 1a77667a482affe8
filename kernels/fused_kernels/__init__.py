"""Fused ops for reading comprehension: tensors in, tensors out, each with an eager PyTorch version.

One legend everywhere: B batch, M context, N question, T time, H width, P projected width,
W characters, V character codes, E character width, K filter width or longest span, F filters.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from fused_kernels.cpu import threads as _threads  # noqa: F401  (it must hear of a fork that comes before any kernel)

if TYPE_CHECKING:
    from fused_kernels.char_cnn import char_cnn
    from fused_kernels.coattention import coattention
    from fused_kernels.lstm import LSTM, BiLSTM, fuse, quantize
    from fused_kernels.span_scores import span_scores

__all__ = ["LSTM", "BiLSTM", "char_cnn", "coattention", "fuse", "quantize", "span_scores"]

# The folder of each public name.
_FOLDERS = {"LSTM": "lstm", "BiLSTM": "lstm", "fuse": "lstm", "quantize": "lstm"}
_FOLDERS |= {name: name for name in ("char_cnn", "coattention", "span_scores")}


def _import_ops() -> None:
    """This also registers their operators, which a saved graph needs before it can be loaded."""
    for name, folder in _FOLDERS.items():
        globals()[name] = getattr(import_module(f"{__name__}.{folder}"), name)


class _Package(ModuleType):
    """Imports the ops, and PyTorch with them, when one is first used. The kernels in `cpu` also run without PyTorch."""

    def __getattr__(self, name: str) -> object:
        if name not in _FOLDERS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _import_ops()
        return vars(self)[name]

    def __setattr__(self, name: str, value: object) -> None:
        """Python would put an op's folder, once it is imported, in the place of the function that has its name."""
        if not (name in _FOLDERS and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *__all__})


sys.modules[__name__].__class__ = _Package
if sys.modules.get("torch") is not None:
    _import_ops()
