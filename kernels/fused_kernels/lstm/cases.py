"""The LSTM's cases, as `fused_kernels/cases.py` describes them."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from fused_kernels.cases import Benchmark, Sizes, meta
from fused_kernels.lstm import BiLSTM
from fused_kernels.lstm.builtin import flattened

UNPACKED = "nn.LSTM, unpacked"


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    lstm, x = BiLSTM(16, sizes.hidden_size, backend).to(device), torch.randn(3, 5, 16).to(device).requires_grad_()
    return lstm(x, torch.tensor([5, 2, 4]))[0], [x, *lstm.parameters()]


def _launch(B: int, T: int, H: int, with_state: bool, dtype: torch.dtype, D: int = 2) -> None:
    from fused_kernels.lstm.triton import recurrence

    state = meta(dtype, D, B, H) if with_state else None
    inputs = meta(dtype, B, T, D * 4 * H), meta(torch.int64, B), meta(dtype, D, 4 * H, H), state, state
    output, _, _, *saved = recurrence.forward(*inputs, True)
    recurrence.backward([output, state, state], saved, [True] * len(inputs), *inputs, True)
    recurrence.forward(*inputs, False)


def _launch_layer(B: int, T: int, width: int, H: int, dtype: torch.dtype) -> None:
    from fused_kernels.lstm.triton import layer

    parameters = [meta(dtype, 4 * H, *columns) for columns in 2 * ((width,), (H,), (), ())]
    inputs = meta(dtype, B, T, width), meta(torch.bool, B, width), 1.25, meta(torch.int64, B), None, None
    output, _, _, *saved = layer.forward(*inputs, True, *parameters)
    layer.backward([output, None, None], saved, [True] * 15, *inputs, True, *parameters)
    layer.forward(inputs[0], None, *inputs[2:], False, *parameters)


def _other_lengths(dtype: torch.dtype) -> None:
    _launch(1, 37, 100, False, dtype)
    _launch_layer(1, 1, 95, 64, dtype)


LAUNCHES = {
    "H 100": partial(_launch, 128, 160, 100, False),
    "fast": partial(_launch_layer, 128, 32, 95, 64),
    "other lengths": _other_lengths,
    "H 127, state": partial(_launch, 128, 160, 127, True),  # an odd width takes the most registers
}
EXTREMES = {f"H {H}": partial(_launch, 8, 16, H, True) for H in (1, 33, 128, 256)}
EXTREMES["H 100, one direction"] = partial(_launch, 8, 16, 100, True, D=1)


def _ours(module: BiLSTM, lengths: Tensor, x: Tensor, *parameters: Tensor) -> Tensor:
    names = [name for name, _ in module.named_parameters()]
    return torch.func.functional_call(module, dict(zip(names, parameters, strict=True)), (x, lengths))[0]


def _builtin(lengths: Tensor | None, x: Tensor, *parameters: Tensor) -> Tensor:
    """The call that nn.LSTM makes, on parameters that are passed in."""
    state = tuple(x.new_zeros(2, 2, len(x), parameters[1].shape[1]))
    flags = True, 1, 0.0, torch.is_grad_enabled(), True  # biases, layers, dropout, training, bidirectional
    if lengths is None:
        return torch.lstm(x, state, parameters, *flags, True)[0]
    packed = pack_padded_sequence(x, lengths, batch_first=True)
    hidden = torch.lstm(packed.data, packed.batch_sizes, state, parameters, *flags)[0]
    return pad_packed_sequence(PackedSequence(hidden, packed.batch_sizes), batch_first=True)[0]


def benchmark(
    contexts: Tensor,
    questions: Tensor,
    device: torch.device,
    dtype: torch.dtype,
    input_size: int = 200,
    hidden_size: int = 100,
) -> Benchmark:
    lengths = contexts.sort(descending=True).values  # sorted here, so that packing need not sort
    parameters = flattened(list(nn.LSTM(input_size, hidden_size, bidirectional=True).to(device, dtype).parameters()))
    x = torch.randn(len(lengths), int(lengths[0]), input_size, device=device, dtype=dtype) / 3
    tokens = int(lengths.sum())
    moved = dtype.itemsize * (tokens * input_size + x.shape[0] * x.shape[1] * 2 * hidden_size)
    flops = 2 * tokens * 8 * hidden_size * (input_size + hidden_size)
    return Benchmark(
        [x, *parameters],
        lambda backend: partial(_ours, BiLSTM(input_size, hidden_size, backend), lengths.to(device)),
        {"eager": partial(_builtin, lengths), UNPACKED: partial(_builtin, None)},
        (moved, 2 * moved),
        (flops, 3 * flops),
        traceable=False,
        inexact={UNPACKED: "none: it reads the padding"},
    )
