"""BiLSTM with its input projection, against nn.LSTM on packed input ("eager") and on unpacked input."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from bench import harness, workloads
from bench.harness import BOTH, FORWARD, Case, Provider
from kernels import BiLSTM

INPUT_SIZE, HIDDEN_SIZE = 200, 100
UNPACKED = "nn.LSTM, unpacked"


def _ours(module: BiLSTM, lengths: Tensor, x: Tensor, *parameters: Tensor) -> Tensor:
    names = [name for name, _ in module.named_parameters()]
    return torch.func.functional_call(module, dict(zip(names, parameters, strict=True)), (x, lengths))[0]


def _builtin(lengths: Tensor | None, x: Tensor, *parameters: Tensor) -> Tensor:
    """The call that nn.LSTM makes, on parameters that are passed in."""
    state = tuple(x.new_zeros(2, 2, len(x), HIDDEN_SIZE))
    flags = True, 1, 0.0, torch.is_grad_enabled(), True  # biases, layers, dropout, training, bidirectional
    if lengths is None:
        return torch.lstm(x, state, parameters, *flags, True)[0]
    packed = pack_padded_sequence(x, lengths, batch_first=True)
    hidden = torch.lstm(packed.data, packed.batch_sizes, state, parameters, *flags)[0]
    return pad_packed_sequence(nn.utils.rnn.PackedSequence(hidden, packed.batch_sizes), batch_first=True)[0]


def cases(with_compile: bool) -> Iterator[Case]:
    """`torch.compile` does not trace nn.LSTM, so it is no provider here."""
    device, dtype = harness.device_and_dtype()
    for name, (lengths, _) in workloads.shapes(device).items():
        lengths = lengths.sort(descending=True).values  # spares packing its own sort
        # On a GPU these are views of the one flat buffer that cuDNN reads in place.
        parameters = nn.LSTM(INPUT_SIZE, HIDDEN_SIZE, bidirectional=True).to(device, dtype).parameters()
        x = torch.randn(len(lengths), int(lengths[0]), INPUT_SIZE, device=device, dtype=dtype) / 3
        providers: dict[str, Provider] = {"eager": partial(_builtin, lengths), UNPACKED: partial(_builtin, None)}
        for label, backend in (("kernels, eager", "eager"), ("triton", "triton")):
            if backend == "eager" or not harness.why_not_triton():
                providers[label] = partial(_ours, BiLSTM(INPUT_SIZE, HIDDEN_SIZE, backend), lengths.to(device))

        tokens = int(lengths.sum())
        moved = dtype.itemsize * (tokens * INPUT_SIZE + x.shape[0] * x.shape[1] * 2 * HIDDEN_SIZE)
        flops = 2 * tokens * 8 * HIDDEN_SIZE * (INPUT_SIZE + HIDDEN_SIZE)
        yield Case(
            name, [x, *parameters], providers, {FORWARD: moved, BOTH: 2 * moved}, {FORWARD: flops, BOTH: 3 * flops},
            graphs=False, inexact={UNPACKED: "none: it reads the padding"},
        )  # fmt: skip


if __name__ == "__main__":
    raise SystemExit(harness.op_main("bilstm", __doc__, cases))
