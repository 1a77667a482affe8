"""Launch counts and compile times, which the launchers of both backends share. This module needs no PyTorch."""

from collections import Counter

# Launches by kernel name since import, with "numba." before those of a CPU. Tests read it to prove that a kernel ran.
counts: Counter[str] = Counter()
# Seconds spent compiling or loading each CPU kernel, which a caller may want to leave out of its timings.
compiling: dict[str, float] = {}


def cdiv(size: int, tile: int) -> int:
    """The number of tiles that cover `size`: division, rounded up."""
    return -(-size // tile)
