"""A planted fault of each kind that `tests/interpreter.py` is there to catch."""

import pytest
import torch

from tests.kernels.parity import ON_GPU

triton = pytest.importorskip("triton")
tl = triton.language
pytestmark = pytest.mark.skipif(ON_GPU, reason="on a GPU the kernels are not interpreted")


@triton.jit
def copy(source, target, read_at, write_at, stride):
    offsets = tl.program_id(0) * stride + tl.arange(0, 4)
    tl.store(target + write_at + offsets, tl.load(source + read_at + offsets))


@triton.jit
def announce(seen: tl.constexpr):
    seen.append(int(tl.program_id(0).handle.data[0]))


@triton.jit
def product(left, right, result):
    offsets = 16 * tl.arange(0, 16)[:, None] + tl.arange(0, 16)[None, :]
    a, b = tl.load(left + offsets), tl.load(right + offsets)
    tl.store(result + offsets, tl.dot(a + a, b).to(tl.bfloat16))


def test_a_right_kernel_passes():
    source, target = torch.arange(8.0), torch.zeros(8)
    copy[(2,)](source, target, 0, 0, 4)
    assert target.equal(source)


@pytest.mark.parametrize(("read_at", "write_at"), [(1, 0), (-1, 0), (0, 1), (0, -1), (8, 0)])
def test_an_access_outside_its_tensor_is_caught_even_if_it_lands_in_another(read_at, write_at):
    _, source, target, _ = torch.zeros(4, 8)
    with pytest.raises(triton.TritonError, match=f"out of bounds in the kernel.*s tensor {2 if write_at else 1}"):
        copy[(2,)](source, target, read_at, write_at, 4)


def test_two_programs_writing_one_address_are_caught():
    with pytest.raises(triton.TritonError, match="two programs write one address"):
        copy[(2,)](torch.zeros(8), torch.zeros(8), 0, 0, 3)


def test_a_kernel_that_is_right_only_in_order_is_caught():
    """In order, each program would read its part before the next overwrote it."""
    shifted = torch.arange(12.0)
    with pytest.raises(triton.TritonError, match="reads what another wrote"):
        copy[(2,)](shifted, shifted, 4, 0, 4)


def test_programs_run_last_to_first():
    announce[(3,)](seen := [])
    assert seen == [2, 1, 0]


def test_bf16_adds_multiplies_and_rounds_as_pytorch_does():
    left, right = torch.randint(-40, 40, (2, 16, 16)).bfloat16()
    product[(1,)](left, right, result := torch.empty_like(left))
    exact = 2 * left.float() @ right.float()
    assert result.equal(exact.bfloat16()) and not result.float().equal(exact)
