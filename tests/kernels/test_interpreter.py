"""What `tests/interpreter.py` mends in Triton's interpreter."""

import pytest
import torch

from tests.kernels.parity import ON_GPU

triton = pytest.importorskip("triton")
tl = triton.language
pytestmark = pytest.mark.skipif(ON_GPU, reason="on a GPU the kernels are not interpreted")


@triton.jit
def product(left, right, result):
    offsets = 16 * tl.arange(0, 16)[:, None] + tl.arange(0, 16)[None, :]
    a, b = tl.load(left + offsets), tl.load(right + offsets)
    tl.store(result + offsets, tl.dot(a + a, b).to(tl.bfloat16))


def test_bf16_adds_multiplies_and_rounds_as_pytorch_does():
    left, right = torch.randint(-40, 40, (2, 16, 16)).bfloat16()
    product[(1,)](left, right, result := torch.empty_like(left))
    exact = 2 * left.float() @ right.float()
    assert result.equal(exact.bfloat16()) and not result.float().equal(exact)
