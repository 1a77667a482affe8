"""Every way to differentiate, batch or record an op is right, or says what to use."""

import io

import pytest
import torch
from torch.autograd import forward_ad

from fused_kernels import LSTM
from tests.kernels.calls import CASES
from tests.kernels.parity import BACKENDS, DEVICE, launches

pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore:`torch.jit", "ignore:The tensor attr"
)


def drop_in_case(backend, lengths=None):
    module = LSTM(3, 4, 2, bidirectional=True, backend=backend, device=DEVICE)
    return Call(lambda x: module(x, lengths=lengths)[0], module), [torch.randn(3, 2, 3, device=DEVICE)], "lstm_backward"


def ragged_case(backend):
    return drop_in_case(backend, torch.tensor([3, 1]))


class Call(torch.nn.Module):
    def __init__(self, function, module=None):
        super().__init__()
        self.function, self.module = function, module

    def forward(self, *inputs):
        return self.function(*inputs)


def made(case, backend):
    """One smooth number from the op's results. Squaring makes the incoming gradient depend on the inputs too."""
    torch.manual_seed(0)
    function, inputs, kernel = case(backend)

    def loss(*inputs):
        results = function(*inputs)
        return sum((x + 1).square().sum() for x in (results if isinstance(results, tuple) else [results]))

    cells = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    module = next((x for x in [function, *cells] if isinstance(x, torch.nn.Module)), None)
    return Call(loss, module), inputs, [torch.randn_like(x) for x in inputs], kernel


def gradient(f, inputs, **options):
    leaves = [x if x.requires_grad else x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(f(*leaves), leaves, **options)


def dot(a, b):
    return sum((x * y).sum() for x, y in zip(a, b, strict=True))


def second(f, x, v):
    """As in a gradient penalty, another term keeps the graph alive if the op's part is dropped."""
    return gradient(lambda *x: dot(gradient(f, x, create_graph=True), v) + 0 * dot(x, v), x)


def forward_mode(f, x, v):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(*map(forward_ad.make_dual, x, v))).tangent


def batched_gradient(f, x, v):
    return gradient(f, x, grad_outputs=torch.tensor([1.0, -2.0], device=DEVICE), is_grads_batched=True)


def traced(f, x, v):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(f, tuple(x), check_trace=False), file)
    file.seek(0)
    return gradient(torch.jit.load(file), v)


WAYS = {
    "second derivative": second,
    "forward mode": forward_mode,
    "func.jvp": lambda f, x, v: torch.func.jvp(f, tuple(x), tuple(v))[1],
    "func.grad": lambda f, x, v: torch.func.grad(f, tuple(range(len(x))))(*x),
    "vmap": lambda f, x, v: torch.vmap(f)(*map(torch.stack, zip(x, v, strict=True))),
    "batched gradient": batched_gradient,
    "jit.trace": traced,
    "export": lambda f, x, v: gradient(torch.export.export(f, tuple(x)).module(), v),
}
RECORDED = "jit.trace", "export"


def expected(way, f, x, v):
    """From first derivatives and plain calls alone, in float64."""
    f, x, v = f.double(), [a.double() for a in x], [a.double() for a in v]
    if way == "second derivative":
        ahead, back = (gradient(f, [a + step * b for a, b in zip(x, v, strict=True)]) for step in (1e-6, -1e-6))
        return [(a - b) / 2e-6 for a, b in zip(ahead, back, strict=True)]
    if way in ("forward mode", "func.jvp"):
        return dot(gradient(f, x), v)
    if way == "vmap":
        return torch.stack([f(*x), f(*v)])
    if way == "batched gradient":
        return [torch.stack([a, -2 * a]) for a in gradient(f, x)]
    return gradient(f, v if way in RECORDED else x)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
@pytest.mark.parametrize("case", [*CASES, drop_in_case, ragged_case])
def test_is_right_or_says_what_to_use(case, backend, way):
    f, x, v, kernel = made(case, backend)
    named = backend in ("triton", "numba")
    if named and way not in RECORDED:
        with pytest.raises(RuntimeError, match='use backend="auto" or backend="eager"'):
            WAYS[way](f, x, v)
        return
    # cuDNN has no second derivative either, and its error says to do this.
    with launches(*[kernel] * named, backend=backend), torch.backends.cudnn.flags(enabled=False):
        found = WAYS[way](f, x, v)
    truth = expected(way, made(case, "eager")[0], x, v)
    for ours, exact in zip(*([y] if isinstance(y, torch.Tensor) else y for y in (found, truth)), strict=True):
        assert (ours - exact).norm() <= 1e-4 * exact.norm()


@pytest.mark.parametrize("backend", ["auto", "eager"])
def test_a_gradient_penalty_reaches_the_lstms_parameters(backend):
    found = []
    for kind, options in ((LSTM, {"backend": backend}), (torch.nn.LSTM, {})):
        torch.manual_seed(0)
        module, x = kind(3, 4, bidirectional=True, **options).to(DEVICE), torch.randn(3, 2, 3, device=DEVICE)
        with torch.backends.cudnn.flags(enabled=False):
            (slope,) = gradient(lambda x, module=module: module(x)[0].sum(), [x], create_graph=True)
            found.append(torch.autograd.grad(slope.square().sum(), list(module.parameters())))
    torch.testing.assert_close(*found)
