"""A one-layer bidirectional LSTM with per-row lengths."""

import torch
from torch import Tensor, nn

from fused_kernels.backend import check_backend
from fused_kernels.checks import FLOATS, check_tensor, compute_dtype, partner_dtypes
from fused_kernels.lstm import eager, layer
from fused_kernels.lstm.eager import Direction
from fused_kernels.lstm.forms import State


class BiLSTM(nn.Module):
    """The values, parameter names and shapes of `nn.LSTM(batch_first=True, bidirectional=True)` on packed input.

    `input_size` is the width I of a token, and `hidden_size` the number of units H in each direction. `backend` is
    "auto", "triton", "numba" or "eager". State dicts load from and into such an `nn.LSTM`.

    Output rows past a length are zero, what lies there is never read, and a row of length 0 keeps its state. Lengths on
    the CPU are checked; elsewhere they are clamped to 0..T, because a check would make the host wait.

    On a GPU the kernels take hidden sizes up to 256, and cuDNN serves the rest. Unlike in `nn.LSTM`, fp32 is rounded to
    TF32 only if `torch.backends.cuda.matmul` allows that too.
    """

    def __init__(self, input_size: int, hidden_size: int, backend: str = "auto") -> None:
        super().__init__()
        check_backend(backend)
        for name, size in (("input_size", input_size), ("hidden_size", hidden_size)):
            if not isinstance(size, int) or size < 1:
                raise ValueError(f"{name} must be a positive integer, got {size!r}")
        self.input_size, self.hidden_size, self.backend = input_size, hidden_size, backend

        def parameter(*columns: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(4 * hidden_size, *columns))

        self.weight_ih_l0, self.weight_hh_l0 = parameter(input_size), parameter(hidden_size)
        self.bias_ih_l0, self.bias_hh_l0 = parameter(), parameter()
        self.weight_ih_l0_reverse, self.weight_hh_l0_reverse = parameter(input_size), parameter(hidden_size)
        self.bias_ih_l0_reverse, self.bias_hh_l0_reverse = parameter(), parameter()
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new random parameters, as `nn.LSTM` does."""
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def flatten_parameters(self) -> None:
        """Do nothing. Code written for `nn.LSTM` calls this, but no backend needs the parameters in one buffer."""

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, backend={self.backend!r}"

    def forward(
        self, x: Tensor, lengths: Tensor, state: State | None = None, *, dropout: float = 0.0
    ) -> tuple[Tensor, State]:
        """x [B, T, I], lengths [B] and (h_0, c_0), each [2, B, H], give output [B, T, 2H] and (h_n, c_n).

        In training, `dropout` is applied to x, with one mask for all the steps of a sequence.
        """
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and less than 1, got {dropout!r}")
        lengths, state = self._checked("x", x, self.input_size, lengths, state)
        return layer.read(x, lengths, state, self.directions(), self.backend, dropout if self.training else 0.0)

    def both(self, first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """Read two batches, each given as `(x, lengths)`, and return their two outputs without the final states.

        It equals two calls, but one launch adds up their parameters' gradients, where autograd would take eight.
        """
        outputs = []
        for (x, lengths), parameters in zip((first, second), layer.twice(self.directions()), strict=True):
            lengths, _ = self._checked("x", x, self.input_size, lengths, None)
            outputs.append(layer.read(x, lengths, None, parameters, self.backend)[0])
        return outputs[0], outputs[1]

    def recur(self, gates: Tensor, lengths: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """What a call returns, from input that is already projected. `lengths` and `state` are as in a call.

        `gates` is [B, T, 8H], such as `F.linear(x, *self.input_projection())`.
        """
        lengths, state = self._checked("gates", gates, 8 * self.hidden_size, lengths, state)
        return layer.recur(gates, lengths, state, eager.recurrent_weights(self.directions()), self.backend)

    def input_projection(self) -> tuple[Tensor, Tensor]:
        """The weight [8H, I] and the summed biases [8H] that turn an input into the gates that `recur` takes.

        The forward direction's i, f, g and o come first, and then the reverse's.
        """
        return eager.input_projection(self.directions())

    def takes_gates(self, x: Tensor) -> bool:
        """Whether `recur` saves time for tensors like `x`. It does not where PyTorch's own LSTM serves them."""
        return layer.backend_for(x, self.hidden_size, self.backend) != "eager"

    def directions(self) -> tuple[Direction, Direction]:
        """The forward and the reverse direction's parameters: each is (weight_ih, weight_hh, bias_ih, bias_hh)."""
        return (
            (self.weight_ih_l0, self.weight_hh_l0, self.bias_ih_l0, self.bias_hh_l0),
            (self.weight_ih_l0_reverse, self.weight_hh_l0_reverse, self.bias_ih_l0_reverse, self.bias_hh_l0_reverse),
        )

    def _checked(
        self, name: str, x: Tensor, width: int, lengths: Tensor, state: State | None
    ) -> tuple[Tensor, State | None]:
        """The lengths on the input's device, and the state in its dtype."""
        device = self.weight_hh_l0.device
        check_tensor(name, x, ("B", "T", width), FLOATS, device)
        check_tensor(name, x, None, partner_dtypes(self.weight_hh_l0))
        batch, lengths = x.shape[0], layer.checked_lengths(lengths, x)
        if state is not None:
            if not isinstance(state, (tuple, list)) or len(state) != 2:
                raise TypeError(f"state must be a pair (h_0, c_0), got {type(state).__name__}")
            check_tensor("state[0]", state[0], (2, batch, self.hidden_size), partner_dtypes(x), device)
            check_tensor("state[1]", state[1], (2, batch, self.hidden_size), partner_dtypes(x), device)
            state = state[0].to(compute_dtype(x)), state[1].to(compute_dtype(x))
        return lengths, state
