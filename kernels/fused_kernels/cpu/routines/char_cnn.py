"""The char-CNN's maximum over a word's windows, from each character's table of scores."""

from fused_kernels.cpu.compiler import helper
from fused_kernels.cpu.vectors import LANES, Floats, Integers, Vector, beats, load, splat, where


@helper
def best_window(tables: Floats, word: Integers, bias: Vector, windows: int, K: int, row: int) -> tuple[Vector, Vector]:
    """For one vector of filters: the highest score, and the first window that has it."""
    best, winner = splat(0.0), splat(0.0)
    for window in range(windows):
        score = bias
        for k in range(K):
            score += load(tables + (word[window + k] + k * row), LANES)
        if window:
            better = beats(score, best)
            best, winner = where(better, score, best), where(better, window, winner)
        else:
            best = score
    return best, winner
