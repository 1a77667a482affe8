"""LSTMs that multiply integers, for inference on a CPU. D is the number of directions."""

import copy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from fused_kernels import rounding
from fused_kernels.checks import FLOATS, cast, check_tensor
from fused_kernels.derivatives import Refusal
from fused_kernels.internals import plain_mode
from fused_kernels.lstm import originals, rounded, shortcut
from fused_kernels.lstm.bilstm import BiLSTM
from fused_kernels.lstm.drop_in import LSTM
from fused_kernels.lstm.forms import State, read_any
from fused_kernels.lstm.layer import checked_lengths
from fused_kernels.lstm.roles import may_stay_exact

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
    It keeps the hooks. A weight that is pruned, normalised or parametrized is rounded as a call would compute it.

    The first layer's input is often raw features, which 8 bits would spoil. Its product stays in fp32 if `input_size`
    is at most half of `hidden_size`. A wider input is rounded, so its features should have similar sizes.

    The copy can be pickled, traced and exported, and its state dict loads into `quantize` of a module of the same
    shape. No gradient passes through its LSTMs: asking for one is an error.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"module must be an nn.Module, got {type(module).__name__}")
    lstms = {name: each for name, each in module.named_modules() if isinstance(each, (nn.LSTM, BiLSTM))}
    with torch.inference_mode(False):
        memo = originals.computed_tensors(module)
        memo |= {id(lstm): _replacement(lstm, f"module.{name}".rstrip(".")) for name, lstm in lstms.items()}
        copied = copy.deepcopy(module, memo)
        for lstm in lstms.values():
            originals.carry_over(lstm, memo[id(lstm)], memo)
        return copied.cpu().eval()


def _replacement(lstm: nn.Module, where: str) -> "_Quantised":
    kinds = {nn.LSTM.forward: QuantisedLSTM, LSTM.forward: QuantisedLSTM, BiLSTM.forward: QuantisedBiLSTM}
    if type(lstm).forward not in kinds or "forward" in vars(lstm) or type(lstm).__call__ is not nn.Module.__call__:
        raise TypeError(f"{where} is a {type(lstm).__name__}, whose own forward would be lost in quantizing")
    return kinds[type(lstm).forward](lstm, where)


class _Quantised(nn.Module):
    """Its buffers are named as in `nn.LSTM`: int8 matrices, each with a `_scale`, and one summed `bias_l0` or such.

    A matrix that stays in fp32 has scales too, which are 1. So a stored int8 matrix and its scales load into it.
    """

    def __init__(self, lstm: Any, where: str) -> None:
        super().__init__()
        self.input_size, self.hidden_size = lstm.input_size, lstm.hidden_size
        self.backend = "eager" if getattr(lstm, "backend", "auto") == "eager" else "auto"
        self.num_layers, self.bias, self.batch_first, self.dropout, self.bidirectional, self.proj_size = (
            getattr(lstm, name, value) for name, value in _SETTINGS.items()
        )
        matrices = ["weight_ih", "weight_hh", "weight_hr"] if self.proj_size else ["weight_ih", "weight_hh"]
        biases = ["bias_ih", "bias_hh"] if self.bias else []
        suffixes = [suffix for number in range(self.num_layers) for suffix in self._suffixes(number)]
        weights = originals.weights_in_use(lstm, [name + x for name in matrices + biases for x in suffixes], where)
        # Raw features, such as a spectrum, span more orders of magnitude than 8 bits hold, and so do their weights.
        narrow = may_stay_exact(self.input_size, self.hidden_size)
        exact = [f"weight_ih{suffix}" for suffix in self._suffixes(0)] if narrow else []
        for suffix in suffixes:
            for matrix in matrices:
                weight = weights[matrix + suffix]
                if matrix + suffix in exact:
                    weight = weight.detach().to(_CPU, torch.float32, copy=True).contiguous()
                    scale = weight.new_ones(len(weight))
                else:
                    weight, scale = rounding.round_weights(weight)
                self.register_buffer(matrix + suffix, weight)
                self.register_buffer(f"{matrix}{suffix}_scale", scale)
            if biases:
                first, second = (weights[name + suffix].detach().float() for name in biases)
                self.register_buffer(f"bias{suffix}", (first + second).cpu())

    def flatten_parameters(self) -> None:
        """Do nothing. Code written for `nn.LSTM` calls this."""

    def extra_repr(self) -> str:
        return (
            f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}, bidirectional={self.bidirectional}"
        )

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        """The buffers stay on the CPU, and the scales in fp32, whatever is done to a model around them."""
        return self

    def _suffixes(self, number: int) -> list[str]:
        return [f"_l{number}", f"_l{number}_reverse"][: 1 + self.bidirectional]

    def _weights(self, number: int) -> list[Tensor]:
        """One layer's buffers, in the order that `rounded.layer` takes."""
        buffers: Any = self._buffers
        found = []
        for suffix in self._suffixes(number):
            ih, hh, hr = f"weight_ih{suffix}", f"weight_hh{suffix}", f"weight_hr{suffix}"
            found += [buffers[ih], buffers[f"{ih}_scale"], buffers[hh], buffers[f"{hh}_scale"]]
            if self.bias:
                found.append(buffers[f"bias{suffix}"])
            if self.proj_size:
                found += [buffers[hr], buffers[f"{hr}_scale"]]
        return found

    def _cut_short(self, x: Any, state: State | None, lengths: Any) -> tuple[Tensor, State] | None:
        if not plain_mode() or torch.is_grad_enabled():
            return None
        return shortcut.infer(self, self._buffers, True, x, state, lengths)

    def _padded(
        self, x: Tensor, state: State | None, lengths: Tensor | None, gates_given: bool = False
    ) -> tuple[Tensor, State]:
        D, H = 1 + self.bidirectional, self.hidden_size
        check_tensor("input", x, ("B", "T", 4 * D * H if gates_given else self.input_size), FLOATS, _CPU)
        lengths = None if lengths is None else checked_lengths(lengths, x)
        if state is not None:
            for index, (part, width) in enumerate(zip(state, (self.proj_size or H, H), strict=True)):
                check_tensor(f"state[{index}]", part, (D * self.num_layers, x.shape[0], width), FLOATS, _CPU)
        # A recorded graph cannot hold `Refusal`, so there the operator refuses a gradient.
        if not torch.is_grad_enabled() or torch.jit.is_tracing() or torch.compiler.is_exporting():
            output, h_n, c_n = self._layers(x, lengths, state, gates_given)
            return output, (h_n, c_n)
        with torch.no_grad():
            results = self._layers(x, lengths, state, gates_given)
        inputs = x, *(state or ()), x.new_empty(0).requires_grad_()
        output, h_n, c_n = Refusal.apply(rounded.no_gradient(), 3, *results, *inputs)
        return output, (h_n, c_n)

    def _layers(self, x: Tensor, lengths: Tensor | None, state: State | None, gates_given: bool) -> list[Tensor]:
        dtype, D, x, finals = x.dtype, 1 + self.bidirectional, cast(x, torch.float32), []
        for number in range(self.num_layers):
            own = slice(D * number, D * (number + 1))
            h_0, c_0 = (None, None) if state is None else (cast(part[own], torch.float32) for part in state)
            x, *final = rounded.layer(x, lengths, h_0, c_0, self._weights(number), D, gates_given, self.backend)
            finals.append(final)
        final = finals[0] if len(finals) == 1 else [torch.cat(parts) for parts in zip(*finals, strict=True)]
        return [cast(result, dtype) for result in (x, *final)]


class QuantisedLSTM(_Quantised):
    """What `quantize` makes of `nn.LSTM` and `LSTM`. It takes the calls of `LSTM`."""

    def forward(
        self, input: Tensor | PackedSequence, hx: State | None = None, *, lengths: Any = None
    ) -> tuple[Any, State]:
        if found := self._cut_short(input, hx, lengths):
            return found
        check_tensor("input", input.data if isinstance(input, PackedSequence) else input, None, FLOATS, _CPU)
        return read_any(self._padded, input, hx, lengths, self.batch_first)


class QuantisedBiLSTM(_Quantised):
    """What `quantize` makes of `BiLSTM`, whose methods these are. It has no dropout."""

    def forward(
        self, x: Tensor, lengths: Tensor, state: State | None = None, *, dropout: float = 0.0
    ) -> tuple[Tensor, State]:
        if isinstance(x, Tensor) and x.dim() == 3 and (found := self._cut_short(x, state, lengths)):
            return found
        return self._padded(x, state, lengths)

    def both(self, first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return self.forward(*first)[0], self.forward(*second)[0]  # as in `BiLSTM`, no hook runs

    def recur(self, gates: Tensor, lengths: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        return self._padded(gates, state, lengths, gates_given=True)

    def input_projection(self) -> tuple[Tensor, Tensor]:
        """In fp32, from the rounded weights."""
        buffers: Any = self._buffers
        suffixes = self._suffixes(0)
        weights = [buffers[f"weight_ih{x}"] * buffers[f"weight_ih{x}_scale"][:, None] for x in suffixes]
        return torch.cat(weights), torch.cat([buffers[f"bias{x}"] for x in suffixes])

    def takes_gates(self, x: Tensor) -> bool:
        return True
