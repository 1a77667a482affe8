"""A packed dense layer as a kernel of its own."""

from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.dense import columns_of, dense, inputs_of
from fused_kernels.cpu.vectors import Floats


@Kernel
def dense_rows(task: int, scratch: Floats, layer: Floats, x: Floats, result: Floats, rows: int):
    dense(layer, result, columns_of(layer), x, inputs_of(layer), rows, False, scratch)
