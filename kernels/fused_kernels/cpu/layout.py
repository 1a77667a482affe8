"""The sizes on which launchers, the packer and kernels agree. All count floats."""

from fused_kernels.counting import cdiv
from fused_kernels.cpu.processor import PAIRS, VNNI, target

LANES = target().lanes  # of a vector
PANEL = 4 * LANES  # the columns of a product that lie side by side
LINE = 16  # a cache line

# A packed layer begins with one line, which holds these four as int32.
HEADER = LINE
SIZE, IS_INT8, INPUTS, COLUMNS = range(4)

ROUNDED_ROWS = 48  # inputs that are rounded to int8 at once, and stay in the first cache while every panel passes
PROJECTED_ROWS = 48  # an LSTM's tokens that share a pass over its input weights

# An LSTM's packed weights carry one of these factors, which makes a gate's activation one power of two, p.
# Then sigmoid(x) = 1 / (1 + p), and tanh(x) = (1 - p) / (1 + p).
SIGMOID_FACTOR = -1.4426950408889634  # -log2(e)
TANH_FACTOR = 2 * SIGMOID_FACTOR


def input_shift(form: str) -> int:
    """What is added to each int8 input. x86 multiplies unsigned inputs, so its sums start from minus what that adds."""
    return 128 if form in (VNNI, PAIRS) else 0


INPUT_SHIFT = input_shift(target().integer_form)


def whole(count: int, unit: int) -> int:
    """`count`, rounded up to whole vectors, panels or lines."""
    return cdiv(count, unit) * unit


def dense_scratch(inputs: int) -> int:
    """The scratch of a packed dense layer: the rounded rows, and a scale for each."""
    return ROUNDED_ROWS * (whole(inputs, LINE) // 4 + 1)


def state_floats(H: int) -> int:
    """What an LSTM's h or c takes in scratch: whole panels, as a projection writes."""
    return whole(H, PANEL)


def walk_scratch(inputs: int, H: int) -> int:
    """The scratch of one direction of a packed LSTM."""
    return PROJECTED_ROWS * (4 * state_floats(H) + whole(inputs, LINE)) + dense_scratch(max(inputs, H))
