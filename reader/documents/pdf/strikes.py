"""The glyphs that a rule or an annotation strikes out."""

import numpy as np

from reader.documents.pdf.drawing import Box, Drawing
from reader.documents.pdf.glyphs import Glyphs

_PALE = 230  # of 255: a lighter rule is hardly seen
_LOWEST, _HIGHEST = 0.16, 0.44  # ems above the baseline, between which a rule runs through the letters
_STRUCK = 0.6  # the share of a rule that must run through words, or it belongs to a chart or a table
_TOUCHING = 1.5  # points


def struck(glyphs: Glyphs, drawing: Drawing) -> np.ndarray:
    """For each glyph."""
    is_struck = np.zeros(len(glyphs), bool)
    rules = [rule for rule in drawing.ruling.across if not rule.shade > _PALE]
    if not rules and not drawing.strikes:
        return is_struck
    baseline, size, is_upright = glyphs["baseline"], glyphs["size"], glyphs["turn"] == 0
    middle, widths = (glyphs["left"] + glyphs["right"]) / 2, glyphs["right"] - glyphs["left"]
    low, high = baseline - _LOWEST * size, baseline - _HIGHEST * size
    for box in drawing.strikes:
        is_struck |= (box.top < low) & (high < box.bottom) & (box.left < middle) & (middle < box.right)

    heights = np.array([(rule.top + rule.bottom) / 2 for rule in rules])
    levels = np.searchsorted(np.sort(high), heights) - np.searchsorted(np.sort(low), heights)
    for at in np.flatnonzero(levels).tolist():  # Only these rules are level with any letters.
        rule = rules[at]
        through = (high < heights[at]) & (heights[at] < low) & (rule.left < middle) & (middle < rule.right) & is_upright
        if widths[through].sum() >= _STRUCK * (rule.right - rule.left) and not _is_joined(rule, drawing.ruling.down):
            is_struck |= through
    return is_struck


def _is_joined(rule: Box, down: list[Box]) -> bool:
    """Whether a rule ends at another, as a diagram's does."""
    met = (other for other in down if other.top - 1 < rule.top < other.bottom + 1)
    return any(min(abs(other.left - rule.left), abs(other.left - rule.right)) < _TOUCHING for other in met)
