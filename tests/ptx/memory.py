"""Global and shared memory. Every access is checked for its alignment, its bounds and races."""

import numpy as np
import torch

from tests.ptx import races
from tests.ptx.forms import Fault
from tests.ptx.parsing import SHARED_START

_TENSOR_BITS = 40  # the bits of a global address above these number its tensor
_KEPT_ALIGNMENT = 256


class Memory:
    """`data` holds the bytes. A subclass says where in it each address lies. `threads` are numbers in the grid."""

    def __init__(self, name, data, clocks):
        self.name, self.data, self.clocks = name, data, clocks
        self.records = np.zeros(len(data), races.BYTE)

    def read(self, addresses, threads, size):
        """[accesses, size] bytes."""
        values = np.empty((len(addresses), size), np.uint8)
        self.access(races.READ, addresses, threads, values)
        return values

    def access(self, kind, addresses, threads, values):
        size, clocks = values.shape[1], self.clocks
        if (addresses & size - 1).any():
            raise Fault(f"a misaligned access of {size} bytes to {self.name} memory")
        fault, distance, index = races.access(
            kind, self.data, self.records, self.places(addresses, threads, size), threads, np.ascontiguousarray(values),
            clocks.now, clocks.warps, clocks.blocks, clocks.block_size,
        )  # fmt: skip
        if fault != races.CLEAN:
            block, thread = divmod(int(threads[index]), clocks.block_size)
            what = ", ".join(filter(None, [races.FAULTS[fault], races.DISTANCES.get(distance)]))
            raise Fault(f"{what}, in {self.name} memory, by thread {thread} of block {block}")


class Shared(Memory):
    """That of a range of blocks. It begins as all ones, which is NaN in every float type."""

    def __init__(self, blocks, size, clocks):
        super().__init__("shared", np.full(len(blocks) * size, 0xFF, np.uint8), clocks)
        self.first_block, self.size = blocks.start, size

    def places(self, addresses, threads, size):
        offsets = addresses - SHARED_START
        if len(offsets) and (offsets.min() < 0 or offsets.max() + size > self.size):
            raise Fault(f"an access out of the bounds of shared memory, which has {self.size} bytes")
        return (threads // self.clocks.block_size - self.first_block) * self.size + offsets


class Global(Memory):
    """A copy of the kernel's tensors, by name.

    The kernel sees them at addresses that lie far apart, so that an overrun cannot land in another tensor. Each keeps
    the alignment that Triton compiled for, and tensors that overlap share their bytes.
    """

    def __init__(self, tensors, clocks):
        assert all(tensor.is_contiguous() for tensor in tensors.values())
        self.tensors = tensors
        self.addresses = {
            name: (number << _TENSOR_BITS) + (1 << _TENSOR_BITS - 1) + tensor.data_ptr() % _KEPT_ALIGNMENT
            for number, (name, tensor) in enumerate(tensors.items(), 1)
        }
        starts, total = _laid_out(tensors)
        super().__init__("global", np.empty(total, np.uint8), clocks)
        self.copies = {name: self.data[starts[name] :][: tensor.nbytes] for name, tensor in tensors.items()}
        for name, tensor in tensors.items():
            self.copies[name][:] = _bytes_of(tensor)
        # By a tensor's number. Number 0 has no bytes, and takes every address that is near no tensor.
        rows = [(0, 0, 0)] + [(self.addresses[name], x.nbytes, starts[name]) for name, x in tensors.items()]
        self.firsts, self.sizes, self.starts = np.array(rows, np.int64).T

    def places(self, addresses, threads, size):
        numbers = addresses >> _TENSOR_BITS
        numbers = np.where((numbers > 0) & (numbers < len(self.sizes)), numbers, 0)
        offsets = addresses - self.firsts[numbers]
        outside = (offsets < 0) | (offsets > self.sizes[numbers] - size)
        if outside.any():
            index = outside.argmax()
            name = ["any tensor", *self.tensors][numbers[index]]
            raise Fault(f"an access out of the bounds of {name}, at byte {offsets[index]}")
        return self.starts[numbers] + offsets

    def copy_back(self):
        for name, tensor in self.tensors.items():
            original = _bytes_of(tensor)
            if not np.array_equal(original, self.copies[name]):
                original[:] = self.copies[name]


def _bytes_of(tensor):
    """Through DLPack, because `numpy()` would leave the tensor's storage unable to change its size."""
    if not tensor.numel():
        return np.empty(0, np.uint8)
    return np.from_dlpack(tensor.detach().as_strided([tensor.numel()], [1]).view(torch.uint8))


def _laid_out(tensors):
    """Where each tensor starts in one array, in which they overlap as they really do, and that array's length."""
    starts, total, end = {}, 0, 0
    for name, tensor in sorted(tensors.items(), key=lambda item: item[1].data_ptr()):
        starts[name] = total - max(end - tensor.data_ptr(), 0)
        total = max(total, starts[name] + tensor.nbytes)
        end = max(end, tensor.data_ptr() + tensor.nbytes)
    return starts, total
