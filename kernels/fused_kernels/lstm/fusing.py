"""`fuse`: the LSTMs of a model that someone else wrote, on our kernels."""

from functools import cache
from typing import Any, TypeVar

from torch import nn
from torch.nn.utils import parametrize

from fused_kernels.lstm.drop_in import LSTM

_Module = TypeVar("_Module", bound=nn.Module)

# What `nn.LSTM.forward` is made of. `LSTM` would pass over another version of one of these.
_STEPS_OF_A_CALL = "forward", "check_input", "check_forward_args", "check_hidden_size", "permute_hidden"
_ADDED_NAMES = {name for name in vars(LSTM) if not name.startswith("__") and not hasattr(nn.LSTM, name)}


def fuse(model: _Module) -> _Module:
    """Turn every `nn.LSTM` in `model` into an `LSTM`, in place, and return `model`. It may be an `nn.LSTM` itself.

    Each module stays the same object, with the same parameters, and only its class changes. So optimisers, tied
    weights, hooks, pruning and parametrizations go on working, and the state dict is as it was. A whole model that is
    pickled afterwards needs this package to load.

    A subclass of `nn.LSTM` keeps its methods, and remains an instance of its class. A module is left alone if it has
    its own `forward`, its own version of a method that `nn.LSTM.forward` calls, or an attribute named `backend`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, got {type(model).__name__}")
    for module in model.modules():
        if isinstance(module, nn.LSTM) and not isinstance(module, LSTM) and _calls_as_nn_lstm(module):
            module.__class__ = _new_class(module)
    return model


def _calls_as_nn_lstm(module: nn.LSTM) -> bool:
    for name in _STEPS_OF_A_CALL:
        if name in vars(module) or getattr(type(module), name) is not getattr(nn.LSTM, name):
            return False
    return not any(hasattr(module, name) for name in _ADDED_NAMES)


def _new_class(module: nn.LSTM) -> Any:
    """A parametrized module has a class of its own, whose first base comes back when its parametrizations are removed.

    Copies of the module share that class, so it is replaced and not changed.
    """
    own: Any = type(module)
    if not parametrize.is_parametrized(module):
        return _fused(own)
    return type(own.__name__, (_fused(own.__bases__[0]),), dict(vars(own)))


@cache
def _fused(kind: type) -> Any:
    """The class that is `kind` with the call of `LSTM`."""
    if kind is nn.LSTM:
        return LSTM

    def reduce(self: Any, _protocol: int) -> tuple[Any, ...]:
        """Pickle finds a class by its name, which this one does not have in any module."""
        return _blank, (kind,), self.__getstate__()

    return type(kind.__name__, (kind, LSTM), {"__reduce_ex__": reduce, "__module__": kind.__module__})


def _blank(kind: type) -> Any:
    """Pickles of fused subclasses name this function, so it must keep its name and its module."""
    return object.__new__(_fused(kind))
