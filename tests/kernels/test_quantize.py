"""`quantize`, and the LSTM's kernel for inference in integers and in fp32."""

import copy
import io
import pickle

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load, save
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from fused_kernels import LSTM, BiLSTM, launch, quantize, rounding
from tests.kernels.parity import assert_identical, launches, needs_numba, strided
from tests.kernels.test_drop_in import FORMS, run

pytestmark = [needs_numba, pytest.mark.filterwarnings("ignore:LSTM with projections")]
OPTIONS = [
    {},
    {"bidirectional": True, "batch_first": True},
    {"num_layers": 2, "bias": False, "bidirectional": True},
    {"num_layers": 2, "proj_size": 7, "bidirectional": True},
]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def kernel():
    return launches("lstm_forward", backend="numba")


def error(found, exact):
    return max(float((a - b).norm() / b.norm()) for a, b in zip(found, exact, strict=True))


def by_definition(quantised):
    plain = copy.deepcopy(quantised)
    plain.backend = "eager"
    return plain


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_numba_kernel_is_its_definition_and_near_nn_lstm(options, form):
    lstm, lengths = nn.LSTM(11, 21, **options), torch.randint(1, 8, (15,)).sort(descending=True).values
    lengths = lengths if form == "packed in order" else lengths[torch.randperm(15)]
    layers = lstm.num_layers * (1 + lstm.bidirectional)
    inputs = torch.randn(15, 8, 11), 3 * torch.randn(layers, 15, lstm.proj_size or 21), torch.randn(layers, 15, 21)
    quantised = quantize(lstm)
    with kernel():
        found = run(quantised, form, lengths, *map(strided, inputs))
    assert 1e-4 < error(found, run(lstm, form, lengths, *inputs)) < 0.03
    # An input that lies between two integers may be rounded either way, which is a fraction of the error above.
    before = launch.counts.total()
    assert error(found, run(by_definition(quantised), form, lengths, *inputs)) < 1e-3
    assert launch.counts.total() == before


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 70, 130, 64), (27, 5, 4, 33)], ids=str)
@pytest.mark.parametrize("rounded", [False, True])
def test_with_numba_a_row_has_the_same_bits_in_any_batch_and_padding_is_never_read(shape, rounded):
    B, T, width, H = shape
    original, x, lengths = BiLSTM(width, H), torch.randn(B, T, width), torch.randint(0, T + 1, (B,))
    lengths[-1], lengths[0] = 0, T
    x[torch.arange(T) >= lengths[:, None]] = torch.nan
    lstm, state = quantize(original) if rounded else original, tuple(torch.randn(2, 2, B, H))
    with kernel():
        output, (h_n, c_n) = lstm(x, lengths, state)
    for b, n in enumerate(lengths.tolist()):
        alone, final = lstm(x[b : b + 1, :n], lengths[b : b + 1], tuple(part[:, b : b + 1] for part in state))
        assert_identical((output[b, :n], h_n[:, b], c_n[:, b]), (alone[0], final[0][:, 0], final[1][:, 0]))
        assert not output[b, n:].any()
    original.backend = "eager"
    exact, final = original.double()(x.double(), lengths, tuple(part.double() for part in state))
    assert error((output, h_n, c_n), (exact, *final)) < (0.03 if rounded else 2e-6)


def test_a_bilstm_keeps_its_other_calls_with_numba():
    lstm, text = BiLSTM(9, 12), (torch.randn(3, 6, 9), torch.tensor([6, 2, 4]))
    quantised, exact = quantize(lstm), lstm(*text)[0]
    gates = F.linear(text[0], *quantised.input_projection())
    with kernel():
        found = quantised.recur(gates, text[1])[0]
    assert quantised.takes_gates(gates) and error([found], [exact]) < 0.03
    assert error([found], [by_definition(quantised).recur(gates, text[1])[0]]) < 1e-3
    assert_identical(quantised.both(text, text), (quantised(*text, dropout=0.5)[0],) * 2)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.stack = (
            nn.Embedding(20, 6),
            nn.ModuleList([nn.LSTM(6, 5), LSTM(5, 5, dropout=0.5, num_layers=2)]),
        )
        self.again, self.top = self.stack[1], BiLSTM(5, 4)

    def forward(self, ids):
        x = self.words(ids)
        for lstm in (*self.stack, self.again):
            lstm.flatten_parameters()
            x = lstm(x)[0]
        return self.top(x, torch.full((len(x),), x.shape[1]))[0]


def test_every_lstm_of_a_model_is_replaced_in_a_copy():
    model, ids = Tagger(), torch.randint(20, (4, 3))
    before = copy.deepcopy(model.state_dict())
    quantised, count = quantize(model), launch.counts["numba.lstm_forward"]
    found = quantised(ids)
    assert launch.counts["numba.lstm_forward"] == count + 6
    assert model.training and not quantised.training and quantised.again is quantised.stack[1]
    assert not any(isinstance(part, (nn.LSTM, BiLSTM)) for part in quantised.modules())
    assert quantised.words.weight.data_ptr() != model.words.weight.data_ptr()
    assert_identical(model.state_dict(), before)
    assert 0 < error([found], [model.eval()(ids)]) < 0.03
    assert quantised.double()(ids).dtype == torch.float64


def test_the_copy_is_saved_and_loaded():
    lstm, x = nn.LSTM(64, 64, 2), torch.randn(5, 2, 64)
    with torch.inference_mode():
        quantised, other = quantize(lstm), quantize(nn.LSTM(64, 64, 2))
    expected, whole = quantised(x), io.BytesIO()
    assert not other(x)[0].equal(expected[0])  # and it has packed its own weights by now
    other.load_state_dict(load(stored := save(quantised.state_dict())))
    torch.save(quantised, whole), whole.seek(0)
    for loaded in (other, pickle.loads(pickle.dumps(quantised)), torch.load(whole, weights_only=False)):
        with kernel():
            assert_identical(loaded(x), expected)
    assert max(len(stored), whole.getbuffer().nbytes) < 0.35 * len(save(lstm.state_dict()))


@pytest.mark.parametrize("of_input", [False, True])
def test_a_gradient_is_a_clear_error(of_input):
    with torch.enable_grad():
        output, (h_n, _) = quantize(nn.LSTM(3, 4))(torch.randn(2, 1, 3, requires_grad=of_input))
        for result in (output, h_n):
            with pytest.raises(RuntimeError, match="quantized LSTM has no gradient"):
                result.sum().backward()


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("where", ["x", "h_0", "weight_ih_l0", "weight_hh_l0"])
def test_numba_hides_nothing_that_is_not_finite(where, value):
    lstm, x, h_0 = nn.LSTM(9, 10), torch.randn(4, 2, 9), torch.randn(1, 2, 10)
    {"x": x[1], "h_0": h_0[0]}.get(where, getattr(lstm, where, None))[0, -1] = value
    for module in (quantize(lstm), by_definition(quantize(lstm))):
        output = module(x, (h_0, torch.zeros_like(h_0)))[0]
        assert output[1:, 0].isnan().all()
        assert output[:, 1].isfinite().all() == (where in ("x", "h_0"))


def test_what_cannot_be_done_is_refused():
    class Own(nn.LSTM):
        def forward(self, x):
            return super().forward(x)[0]

    with pytest.raises(TypeError, match="module.0 is a Own, whose own forward"):
        quantize(nn.Sequential(Own(3, 4)))
    with pytest.raises(TypeError, match="must be an nn.Module"):
        quantize({})
    quantised = quantize(nn.LSTM(3, 4))
    with pytest.raises(ValueError, match=r"input must have shape \[B, T, 3\]"):
        quantised(torch.zeros(2, 1, 5))
    with pytest.raises(ValueError, match=r"state\[1\] must have shape \[1, 1, 4\]"):
        quantised(torch.zeros(2, 1, 3), (torch.zeros(1, 1, 4), torch.zeros(1, 2, 4)))
    with pytest.raises(ValueError, match="lengths must be None"):
        quantised(pack_padded_sequence(torch.zeros(2, 1, 3), [2]), lengths=[2])


@pytest.mark.parametrize(
    "change",
    [
        lambda lstm: lstm.weight_hh_l0.mul_(2),
        lambda lstm: lstm.weight_ih_l0_reverse.data[-1, -1].add_(1),
        lambda lstm: lstm.bias_hh_l0.detach().numpy().fill(0.5),
        lambda lstm: setattr(lstm, "weight_hh_l0", nn.Parameter(torch.randn(16, 4))),
        lambda lstm: lstm.load_state_dict(BiLSTM(3, 4).state_dict()),
    ],
)
def test_any_change_to_fp32_weights_is_followed(change):
    lstm, text = BiLSTM(3, 4), (torch.randn(2, 5, 3), torch.tensor([5, 2]))
    with kernel():
        assert_identical(lstm(*text), before := lstm(*text))
    change(lstm)
    found, lstm.backend = lstm(*text), "eager"
    assert not found[0].equal(before[0])
    torch.testing.assert_close(found, lstm(*text))


@pytest.mark.parametrize("steps", [1, 9])
def test_with_numba_any_int8_weights_give_the_sums_of_the_definition(steps):
    """Weights that `quantize` did not round would overflow the 16-bit sums of AVX2's product."""
    quantised, x = quantize(nn.LSTM(40, 70)), torch.rand(steps, 1, 40) + 9
    quantised.weight_ih_l0[3] = 127
    quantised.weight_ih_l0_scale[3] = 1e-5
    quantised.weight_hh_l0[75] = -128
    hx = torch.ones(1, 1, 70), torch.ones(1, 1, 70)
    with kernel():
        output, state = quantised(x, hx)
    exact, final = by_definition(quantised)(x, hx)
    assert error([output[0]], [exact[0]]) < 1e-6 and error([output, *state], [exact, *final]) < 1e-3


@pytest.mark.parametrize("steps", [1, 9])
def test_with_numba_narrow_raw_features_keep_their_small_values(steps):
    """As in a spectrum, the features span four orders of magnitude, and the weights make up for that."""
    lstm, sizes = nn.LSTM(10, 20, 2, bidirectional=True), torch.logspace(0, -4, 10)
    for weight in (lstm.weight_ih_l0, lstm.weight_ih_l0_reverse):
        weight /= sizes
    quantised, x = quantize(lstm), torch.randn(steps, 2, 10) * sizes
    assert (quantised.weight_ih_l0.dtype, quantised.weight_ih_l1.dtype) == (torch.float32, torch.int8)
    assert quantised.weight_ih_l0.data_ptr() != lstm.weight_ih_l0.data_ptr()
    with kernel():
        found = quantised(x)[0]
    assert error([found], [lstm(x)[0]]) < 0.03 and error([found], [by_definition(quantised)(x)[0]]) < 1e-3
    with torch.enable_grad():  # which takes the general path
        assert quantised(x)[0].equal(found)


def test_with_numba_a_narrow_input_that_was_stored_in_int8_still_loads():
    """Version 0.2.0 rounded every matrix. Its pickles give their results, and its state dicts their weights."""
    lstm, x = nn.LSTM(4, 12), torch.randn(5, 2, 4)
    stored, loaded = quantize(lstm), quantize(nn.LSTM(4, 12))
    stored.weight_ih_l0, stored.weight_ih_l0_scale = rounding.round_weights(lstm.weight_ih_l0)
    loaded.load_state_dict(stored.state_dict())
    expected = by_definition(stored)(x)[0]
    with kernel():
        assert error([pickle.loads(pickle.dumps(stored))(x)[0]], [expected]) < 1e-3
    assert loaded.weight_ih_l0.equal(stored.weight_ih_l0.float())
    for module in (loaded, by_definition(loaded)):  # which no longer round the input
        assert error([module(x)[0]], [expected]) < 0.01
