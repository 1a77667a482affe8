"""`nn.LSTM` on the kernels. D is the number of directions."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from fused_kernels.backend import KernelUnavailable, check_backend
from fused_kernels.checks import FLOATS, cast, check_tensor, compute_dtype, partner_dtypes
from fused_kernels.derivatives import wants_gradient
from fused_kernels.internals import holds_its_weights, plain_mode, transforming
from fused_kernels.lstm import layer, shortcut
from fused_kernels.lstm.forms import State, read_any


class LSTM(nn.LSTM):
    """A subclass of `nn.LSTM`, with its arguments, attributes, methods and state dict.

    It takes one more argument, `backend`, which is "auto", "triton", "numba" or "eager". `fuse` turns the `nn.LSTM`s of
    an existing model into this class.

    `proj_size` runs on PyTorch. Dropout has the distribution of `nn.LSTM`'s, but a seed draws other masks. Where cuDNN
    serves, `torch.backends.cudnn` says whether fp32 is rounded to TF32, as it does for `nn.LSTM`.
    """

    backend = "auto"  # of a module that `fuse` has converted

    def __init__(self, *args: Any, backend: str = "auto", **kwargs: Any) -> None:
        check_backend(backend)
        super().__init__(*args, **kwargs)
        if self.proj_size and backend not in ("auto", "eager"):
            raise KernelUnavailable(f'LSTM has no {backend} kernel for proj_size; use backend="auto"')
        self.backend = backend

    def extra_repr(self) -> str:
        return super().extra_repr() + ("" if self.backend == "auto" else f", backend={self.backend!r}")

    def __prepare_scriptable__(self) -> nn.LSTM:
        """TorchScript gets a plain `nn.LSTM` with the same parameters."""
        plain: Any = copy.copy(self)
        plain.__class__ = nn.LSTM
        return plain

    def forward(
        self, input: Tensor | PackedSequence, hx: State | None = None, *, lengths: Any = None
    ) -> tuple[Any, State]:
        """Return `output, (h_n, c_n)`, as `nn.LSTM` does. D is the number of directions.

        `input` is [T, B, input_size], or [B, T, input_size] with `batch_first`, or one sequence [T, input_size], or a
        `PackedSequence`. The output has the same form, with D * hidden_size features. `hx` is `(h_0, c_0)`, each
        [D * num_layers, B, hidden_size] like the final states, and is zeros if it is left out.

        `lengths`, one for each sequence, gives the values of packed input without packing. Output past a length is
        zero, what lies there in the input is never read, and a sequence of length 0 keeps its state.
        """
        if plain_mode() and self._may_cut_short(input, hx):
            found = shortcut.infer(self, self._parameters, False, input, hx, lengths)
            if found is not None:
                return found
        x = input.data if isinstance(input, PackedSequence) else input
        first: Any = self.weight_ih_l0  # by name, as a replica in DataParallel lists no parameters
        check_tensor("input", x, None, FLOATS, first.device)
        if lengths is None and self._pytorch_serves(x):
            return super().forward(input, hx)
        return read_any(self._padded, input, hx, lengths, self.batch_first)

    def _may_cut_short(self, input: Any, hx: Any) -> bool:
        """Whether this is inference, on weights that are parameters of the module itself."""
        if self.proj_size or (self.training and self.dropout) or not holds_its_weights(self):
            return False
        if not torch.is_grad_enabled():
            return True
        return not wants_gradient([input, *(() if hx is None else hx), *self._flat_weights])

    def _pytorch_serves(self, x: Tensor) -> bool:
        if self.proj_size:
            return True
        return layer.backend_for(x, self.hidden_size, self.backend) == "eager" and not transforming()

    def _padded(self, x: Tensor, hx: State | None, lengths: Tensor | None) -> tuple[Tensor, State]:
        """x [B, T, I], whatever the module's layout."""
        self._update_flat_weights()
        weights: Any = self._flat_weights
        (B, T), D = x.shape[:2], 1 + self.bidirectional
        self.check_input(x, None)
        if hx is not None:
            self.check_forward_args(x if self.batch_first else x.transpose(0, 1), hx, None)
            for index, part in enumerate(hx):
                check_tensor(f"hx[{index}]", part, None, partner_dtypes(x), x.device)
        lengths = torch.full((B,), T, device=x.device) if lengths is None else layer.checked_lengths(lengths, x)
        if self.proj_size:
            return self._projected(x, hx, lengths)

        count, dtype, finals = 4 if self.bias else 2, compute_dtype(x), []
        directions: Any = [(*weights[i : i + count], None, None)[:4] for i in range(0, len(weights), count)]
        for first in range(0, len(directions), D):
            own = slice(first, first + D)
            x = F.dropout(x, self.dropout, self.training) if first else x
            state = None if hx is None else (cast(hx[0][own], dtype), cast(hx[1][own], dtype))
            x, final = layer.read(x, lengths, state, directions[own], self.backend, like_nn_lstm=True)
            finals.append(final)
        if len(finals) == 1:
            return x, finals[0]
        return x, (torch.cat([h for h, _ in finals]), torch.cat([c for _, c in finals]))

    def _projected(self, x: Tensor, hx: State | None, lengths: Tensor) -> tuple[Tensor, State]:
        """Packing refuses a length of 0, so such a row takes one step on zeros, which is then undone."""
        some = lengths[:, None] > 0
        x, sizes = torch.where(some[:, None], x, 0), lengths.clamp(min=1).cpu()
        packed, final = super().forward(pack_padded_sequence(x, sizes, batch_first=True, enforce_sorted=False), hx)
        output = pad_packed_sequence(packed, batch_first=True, total_length=x.shape[1])[0]
        h_n, c_n = (torch.where(some, after, 0 if hx is None else hx[i]) for i, after in enumerate(final))
        return torch.where(some[:, None], output, 0), (h_n, c_n)
