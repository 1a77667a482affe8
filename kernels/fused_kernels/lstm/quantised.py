"""LSTMs that multiply integers, for inference on a CPU. D is the number of directions."""

import copy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from fused_kernels import rounding
from fused_kernels.backend import choose
from fused_kernels.checks import FLOATS, cast, check_tensor, without_autocast
from fused_kernels.derivatives import Refusal
from fused_kernels.internals import unobserved
from fused_kernels.lstm import eager
from fused_kernels.lstm.bilstm import BiLSTM
from fused_kernels.lstm.drop_in import LSTM
from fused_kernels.lstm.forms import State, read_any
from fused_kernels.lstm.layer import checked_lengths

_Module = TypeVar("_Module", bound=nn.Module)
_CPU = torch.device("cpu")
_SETTINGS: dict[str, Any] = {
    "num_layers": 1,
    "bias": True,
    "batch_first": True,
    "dropout": 0.0,
    "bidirectional": True,
    "proj_size": 0,
}


def quantize(module: _Module) -> _Module:
    """A copy for inference on a CPU, in which every `nn.LSTM`, `LSTM` and `BiLSTM` multiplies integers.

    `module` may be one of those itself, and is left as it was. The copy is in evaluation mode and takes the same calls.
    It can be pickled, and its state dict loads into `quantize` of a module of the same shape. No gradient passes
    through its LSTMs: asking for one is an error.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"module must be an nn.Module, got {type(module).__name__}")
    kinds = {nn.LSTM.forward: QuantisedLSTM, LSTM.forward: QuantisedLSTM, BiLSTM.forward: QuantisedBiLSTM}
    replacements: dict[int, Any] = {}
    with torch.inference_mode(False):
        for name, each in module.named_modules():
            if isinstance(each, (nn.LSTM, BiLSTM)):
                if type(each).forward not in kinds:
                    where = f"module.{name}".rstrip(".")
                    raise TypeError(
                        f"{where} is a {type(each).__name__}, whose own forward would be lost in quantizing"
                    )
                replacements[id(each)] = kinds[type(each).forward](each)
        return copy.deepcopy(module, replacements).cpu().eval()


class _Quantised(nn.Module):
    """Its buffers are named as in `nn.LSTM`: int8 matrices, each with a `_scale`, and one summed `bias_l0` or such."""

    def __init__(self, lstm: Any) -> None:
        super().__init__()
        self.input_size, self.hidden_size = lstm.input_size, lstm.hidden_size
        self.backend = "eager" if getattr(lstm, "backend", "auto") == "eager" else "auto"
        self.num_layers, self.bias, self.batch_first, self.dropout, self.bidirectional, self.proj_size = (
            getattr(lstm, name, value) for name, value in _SETTINGS.items()
        )
        for suffix in (suffix for number in range(self.num_layers) for suffix in self._suffixes(number)):
            for matrix in ("weight_ih", "weight_hh", "weight_hr")[: 3 if self.proj_size else 2]:
                rounded, scale = rounding.round_weights(getattr(lstm, matrix + suffix))
                self.register_buffer(matrix + suffix, rounded)
                self.register_buffer(f"{matrix}{suffix}_scale", scale)
            if self.bias:
                first, second = (getattr(lstm, name + suffix).detach().float() for name in ("bias_ih", "bias_hh"))
                self.register_buffer(f"bias{suffix}", (first + second).cpu())
        self._packed: dict[int, Any] = {}  # by layer, for this processor

    def flatten_parameters(self) -> None:
        """For code written for `nn.LSTM`. There is nothing to do."""

    def extra_repr(self) -> str:
        return (
            f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}, bidirectional={self.bidirectional}"
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_packed": {}}

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._packed = {}
        super()._load_from_state_dict(*args, **kwargs)

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        """The buffers stay on the CPU, and the scales in fp32, whatever is done to a model around them."""
        return self

    def _suffixes(self, number: int) -> list[str]:
        return [f"_l{number}", f"_l{number}_reverse"][: 1 + self.bidirectional]

    def _directions(self, number: int) -> list[eager.Rounded]:
        def matrix(name: str) -> Any:
            return (self._buffers[name], self._buffers[f"{name}_scale"]) if name in self._buffers else None

        return [
            (matrix(f"weight_ih{x}"), matrix(f"weight_hh{x}"), self._buffers.get(f"bias{x}"), matrix(f"weight_hr{x}"))
            for x in self._suffixes(number)
        ]

    def _padded(
        self, x: Tensor, state: State | None, lengths: Tensor | None, gates_given: bool = False
    ) -> tuple[Tensor, State]:
        D, H = 1 + self.bidirectional, self.hidden_size
        check_tensor("input", x, ("B", "T", 4 * D * H if gates_given else self.input_size), FLOATS, _CPU)
        lengths = torch.full(x.shape[:1], x.shape[1], device=_CPU) if lengths is None else checked_lengths(lengths, x)
        if state is not None:
            for index, (part, width) in enumerate(zip(state, (self.proj_size or H, H), strict=True)):
                check_tensor(f"state[{index}]", part, (D * self.num_layers, x.shape[0], width), FLOATS, _CPU)
        if not torch.is_grad_enabled():
            output, h_n, c_n = self._layers(x, lengths, state, gates_given)
            return output, (h_n, c_n)
        with torch.no_grad():
            results = self._layers(x, lengths, state, gates_given)
        error = RuntimeError("a quantized LSTM has no gradient: train the original, or call this under torch.no_grad()")
        output, h_n, c_n = Refusal.apply(error, 3, *results, x, *(state or ()), x.new_empty(0).requires_grad_())
        return output, (h_n, c_n)

    def _layers(self, x: Tensor, lengths: Tensor, state: State | None, gates_given: bool) -> list[Tensor]:
        # A tracer would not see a kernel, so it gets the definition.
        kernel = choose("LSTM", self.backend, _CPU, torch.float32) == "numba" and unobserved([x])
        dtype, D, x, finals = x.dtype, 1 + self.bidirectional, _dense(x), []
        for number in range(self.num_layers):
            h_0, c_0 = (None, None) if state is None else (_dense(part[D * number :][:D]) for part in state)
            if kernel:
                x, *final = self._kernel(number, x, lengths.contiguous(), h_0, c_0, gates_given)
            else:
                with without_autocast(_CPU):
                    x, *final = eager.rounded_layer(self._directions(number), x, lengths, h_0, c_0, gates_given)
            finals.append(final)
        final = finals[0] if len(finals) == 1 else [torch.cat(parts) for parts in zip(*finals, strict=True)]
        return [cast(result, dtype) for result in (x, *final)]

    def _kernel(self, number: int, *inputs: Any) -> list[Tensor]:
        from fused_kernels.lstm.cpu import inference

        if number not in self._packed:
            self._packed[number] = inference.packed(self._directions(number))
        return inference.read(self._packed[number], *inputs)


class QuantisedLSTM(_Quantised):
    """What `quantize` makes of `nn.LSTM` and `LSTM`. It takes the calls of `LSTM`."""

    def forward(
        self, input: Tensor | PackedSequence, hx: State | None = None, *, lengths: Any = None
    ) -> tuple[Any, State]:
        check_tensor("input", input.data if isinstance(input, PackedSequence) else input, None, FLOATS, _CPU)
        return read_any(self._padded, input, hx, lengths, self.batch_first)


class QuantisedBiLSTM(_Quantised):
    """What `quantize` makes of `BiLSTM`, whose methods these are. It has no dropout."""

    def forward(
        self, x: Tensor, lengths: Tensor, state: State | None = None, *, dropout: float = 0.0
    ) -> tuple[Tensor, State]:
        return self._padded(x, state, lengths)

    def both(self, first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return self(*first)[0], self(*second)[0]

    def recur(self, gates: Tensor, lengths: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        return self._padded(gates, state, lengths, gates_given=True)

    def input_projection(self) -> tuple[Tensor, Tensor]:
        """In fp32, from the rounded weights."""
        directions: Any = self._directions(0)
        weights = [rounded * scale[:, None] for (rounded, scale), *_ in directions]
        return torch.cat(weights), torch.cat([direction[2] for direction in directions])

    def takes_gates(self, x: Tensor) -> bool:
        return True


def _dense(x: Tensor) -> Tensor:
    return cast(x, torch.float32).contiguous()
