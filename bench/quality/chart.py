"""The table and the plot of every run that `accuracy` has saved in a folder."""

import json
from itertools import count, groupby
from pathlib import Path
from typing import TYPE_CHECKING

from bench.harness.results import Row, markdown_table
from reader.errors import InputError
from reader.extras import missing
from reader.model.config import MODELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLOT = "f1-against-time.png"


def saved_runs(folder: Path) -> list[Row]:
    runs = []
    for path in sorted(folder.glob("*.json")):
        try:
            rows = json.loads(path.read_bytes())["rows"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a benchmark's result: move it, or pass another --out") from None
        runs += [row for row in rows if "F1" in row]
    return sorted(runs, key=lambda run: (run["scored_on"], MODELS.index(run["model"]), run["training_seconds"]))


def table(runs: list[Row]) -> str:
    shown = ("model", "budget", "flags", "EM", "F1", "examples", "training_seconds", "vectors", "seed", "hardware")
    return markdown_table([{key: run[key] for key in (*shown, "scored_on")} for run in runs])


def plot(runs: list[Row], folder: Path) -> None:
    if runs and not missing("plot"):
        drawn(runs).savefig(folder / PLOT)


def drawn(runs: list[Row]) -> "Figure":
    """A point for each run, and a panel for each set of questions. A line joins one preset's runs on one machine."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    panels = {title: list(group) for title, group in groupby(runs, lambda run: run["scored_on"])}
    figure = Figure(figsize=(8, 5 * len(panels)), dpi=90, layout="constrained")
    for axes, (title, group) in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels.items(), strict=True):
        machines = sorted({run["hardware"] for run in group})
        for model, hardware in dict.fromkeys((run["model"], run["hardware"]) for run in group):
            own = [run for run in group if (run["model"], run["hardware"]) == (model, hardware)]
            minutes, scores = [run["training_seconds"] / 60 for run in own], [run["F1"] for run in own]
            colour, marker = colormaps["tab20"](2 * MODELS.index(model) % 19), "osD^v"[machines.index(hardware) % 5]
            axes.plot(minutes, scores, color=colour, marker=marker)
            leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5}
            axes.annotate(model, (minutes[-1], scores[-1]), (0, 0), textcoords="offset points", arrowprops=leader)
        for index, hardware in enumerate(machines):
            axes.plot([], [], "osD^v"[index % 5], color="gray", label=hardware)
        axes.set(xscale="log", xlabel="minutes of training", ylabel="F1")
        axes.set_title(f"Scored on {title}", parse_math=False)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
        axes.margins(x=0.1)
        axes.grid(alpha=0.3, which="both")
        axes.legend(loc="lower right")
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # from here on, nothing moves but the labels
    for axes in figure.axes:
        _spread_labels(axes)
    return figure


def _spread_labels(axes: "Axes") -> None:
    """Move each label to the nearest position beside its point that covers no point and no other label."""
    from matplotlib.text import Annotation, Text
    from matplotlib.transforms import Bbox

    points = (axes.transData.transform(point) for line in axes.lines for point in line.get_xydata())  # type: ignore[union-attr]
    taken = [Bbox([point - 4, point + 4]) for point in points]
    for label in (text for text in axes.texts if isinstance(text, Annotation)):
        for rise, side in ((sign * height, side) for height in count(0, 4) for sign in (1, -1) for side in (1, -1)):
            label.set(position=(8 * side, rise), ha="left" if side > 0 else "right", va="center", fontsize=9)
            box = Text.get_window_extent(label).padded(1)  # the text's box, without its leader line
            if not box.count_overlaps(taken):
                break
        taken.append(box)
