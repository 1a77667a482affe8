"""Plots, returned as the bytes of an image file. Each function raises ImportError without matplotlib."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reader.reports.analysis import quantiles
from reader.reports.outputs import MAKER


def draw_histograms(texts: Mapping[str, list[int]], image_format: str) -> bytes:
    """One histogram each for contexts, questions and answers."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    shown = {name: lengths for name, lengths in texts.items() if lengths}
    figure = Figure(figsize=(4 * len(shown), 3.2), dpi=130, layout="constrained")
    for axes, (name, lengths) in zip(figure.subplots(1, len(shown)), shown.items(), strict=True):
        # The axis stops at twice the 99th percentile, so that one outlier cannot squeeze the rest into a bar.
        median, most, longest = quantiles(lengths)
        last = min(longest, 2 * most)
        step = last // 60 + 1
        axes.hist(np.minimum(lengths, last), bins=np.arange(0.5, last + step, step).tolist(), color="#2b6cb0")
        axes.set_title(f"{name.capitalize()}s: median {median:,}, longest {longest:,}", fontsize=11)
        axes.set(xlabel="tokens" if last == longest else "tokens (the last bar holds all longer)", ylabel=f"{name}s")
        axes.spines[["top", "right"]].set_visible(False)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    picture = io.BytesIO()
    mark: dict[str, Any] = (
        {"pil_kwargs": {"comment": MAKER}} if image_format == "jpg" else {"metadata": {"Creator": MAKER}}
    )
    figure.savefig(picture, format=image_format, **mark)
    return picture.getvalue()


def draw_curves(lines: Sequence[Mapping[str, float]]) -> bytes:
    from matplotlib.figure import Figure

    panels = {"training loss": {"loss": "loss"}, "dev score": {"dev_f1": "F1", "dev_em": "exact match"}}
    panels = {title: series for title, series in panels.items() if any(series.keys() & line.keys() for line in lines)}
    figure = Figure(figsize=(5 * len(panels), 3.5), layout="constrained")
    for axes, (title, series) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for key, label in series.items():
            steps, values = zip(*((line["step"], line[key]) for line in lines if key in line), strict=True)
            axes.plot(steps, values, marker="." if len(steps) < 60 else None, label=label)
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
        if len(series) > 1:
            axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
