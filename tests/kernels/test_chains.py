"""The chains' kernels against eager, and eager against each one's equation written the slow way."""

from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from fused_kernels import chains, launch
from fused_kernels.masks import real_positions
from tests.kernels.calls import occurrences_of
from tests.kernels.parity import (
    DEVICE,
    ON_GPU,
    TRITON_ON_GPU,
    assert_exact,
    assert_identical,
    assert_parity,
    differentiate,
    launches,
    needs_triton,
    strided,
)

SHAPES = [(1, 1, 1), (3, 37, 9), (2, 5, 135)]  # B, T, H
if ON_GPU:
    SHAPES += [(130, 300, 200)]


def lengths_of(B, T):
    lengths = torch.randint(0, T + 1, (B,), device=DEVICE)
    lengths[-1], lengths[0] = 0, T
    return lengths


# Each case gives the chain as a function of its backend and floats, its equation, those floats, and its kernels.


def look_up(B, T, H):
    """One word is most of the text, and some occur nowhere."""
    U = 3 * T
    texts = [((torch.rand(B, S, device=DEVICE) ** 6 * U).long(), lengths_of(B, S)) for S in (2 * T, T)]
    real, occurrences = [real_positions(*text)[:, :, None] for text in texts], occurrences_of(*texts, U)

    def chain(backend, words):
        found = chains.look_up(words, *texts, occurrences, backend=backend)
        return [x * mask for x, mask in zip(found, real, strict=True)]

    def equation(words):
        return [words[ids] * mask for (ids, _), mask in zip(texts, real, strict=True)]

    return chain, equation, [torch.randn(U, H)], ["look_up_forward", "sum_by_word"]


def highway(B, T, H):
    def equation(x, projected):
        gate = projected[:, :H].sigmoid()
        return gate * projected[:, H:].relu() + (1 - gate) * x

    inputs = [torch.randn(B * T, H), torch.randn(B * T, 2 * H)]
    return lambda backend, *xs: chains.highway(*xs, backend=backend), equation, inputs, ["highway_backward"]


def pool(B, T, H):
    lengths, L = lengths_of(B, T), H + 3

    def equation(states, hidden, weight):
        rows = zip(states, hidden, lengths.tolist(), strict=True)
        return torch.stack([(h[:n].relu() @ weight).softmax(0) @ s[:n] if n else s.mean(0) for s, h, n in rows])

    inputs = [torch.randn(B, T, H), torch.randn(B, T, L), torch.randn(L) / L**0.5]
    return lambda backend, *xs: chains.pool(*xs, lengths, backend=backend), equation, inputs, ["pool_backward"]


def logits(K, shared, B, T, H):
    lengths = lengths_of(B, T)
    real = torch.arange(T, device=DEVICE) < lengths[:, None]

    def chain(backend, states, weight, bias=None):
        found = chains.pointer_logits(states, weight, bias, lengths, backend=backend)
        assert found.isneginf().equal(~real.expand_as(found))
        return found.masked_fill(~real, 0)

    def equation(states, weight, bias=None):
        products = torch.einsum("bth,bkh->kbt", states, weight.expand(B, K, H))
        return (products + bias[:, None, None] if shared else products) * real

    weights = [torch.randn(K, H), torch.randn(K)] if shared else [torch.randn(B, K, H)]
    return chain, equation, [torch.randn(B, T, H), *weights], ["pointer_logits_backward"]


def losses(B, T, H):
    """The last row is a filler, with nothing in it. Logits are always fp32 or wider."""
    B, T = B + 3, T * 8
    lengths = lengths_of(B, T)
    may_be_empty = (torch.arange(B, device=DEVICE) % 2 == 1) | (lengths == 0)
    first, last = ((torch.rand(B, device=DEVICE) * lengths).long() for _ in range(2))
    first[1] = last[1] = first[lengths == 0] = last[lengths == 0] = -1

    def chain(backend, *both):
        wide = torch.promote_types(both[0].dtype, torch.float32)
        start, end = (x.to(wide).masked_fill(~real_positions(x, lengths), -torch.inf) for x in both)
        return chains.pointer_losses(start, end, first, last, may_be_empty, backend=backend)

    def equation(*both):
        def one(b, row, target):
            competing = torch.cat([row[: lengths[b]], row.new_zeros(int(may_be_empty[b]))])
            return competing.logsumexp(0) - competing[target]

        return torch.stack([one(b, both[0][b], first[b]) + one(b, both[1][b], last[b]) for b in range(B)])

    return chain, equation, list(5 * torch.randn(2, B, T)), ["pointer_losses_forward", "pointer_losses_backward"]


CASES = {"look up": look_up, "highway": highway, "pool": pool, "losses": losses}
CASES |= {
    f"{K} logits, shared {shared}": partial(logits, K, shared) for K, shared in ((1, True), (2, True), (2, False))
}
every_chain = pytest.mark.parametrize("name", CASES)


def make(name, shape, dtype):
    chain, equation, inputs, kernels = CASES[name](*shape)
    inputs = [x.to(DEVICE, dtype) for x in inputs]
    gradients = [torch.randn_like(x).to(dtype) for x in differentiate(partial(chain, "eager"), inputs, None)[0]]
    return chain, equation, inputs, gradients, kernels


@needs_triton
@every_chain
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_parity(name, shape, dtype):
    chain, equation, inputs, gradients, kernels = make(name, shape, dtype)
    doubles = [x.double() for x in inputs]
    exact = differentiate(equation, doubles, gradients)
    assert_exact(differentiate(partial(chain, "eager"), doubles, gradients), exact)
    with launches(*kernels):
        fused = differentiate(partial(chain, "triton"), inputs, gradients)
    assert_parity(fused, differentiate(partial(chain, "eager"), inputs, gradients), exact, dtype)


@needs_triton
@every_chain
def test_strided_inputs_repeat_bit_for_bit_and_pass_opcheck(name):
    chain, _, inputs, gradients, kernels = make(name, (2, 3, 4), torch.float32)
    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "fused_reader" and not op.name().endswith("_backward"):
                calls.append((op, args))
            return op(*args, **kwargs or {})

    with launches(*kernels), Recorder():
        found = differentiate(partial(chain, "triton"), [strided(x) for x in inputs], gradients)
    assert_identical(found, differentiate(partial(chain, "triton"), inputs, gradients))
    ((op, args),) = calls
    leaves = tree_map_only(torch.Tensor, lambda x: x.detach().requires_grad_(x.is_floating_point()), args)
    checks = "test_schema", "test_faketensor", "test_autograd_registration"
    assert set(torch.library.opcheck(op, leaves, test_utils=checks).values()) == {"SUCCESS"}


@needs_triton
@every_chain
def test_not_a_number_is_not_hidden(name):
    chain, _, inputs, _, kernels = make(name, (2, 3, 4), torch.float32)
    for spoiled in inputs:
        with launches(*kernels):
            found, _ = differentiate(
                partial(chain, "triton"), [x * torch.nan if x is spoiled else x for x in inputs], None
            )
        assert found[0].isnan().any()


@every_chain
def test_eager_launches_nothing_and_auto_takes_triton_only_on_a_gpu(name):
    chain, _, inputs, gradients, _ = make(name, (2, 3, 4), torch.float32)
    for backend, expected in (("eager", False), ("auto", TRITON_ON_GPU)):
        before = launch.counts.total()
        differentiate(partial(chain, backend), inputs, gradients)
        assert (launch.counts.total() > before) == expected


@needs_triton
def test_occurrences_of_another_batch_are_refused():
    text = torch.zeros(2, 3, dtype=torch.int64, device=DEVICE), torch.tensor([3, 1], device=DEVICE)
    words = torch.randn(5, 4, device=DEVICE, requires_grad=True)
    with pytest.raises(ValueError, match=r"ends must have shape \[5\]"):
        chains.look_up(words, text, text, occurrences_of(text, text, 4), backend="triton")
