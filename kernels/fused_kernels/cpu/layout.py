"""The sizes and constants on which launchers, weight packing and kernels agree. Sizes are counted in floats."""

from fused_kernels.counting import cdiv
from fused_kernels.cpu.processor import PAIRS, VNNI, target

LANES = target().lanes  # floats in a SIMD vector
PANEL = 4 * LANES  # columns of a product's right operand that are contiguous in memory
LINE = 16  # a cache line

# A packed layer begins with a header of one cache line, which holds these four fields as int32.
HEADER = LINE
SIZE, IS_INT8, INPUTS, COLUMNS = range(4)

ROUNDED_ROWS = 48  # input rows quantised at once, which stay in L1 while every panel passes
PROJECTED_ROWS = 48  # an LSTM's tokens that share a pass over its input weights

# An LSTM's packed weights are scaled by one of these factors, so that each gate's activation needs only p = 2 ** z of
# its scaled input z. Then sigmoid(x) = 1 / (1 + p), and tanh(x) = (1 - p) / (1 + p).
SIGMOID_FACTOR = -1.4426950408889634  # -log2(e)
TANH_FACTOR = 2 * SIGMOID_FACTOR


def input_shift(form: str) -> int:
    """The offset that is added to each int8 input, because x86 multiplies unsigned inputs by signed weights.

    The sums start from minus what the offset adds to them.
    """
    return 128 if form in (VNNI, PAIRS) else 0


INPUT_SHIFT = input_shift(target().integer_form)


def whole(count: int, unit: int) -> int:
    """`count`, rounded up to whole vectors, panels or lines."""
    return cdiv(count, unit) * unit


def dense_scratch(inputs: int) -> int:
    """The floats of scratch that a packed dense layer needs, for the quantised rows and a scale for each."""
    return ROUNDED_ROWS * (whole(inputs, LINE) // 4 + 1)


def state_floats(H: int) -> int:
    """The floats of scratch for an LSTM's h or c: H rounded up to whole panels, which a projection writes."""
    return whole(H, PANEL)


def walk_scratch(inputs: int, H: int) -> int:
    """The floats of scratch that one direction of a packed LSTM needs."""
    return PROJECTED_ROWS * (4 * state_floats(H) + whole(inputs, LINE)) + dense_scratch(max(inputs, H))
