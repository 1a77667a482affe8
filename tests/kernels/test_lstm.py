from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from fused_kernels import LSTM, BiLSTM, launch, tuning
from fused_kernels.lstm import builtin
from fused_kernels.masks import draw_kept
from tests.kernels.parity import (
    BACKENDS,
    BACKENDS_AND_DTYPES,
    BF16,
    DEVICE,
    ON_GPU,
    assert_exact,
    assert_identical,
    assert_parity,
    differentiate,
    launches,
    needs_gpu,
    needs_triton,
    strided,
)

KERNELS = ["lstm_forward", "lstm_backward"]
NAMES = [name for name, _ in nn.LSTM(1, 1, bidirectional=True).named_parameters()]
SHAPES = [
    (1, 1, 1, 1),
    (3, 7, 5, 9),
    (9, 5, 4, 17),
    (5, 3, 7, 64),
    (4, 6, 8, 100),
    (2, 3, 4, 127),
    (2, 3, 4, 129),
]  # B, T, I, H
if ON_GPU:
    SHAPES += [(128, 143, 200, 100), (17, 600, 32, 100), (259, 32, 95, 64), (33, 41, 9, 33), (9, 40, 16, 256)]


def reference(x, h_0, c_0, *parameters, lengths):
    """The equations, one step at a time."""
    outputs, final_hidden, final_cell = [], [], []
    for d in range(2):
        w_ih, w_hh, b_ih, b_hh = parameters[4 * d : 4 * d + 4]
        h, c, steps = h_0[d], c_0[d], {}
        for t in range(x.shape[1])[:: -1 if d else 1]:
            i, f, g, o = (F.linear(x[:, t], w_ih, b_ih) + F.linear(h, w_hh, b_hh)).chunk(4, 1)
            live = (t < lengths.to(x.device))[:, None]
            c = torch.where(live, f.sigmoid() * c + i.sigmoid() * g.tanh(), c)
            h = torch.where(live, o.sigmoid() * c.tanh(), h)
            steps[t] = h * live
        outputs.append(torch.stack([steps[t] for t in sorted(steps)], 1))
        final_hidden.append(h)
        final_cell.append(c)
    return torch.cat(outputs, 2), torch.stack(final_hidden), torch.stack(final_cell)


def make(B, T, width, H, dtype):
    lengths = torch.randint(0, T + 1, (B,))
    lengths[-1], lengths[0] = 0, T
    inputs = [torch.randn(B, T, width), torch.randn(2, B, H), torch.randn(2, B, H), *BiLSTM(width, H).parameters()]
    gradients = [torch.randn(B, T, 2 * H), torch.randn(2, B, H), torch.randn(2, B, H)]
    return [x.detach().to(DEVICE, dtype) for x in inputs], lengths, [x.to(DEVICE, dtype) for x in gradients]


def call(x, h_0, c_0, *parameters, lengths, backend, stateless=False, **options):
    with torch.device("meta"):  # where it draws no random numbers
        module = BiLSTM(x.shape[2], h_0.shape[2], backend)
    arguments = x, lengths, None if stateless else (h_0, c_0)
    output, state = torch.func.functional_call(module, dict(zip(NAMES, parameters, strict=True)), arguments, options)
    return output, *state


def check(backend, inputs, lengths, gradients):
    doubles = [x.double() for x in inputs]
    exact = differentiate(partial(reference, lengths=lengths), doubles, gradients)
    eager = partial(call, lengths=lengths, backend="eager")
    assert_exact(differentiate(eager, doubles, gradients), exact)
    with launches(*KERNELS, backend=backend):
        fused = differentiate(partial(call, lengths=lengths, backend=backend), inputs, gradients)
    assert_parity(fused, differentiate(eager, inputs, gradients), exact, inputs[0].dtype)


@pytest.mark.parametrize(("backend", "dtype"), BACKENDS_AND_DTYPES)
class TestParity:
    @pytest.mark.parametrize("shape", SHAPES, ids=str)
    def test_sizes(self, backend, shape, dtype):
        check(backend, *make(*shape, dtype))

    def test_many_rows_make_several_groups(self, backend, dtype):
        check(backend, *make(53, 3, 4, 5, dtype))

    @pytest.mark.parametrize("width", [5, 8])
    def test_dropout_has_one_mask_for_each_sequence(self, backend, dtype, width):
        inputs, lengths, gradients = make(4, 3, width, 6, dtype)
        torch.manual_seed(1)
        kept, _ = draw_kept(inputs[0], 0.4)
        assert 0 < kept.sum() < kept.numel()

        def run(name, *tensors):
            torch.manual_seed(1)
            return call(*tensors, lengths=lengths, backend=name, dropout=0.4)

        def by_hand(x, *rest):
            return reference(x * kept[:, None] / 0.6, *rest, lengths=lengths)

        exact = differentiate(by_hand, [x.double() for x in inputs], gradients)
        assert_exact(differentiate(partial(run, "eager"), [x.double() for x in inputs], gradients), exact)
        with launches(*KERNELS, backend=backend):
            fused = differentiate(partial(run, backend), inputs, gradients)
        assert_parity(fused, differentiate(partial(run, "eager"), inputs, gradients), exact, dtype)

    @pytest.mark.parametrize("H", [9, 34])
    def test_one_direction(self, backend, dtype, H):
        (x, h_0, c_0, *parameters), lengths, (d_output, *d_state) = make(6, 5, 4, H, dtype)
        inputs, gradients = [x, h_0[:1], c_0[:1], *parameters[:4]], [d_output[..., :H], *(d[:1] for d in d_state)]

        def run(name, x, h_0, c_0, *weights):
            module, named = LSTM(4, H, batch_first=True, backend=name), dict(zip(NAMES, weights, strict=False))
            output, state = torch.func.functional_call(module, named, (x, (h_0, c_0)), {"lengths": lengths})
            return output, *state

        def by_hand(x, h_0, c_0, *weights):
            output, h_n, c_n = reference(x, h_0.expand(2, -1, -1), c_0.expand(2, -1, -1), *2 * weights, lengths=lengths)
            return output[..., :H], h_n[:1], c_n[:1]

        with launches(*KERNELS, backend=backend):
            fused = differentiate(partial(run, backend), inputs, gradients)
        exact = differentiate(by_hand, [x.double() for x in inputs], gradients)
        assert_parity(fused, differentiate(partial(run, "eager"), inputs, gradients), exact, dtype)

    def test_strided_inputs_expanded_gradient_and_all_rows_short(self, backend, dtype):
        inputs, lengths, _ = make(3, 7, 5, 9, dtype)
        check(backend, [strided(x) for x in inputs], strided(lengths.clamp(max=4).to(DEVICE, torch.int32)), None)


@pytest.mark.parametrize("backend", BACKENDS)
class TestMeaning:
    def test_is_nn_lstm_on_packed_input(self, backend):
        theirs = nn.LSTM(5, 6, batch_first=True, bidirectional=True).to(DEVICE)
        ours = BiLSTM(5, 6, backend).to(DEVICE)
        ours.load_state_dict(theirs.state_dict())
        x, lengths = torch.randn(3, 7, 5, device=DEVICE), torch.tensor([4, 7, 1])
        packed, state = theirs(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        expected = pad_packed_sequence(packed, batch_first=True)[0], state
        torch.testing.assert_close(ours(x, lengths), expected)
        torch.testing.assert_close(ours.recur(F.linear(x, *ours.input_projection()), lengths), expected)
        with torch.no_grad():
            torch.testing.assert_close(ours(x, lengths), expected)

    def test_gradients_accumulate(self, backend):
        module, x = BiLSTM(5, 6, backend).to(DEVICE), torch.randn(2, 3, 5, device=DEVICE)
        module(x, torch.tensor([3, 2]))[0].sum().backward()
        doubled = [2 * parameter.grad for parameter in module.parameters()]
        module(x, torch.tensor([3, 2]))[0].sum().backward()
        torch.testing.assert_close([parameter.grad for parameter in module.parameters()], doubled)

    @pytest.mark.parametrize("trained", ["x", "parameters"])
    def test_frozen_inputs_leave_the_other_gradients_alone(self, backend, trained):
        inputs, lengths, gradients = make(3, 4, 5, 6, torch.float32)
        every = differentiate(partial(call, lengths=lengths, backend=backend), inputs, gradients)[1]
        chosen = slice(0, 1) if trained == "x" else slice(3, None)
        leaves = [x.requires_grad_() for x in inputs[chosen]]
        found = torch.autograd.grad(call(*inputs, lengths=lengths, backend=backend), leaves, gradients)
        torch.testing.assert_close(list(found), every[chosen])

    def test_both_is_two_calls(self, backend):
        module = BiLSTM(5, 6, backend).to(DEVICE)
        texts = [(torch.randn(2, T, 5, device=DEVICE), torch.tensor([T, 1])) for T in (4, 2)]
        found = [
            (outputs, torch.autograd.grad(outputs[0].sum() + outputs[1].square().sum(), list(module.parameters())))
            for outputs in (module.both(*texts), tuple(module(*text)[0] for text in texts))
        ]
        assert_identical(*found)

    def test_dropout_is_only_for_training(self, backend):
        module, text = BiLSTM(5, 6, backend).to(DEVICE), (torch.randn(2, 3, 5, device=DEVICE), torch.tensor([3, 2]))
        assert not module(*text, dropout=0.5)[0].equal(module(*text)[0])
        assert_identical(module.eval()(*text, dropout=0.5), module(*text))

    @pytest.mark.parametrize("used", [0, 1, 2])
    def test_one_output_alone_and_no_state(self, backend, used):
        inputs, lengths, _ = make(3, 5, 4, 6, torch.float32)
        inputs[1].zero_(), inputs[2].zero_()
        exact = differentiate(lambda *xs: reference(*xs, lengths=lengths)[used], inputs, None)[1]
        found = differentiate(
            lambda *xs: call(*xs, lengths=lengths, backend=backend, stateless=True)[used], inputs, None
        )[1]
        torch.testing.assert_close(found[:1] + found[3:], exact[:1] + exact[3:])

    @pytest.mark.parametrize("dtype", [torch.float32, BF16], ids=str)
    def test_nan_in_the_padding_reaches_nothing(self, backend, dtype):
        inputs, lengths, gradients = make(4, 6, 5, 7, dtype)
        module, gates = BiLSTM(5, 7, backend).to(DEVICE, dtype), torch.randn(4, 6, 56).to(DEVICE, dtype)

        def both():
            recurred = differentiate(lambda z: module.recur(z, lengths)[0], [gates], gradients[:1])
            return differentiate(partial(call, lengths=lengths, backend=backend), inputs, gradients), recurred

        clean = both()
        for tensor in (inputs[0], gates, gradients[0]):
            tensor[torch.arange(6) >= lengths[:, None]] = float("nan")
        assert_identical(both(), clean)
        with torch.no_grad():
            torch.testing.assert_close(module.recur(gates, lengths)[0], clean[1][0][0])

    @pytest.mark.parametrize("dtype", [torch.float32, BF16], ids=str)
    @pytest.mark.parametrize(("B", "T"), [(0, 3), (2, 0), (2, 3)])
    def test_no_steps_keep_the_state(self, backend, B, T, dtype):
        state = tuple(torch.randn(2, 2, B, 4).to(DEVICE, dtype))
        module = BiLSTM(3, 4, backend).to(DEVICE, dtype)
        output, final = module(torch.randn(B, T, 3).to(DEVICE, dtype), torch.zeros(B, dtype=torch.int64), state)
        assert_identical((output, final), (torch.zeros(B, T, 8).to(DEVICE, dtype), state))


@pytest.mark.parametrize("entry", ["lstm", "recur"])
def test_the_cudnn_path_on_any_device(entry):
    inputs, lengths, gradients = make(5, 7, 6, 9, torch.float64)
    lengths = lengths.to(DEVICE)
    real = (torch.arange(7, device=DEVICE) < lengths[:, None])[:, :, None]

    def through_builtin(x, h_0, c_0, *p):
        weight, bias = torch.cat([p[0], p[4]]), torch.cat([p[2] + p[3], p[6] + p[7]])
        if entry == "lstm":
            output, state = builtin.lstm(x * real, lengths, (h_0, c_0), weight, bias, torch.stack([p[1], p[5]]))
        else:
            output, state = builtin.recur(F.linear(x, weight, bias), lengths, (h_0, c_0), torch.stack([p[1], p[5]]))
        return output, *state

    exact = differentiate(partial(reference, lengths=lengths), inputs, gradients)
    assert_exact(differentiate(through_builtin, inputs, gradients), exact)


@needs_gpu
@needs_triton
def test_auto_hands_a_large_size_to_cudnn_and_says_why():
    inputs, lengths, _ = make(3, 5, 4, 300, torch.float32)
    with pytest.warns(UserWarning, match="cuDNN"):
        torch.testing.assert_close(call(*inputs, lengths=lengths, backend="auto"), reference(*inputs, lengths=lengths))


@pytest.mark.parametrize(
    ("name", "wrong", "error"),
    [
        ("x", torch.zeros(2, 5, 9), ValueError),
        ("x", torch.zeros(2, 5, 3, dtype=torch.float16), TypeError),
        ("x", torch.zeros(2, 5, 3, device="meta"), ValueError),
        ("lengths", torch.tensor([1.0, 2.0]), TypeError),
        ("lengths", torch.tensor([1]), ValueError),
        ("lengths", torch.tensor([1, 6]), ValueError),
        ("lengths", torch.tensor([-1, 2]), ValueError),
        ("dropout", 1.0, ValueError),
        ("state", torch.zeros(2, 2, 4), TypeError),
        ("state", (torch.zeros(2, 2, 4), torch.zeros(1, 2, 4)), ValueError),
    ],
)
def test_errors_name_the_argument(name, wrong, error):
    with pytest.raises(error, match=rf"^{name}\S* must"):
        BiLSTM(3, 4)(**{"x": torch.zeros(2, 5, 3), "lengths": torch.tensor([5, 2])} | {name: wrong})


@needs_triton
@pytest.mark.parametrize(
    ("H", "dtype", "form"),
    [
        (1, torch.float16, ""),
        (128, torch.bfloat16, ""),
        (129, torch.bfloat16, "_streamed"),
        (8, torch.float32, "_streamed"),
    ],
)
def test_16_bit_weights_of_up_to_128_units_stay_in_registers(H, dtype, form):
    (inputs, lengths, gradients), before = make(2, 2, 4, H, dtype), launch.counts.copy()
    differentiate(partial(call, lengths=lengths, backend="triton"), inputs, gradients)
    assert set(launch.counts - before) == {"lstm_join", f"lstm{form}_forward", f"lstm{form}_backward", "lstm_part"}


@needs_triton
@pytest.mark.parametrize("tiles", tuning.CANDIDATES["lstm.forward.64"][1:], ids=str)
@pytest.mark.parametrize("H", [17, 20])
def test_every_tuning_candidate(tiles, H):
    with tuning.trying("lstm.forward.64", tiles), tuning.trying("lstm.backward.64", tiles):
        check("triton", *make(11, 5, 4, H, torch.float16))
