from functools import partial

import pytest
import torch
import torch.nn.functional as F

from fused_kernels import char_cnn, launch
from tests.kernels.parity import (
    BACKENDS,
    BACKENDS_AND_DTYPES,
    DEVICE,
    ON_GPU,
    assert_exact,
    assert_identical,
    assert_parity,
    differentiate,
    launches,
    strided,
)

KERNELS = ["char_cnn_forward", "char_cnn_backward"]
# words, W, V, E, K, F
SHAPES = [
    (1, 1, 2, 1, 1, 1),
    (7, 3, 11, 3, 5, 9),
    (65, 16, 250, 8, 5, 100),
    (9, 17, 257, 17, 2, 129),
    (1, 260, 16, 2, 2, 3),
]
if ON_GPU:
    SHAPES += [(20000, 16, 250, 8, 5, 100), (300, 20, 5000, 64, 4, 300)]


def reference(ids, embedding, weight, bias):
    """Words of one length at a time, so that there is no padding to mask."""
    K, lengths = weight.shape[2], (ids != 0).sum(1)
    result = bias.new_zeros(len(ids), len(bias))
    for n in set(lengths.tolist()) - {0}:
        characters = F.pad(embedding[ids[lengths == n, :n].long()].mT, (0, max(K - n, 0)))
        result = result.index_put((lengths == n,), F.conv1d(characters, weight, bias).max(2).values.relu())
    return result


def make(words, W, V, E, K, filters, dtype):
    """Parameters on a grid coarse enough that every window's score is exact in every dtype.

    The winning window is then the same for all. Otherwise a near-tie sends a whole gradient to another window.
    """
    ids = torch.randint(1, V, (words, W)) * (torch.arange(W) < torch.randint(0, W + 1, (words, 1)))
    ids[0] = torch.randint(1, V, (W,))
    grid = [torch.randint(-2, 3, shape) / 4 for shape in ((V, E), (filters, E, K), (filters,))]
    return ids.to(DEVICE), [x.to(DEVICE, dtype) for x in grid], [torch.randn(words, filters).to(DEVICE, dtype)]


def near_ties(ids, embedding, weight, bias):
    """[words, F]: where one rounding could change which window wins, or whether the ReLU is on."""
    K, lengths = weight.shape[2], (ids != 0).sum(1)[:, None, None]
    scores = F.conv1d((embedding[ids] * (ids != 0)[:, :, None]).double().mT, weight.double(), bias.double())
    scores = scores.masked_fill(torch.arange(scores.shape[2], device=DEVICE) > (lengths - K).clamp(min=0), -torch.inf)
    best, second = F.pad(scores, (0, 1)).topk(2).values.unbind(2)
    return best - second < torch.finfo(weight.dtype).eps * best.clamp(min=1)


def check(backend, ids, inputs, gradients):
    doubles = [x.double() for x in inputs]
    exact = differentiate(partial(reference, ids), doubles, gradients)
    eager = partial(char_cnn, ids, backend="eager")
    assert_exact(differentiate(eager, doubles, gradients), exact)
    with launches(*KERNELS, backend=backend):
        fused = differentiate(partial(char_cnn, ids, backend=backend), inputs, gradients)
    assert_parity(fused, differentiate(eager, inputs, gradients), exact, inputs[0].dtype)


@pytest.mark.parametrize(("backend", "dtype"), BACKENDS_AND_DTYPES)
class TestParity:
    @pytest.mark.parametrize("shape", SHAPES, ids=str)
    def test_sizes(self, backend, shape, dtype):
        check(backend, *make(*shape, dtype))

    def test_parameters_off_the_grid(self, backend, dtype):
        ids, inputs, gradients = make(12, 9, 250, 8, 5, 20, dtype)
        inputs = [torch.randn(x.shape).to(x) for x in inputs]  # drawn on the CPU, so that every device gets the same
        check(backend, ids, inputs, [gradients[0] * ~near_ties(ids, *inputs)])

    def test_a_program_sums_several_tiles(self, backend, dtype, monkeypatch):
        monkeypatch.setattr(launch, "multiprocessors", lambda device: 1)
        check(backend, *make(150, 6, 20, 4, 3, 10, dtype))

    @pytest.mark.parametrize("id_dtype", [torch.int32, torch.uint8], ids=str)
    def test_strided_inputs_and_expanded_gradient(self, backend, dtype, id_dtype):
        ids, inputs, _ = make(9, 8, 250, 4, 3, 10, dtype)
        check(backend, strided(ids.to(id_dtype)), [strided(x) for x in inputs], None)


@pytest.mark.parametrize("backend", BACKENDS)
class TestMeaning:
    def test_result_does_not_depend_on_padding(self, backend):
        ids, inputs, _ = make(9, 3, 30, 4, 5, 10, torch.float32)
        wide = char_cnn(F.pad(ids, (0, 9)), *inputs, backend=backend)
        assert_identical(char_cnn(ids, *inputs, backend=backend), wide)

    @pytest.mark.parametrize("shape", [(6,), (2, 3, 6), (0, 6), (3, 0)], ids=str)
    def test_leading_dimensions_are_kept_and_empty_words_are_zero(self, backend, shape):
        _, inputs, _ = make(1, 1, 30, 4, 5, 10, torch.float32)
        ids = torch.zeros(shape, dtype=torch.int64, device=DEVICE)
        outputs, found = differentiate(partial(char_cnn, ids, backend=backend), inputs, None)
        assert outputs[0].shape == (*shape[:-1], 10)
        assert not any(tensor.any() for tensor in outputs + found)

    @pytest.mark.parametrize("outside", [-1, 30, 2**32 + 1, -(2**62)])
    def test_an_id_outside_the_table_is_a_zero_vector(self, backend, outside):
        ids, inputs, gradients = make(9, 8, 30, 4, 3, 10, torch.float32)
        ids[0, 2], inputs[0][7], inputs[0][0] = 7, 0, float("nan")  # padding's row is never read either
        expected = differentiate(partial(char_cnn, ids, backend=backend), inputs, gradients)
        expected[1][0][7] = 0
        actual = differentiate(
            partial(char_cnn, ids.masked_fill(ids == 7, outside), backend=backend), inputs, gradients
        )
        torch.testing.assert_close(actual, expected)

    def test_diverged_weights_show(self, backend):
        ids, inputs, _ = make(1, 8, 30, 4, 3, 10, torch.float32)
        inputs[1][4] = float("nan")
        assert char_cnn(ids, *inputs, backend=backend)[0].isnan().tolist() == [f == 4 for f in range(10)]


@pytest.mark.parametrize(
    ("name", "wrong", "error"),
    [
        ("char_ids", torch.zeros(2, 5), TypeError),
        ("char_ids", torch.tensor(1), ValueError),
        ("char_ids", torch.zeros(2, 5, dtype=torch.int64, device="meta"), ValueError),
        ("embedding", torch.zeros(9), ValueError),
        ("weight", torch.zeros(6, 3, 4), ValueError),
        ("weight", torch.zeros(6, 4, 0), ValueError),
        ("weight", torch.zeros(6, 4, 3, dtype=torch.float16), TypeError),
        ("bias", torch.zeros(5), ValueError),
    ],
)
def test_errors_name_the_argument(name, wrong, error):
    arguments = {
        "char_ids": torch.ones(2, 5, dtype=torch.int64),
        "embedding": torch.zeros(9, 4),
        "weight": torch.zeros(6, 4, 3),
        "bias": torch.zeros(6),
    }
    with pytest.raises(error, match=f"^{name} must"):
        char_cnn(**arguments | {name: wrong})
