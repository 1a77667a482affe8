"""How weights are rounded to int8, in NumPy. `rounding.py` defines the product of such weights."""

import numpy as np
from numpy.typing import NDArray

LARGEST = 127
SMALLEST_PEAK = 1e-30  # a row of zeros needs a scale too
# AVX2 sums four products in 16 bits: those of inputs 0, 1, 4 and 5 of every eight, or of 2, 3, 6 and 7. Its inputs
# reach 255, so such weights of one sign may add up to 128. For trained weights that is finer than giving each of them 7
# bits.
GROUP, MOST_OF_A_SIGN = 8, 128


def round_weights(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Quantise weights [P, I] to int8, and return them with their scales [P]. A non-finite row's scale is NaN."""
    is_finite = np.isfinite(weight)
    weight = np.where(is_finite, weight, np.float32(0))
    scale = np.maximum(np.abs(weight).max(1) / LARGEST, _heaviest_four(weight) / MOST_OF_A_SIGN)
    scale = np.maximum(scale, np.float32(SMALLEST_PEAK))
    rounded = np.rint(weight / scale[:, None])
    over = np.flatnonzero(~fits(rounded))  # rounding can add up to 2 to a sum of four
    while len(over):
        scale[over] *= np.float32(1.004)
        rounded[over] = np.rint(weight[over] / scale[over, None])
        over = over[~fits(rounded[over])]
    scale[~is_finite.all(1)] = np.nan
    return rounded.astype(np.int8), scale


def fits(rounded: np.ndarray) -> NDArray[np.bool_]:
    """Whether each row of rounded weights is safe from overflow."""
    return _heaviest_four(rounded) <= MOST_OF_A_SIGN


def _heaviest_four(weight: np.ndarray) -> NDArray[np.float32]:
    """For each row, the largest magnitude that the weights of one sign reach in any of AVX2's sums."""
    rows, inputs = weight.shape
    signs = np.zeros((rows, 2, inputs + -inputs % GROUP), np.float32)
    signs[:, 0, :inputs] = weight
    signs[:, 1] = -signs[:, 0]
    sizes = np.maximum(signs, 0).reshape(rows, -1)
    pairs = sizes[:, 0::2] + sizes[:, 1::2]
    return np.maximum(pairs[:, 0::4] + pairs[:, 2::4], pairs[:, 1::4] + pairs[:, 3::4]).max(1)
