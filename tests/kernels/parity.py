"""What the kernel tests share: where kernels run, proof that they did, and the tolerance rule."""

from contextlib import contextmanager
from importlib.util import find_spec

import pytest
import torch

from fused_kernels import launch
from fused_kernels.backend import obstacle, training_dtype

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")

# The tests' own choices come from the product's, which `tests/test_devices.py` checks against imitated GPUs.
if ON_GPU:
    _NO_TRITON = obstacle("triton", DEVICE, torch.float32)
else:
    _NO_TRITON = None if find_spec("triton") else "Triton is not installed"
TRITON_ON_GPU = ON_GPU and not _NO_TRITON
HAS_BF16 = not ON_GPU or training_dtype(DEVICE) == torch.bfloat16

needs_triton = pytest.mark.skipif(bool(_NO_TRITON), reason=f"needs Triton's kernels: {_NO_TRITON}")
needs_bf16 = pytest.mark.skipif(not HAS_BF16, reason="needs bf16, which is not used on this GPU")
needs_numba = pytest.mark.skipif(
    ON_GPU or find_spec("numba") is None, reason="needs Numba, and no GPU in sight: set CUDA_VISIBLE_DEVICES="
)
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a CUDA GPU")
needs_ptx = pytest.mark.skipif("not config.getoption('ptx')", reason="executes compiled code: make test-ptx runs it")
needs_graphs = pytest.mark.skipif(not ON_GPU or bool(torch.version.hip), reason="needs an NVIDIA GPU")
needs_native_kernels = needs_triton if ON_GPU else needs_numba  # those that "auto" takes on DEVICE

_NEEDS = {"triton": needs_triton, "numba": needs_numba}
KERNEL_BACKENDS = [pytest.param(name, marks=mark) for name, mark in _NEEDS.items()]
BF16 = pytest.param(torch.bfloat16, marks=needs_bf16)
BACKENDS = ["eager", *KERNEL_BACKENDS]
BACKENDS_AND_DTYPES = [
    pytest.param(name, dtype, marks=mark, id=f"{name}-{dtype}")
    for name, mark in _NEEDS.items()
    for dtype in (torch.float32, torch.float16, torch.bfloat16)
]


@contextmanager
def launches(*names, backend="triton"):
    """Fail unless each named kernel of that backend is launched inside. Either form of the LSTM's counts as its."""
    before = launch.counts.copy()
    yield
    seen = {form for name in launch.counts - before for form in (name, name.replace("_streamed", ""))}
    assert {f"numba.{name}" if backend == "numba" else name for name in names} <= seen


@contextmanager
def tf32_matmuls():
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def differentiate(function, inputs, gradients):
    """The outputs, then each input's gradient. With `gradients=None`, those of `.sum().backward()`."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    outputs = function(*leaves)
    outputs = (outputs,) if isinstance(outputs, torch.Tensor) else tuple(outputs)
    if gradients is None:
        found = torch.autograd.grad(sum(output.sum() for output in outputs), leaves, allow_unused=True)
    else:
        incoming = [gradient.to(output.dtype) for gradient, output in zip(gradients, outputs, strict=True)]
        found = torch.autograd.grad(outputs, leaves, incoming, allow_unused=True)
    found = [torch.zeros_like(x) if gradient is None else gradient for x, gradient in zip(leaves, found, strict=True)]
    return [output.detach() for output in outputs], found


def relative_error(actual, exact):
    """Against a norm of at least 1, the inputs' scale, so that an exact zero can be compared with."""
    assert actual.shape == exact.shape
    return float((actual.double() - exact).norm() / exact.norm().clamp(min=1))


def rounding_floor(dtype):
    """One rounding of a 16-bit result. In fp32 the sums' own order and the GPU's fast exp are larger than that."""
    return max(torch.finfo(dtype).eps, 2e-6)


def assert_parity(fused, eager, exact, dtype):
    """Each argument is a result of `differentiate`. A kernel may err twice as much as eager; gradients, three times."""
    for kind, factor in ((0, 2), (1, 3)):
        for index, (ours, plain, truth) in enumerate(zip(fused[kind], eager[kind], exact[kind], strict=True)):
            assert ours.dtype == plain.dtype
            allowed = factor * relative_error(plain, truth) + rounding_floor(dtype)
            assert relative_error(ours, truth) <= allowed, f"{('output', 'gradient')[kind]} {index}"


def assert_exact(actual, exact):
    """For eager in float64, which anchors the rule above."""
    torch.testing.assert_close(actual, exact, rtol=1e-9, atol=1e-10)


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def strided(tensor):
    """The same values, with no dimension contiguous."""
    return torch.stack([tensor, tensor], -1)[..., 1]
