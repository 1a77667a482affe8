"""The sizes on which the LSTM's launchers and kernels agree. Each function serves both, and counts floats.

A *word* is 32 bits of a row of weights or inputs: one float, or four int8.
"""

from fused_kernels.cpu.layout import LANES, LINE, PANEL

# Before a packed panel's words lie its scales, its starting sums, and a line that says whether its sums can overflow.
PANEL_HEADER = 2 * PANEL + LINE
SHORT_ROWS = LANES * LANES  # room for LANES rows of weights that are shorter than a vector
READING_ROWS = 4  # rows whose products take about as long as reading the weights does


def words_of(depth: int, rounded: int) -> int:
    """The words of a row of `depth` numbers. Products take two at a time."""
    return (depth + 7) // 8 * 2 if rounded else (depth + 1) // 2 * 2


def pitch_of(depth: int, rounded: int) -> int:
    """What a staged row of inputs takes. Its last line holds its scale, and keeps rows apart in the cache."""
    return ((depth + 63) // 64 * LINE if rounded else (depth + LINE - 1) // LINE * LINE) + LINE


def panels_of(outputs: int) -> int:
    return (outputs + PANEL - 1) // PANEL
