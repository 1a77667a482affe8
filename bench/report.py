"""Check parity, run every benchmark, sweep the tiles, and write JSON, plots, a Markdown report and one archive.

Each part is a process of its own that saves as it goes, so a crash or a CUDA error loses nothing else.
"""

import json
import subprocess
import sys
import tarfile
import time
from importlib.util import find_spec
from pathlib import Path

import torch

from bench import harness, learning
from bench.results import Row, device_name, legend, markdown_table, save
from bench.targets import targets

# In order of importance, in case time runs out.
PARTS = (
    "parity", "bilstm", "step", "learning", "coattn", "charcnn", "spans", "sweep", "breakdown", "documents", "startup",
)  # fmt: skip
_SHOWN = (*PARTS, "lstm", "release", "job")  # these three take many minutes, so they are run by hand


def _run(part: str, folder: Path, seconds: float, flags: list[str]) -> Row:
    (folder / f"{part}.json").unlink(missing_ok=True)  # an old result must not pass for this run's
    command = ["fused_kernels"] if part == "parity" else [f"bench.{part}", "--out", str(folder), *flags]
    began = time.perf_counter()
    try:
        done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True, timeout=max(seconds, 0))
    except subprocess.TimeoutExpired:
        return {"part": part, "outcome": "out of time", "seconds": round(time.perf_counter() - began)}
    if part == "parity":
        save(
            folder / "parity.json",
            [{"result": line} for line in done.stdout.splitlines()],
            harness.device_and_dtype()[0],
        )
    cause = (done.stderr.strip().splitlines() or ["see its table"])[-1][:300]
    outcome = f"failed: {cause}" if done.returncode else "done"
    return {"part": part, "outcome": outcome, "seconds": round(time.perf_counter() - began)}


def _plot(rows: list[Row], value: str, label: str, path: Path) -> None:
    from matplotlib.figure import Figure

    groups: dict[str, list[Row]] = {}
    for row in rows:
        if value in row and row.get("pass") != harness.FORWARD:
            groups.setdefault(row.get("case") or row["task"], []).append(row)
    figure = Figure(figsize=(8, 0.6 + sum(0.7 + 0.28 * len(group) for group in groups.values())), layout="constrained")
    for axes, (title, group) in zip(figure.subplots(len(groups), squeeze=False)[:, 0], groups.items(), strict=True):
        names = [row["provider"] for row in group]
        colours = [
            "tab:orange" if name.startswith(("triton", "numba", "reader", "kernels")) else "tab:gray" for name in names
        ]
        axes.bar_label(axes.barh(names, [row[value] for row in group], color=colours), fmt="%.3g", padding=3)
        axes.set_title(title, loc="left", fontsize="medium")
        axes.invert_yaxis()
        axes.margins(x=0.12)
    figure.supxlabel(label, fontsize="medium")
    figure.savefig(path, dpi=80)


def write(folder: Path, outcomes: list[Row]) -> None:
    """Build the report from whatever results the folder holds."""
    device = harness.device_and_dtype()[0]
    stored = {part: json.loads(path.read_text()) for part in _SHOWN if (path := folder / f"{part}.json").exists()}
    results = {part: content["rows"] for part, content in stored.items()}
    text = [f"# {device_name(device)}", "## Targets", markdown_table(targets(results, device.type == "cuda"))]
    if problems := [outcome for outcome in outcomes if outcome["outcome"] != "done"]:
        text += ["## Parts that did not finish", markdown_table(problems)]
    text += ["## Columns", legend([row for rows in results.values() for row in rows])]
    for part, rows in results.items():
        about = stored[part]["environment"]
        packages = (f"{name} {about[name]}" for name in ("commit", "torch", "triton", "numba") if about.get(name))
        versions = ", ".join([*packages, about["date"]])
        text += [f"## {part}", f"`{about['command']}`: {versions}.", markdown_table(rows)]
        value, label = ("per_second", "examples a second") if part == "step" else ("ms", "forward+backward, ms")
        if find_spec("matplotlib") and any("provider" in row and value in row for row in rows):
            _plot(rows, value, label, folder / f"{part}.png")
            text.append(f"![{label}]({part}.png)")
    (folder / "README.md").write_text("\n\n".join(text) + "\n")
    with tarfile.open(folder / "report.tar.gz", "w:gz") as archive:
        for path in sorted(folder.iterdir()):
            if path.name == "README.md" or (path.stem in _SHOWN and path.suffix in (".json", ".png")):
                archive.add(path, f"{folder.resolve().name}/{path.name}")


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--only", nargs="*", choices=PARTS, default=PARTS, help="run these, and keep the others' results"
    )
    parser.add_argument("--minutes", type=float, default=7.5 if torch.cuda.is_available() else 20, help="time limit")
    learning.add_files(parser)
    args = parser.parse_args()
    folder = args.out
    files = [word for name in learning.FILES if (path := getattr(args, name)) for word in (f"--{name}", str(path))]
    folder.mkdir(parents=True, exist_ok=True)
    deadline, outcomes = time.perf_counter() + 60 * args.minutes, []
    for part in args.only:
        # No part gets more than half of the time, so one that hangs leaves some for the rest.
        seconds = min(deadline - time.perf_counter(), 30 * args.minutes)
        outcomes.append(_run(part, folder, seconds, files if part == "learning" else []))
        print("{part}: {outcome} ({seconds} s)".format(**outcomes[-1]), flush=True)
        write(folder, outcomes)
    if not args.only:
        write(folder, outcomes)
    if not find_spec("matplotlib"):
        print('There are no plots without matplotlib: pip install ".[plot]" in the clone.')
    print(f"The report is {folder / 'README.md'}, and everything is in {folder / 'report.tar.gz'}")
    return int(any(outcome["outcome"] != "done" for outcome in outcomes))


if __name__ == "__main__":
    raise SystemExit(main())
