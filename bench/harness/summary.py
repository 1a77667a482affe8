"""One Markdown report, with plots, and one archive, from whatever results a folder holds.

The results may come from several runs and machines, so what the report says of hardware is read from them.
"""

import io
import json
import tarfile
from pathlib import Path

from bench.harness.headlines import headlines
from bench.harness.parts import PARTS, SKIPPED, files
from bench.harness.results import FORWARD, Row, legend, markdown_table
from reader.extras import missing
from reader.formats.storage import atomic_write, write_file

# The results that a report shows. Those that are not parts take minutes each, so they are run separately.
_SHOWN = (*PARTS, "lstm", "lstm-onnx", "lstm-models", "lstm-published", "minilm", "roberta", "embedding")
_SHOWN += "waiting", "indexing", "searching", "reading", "extracting", "scaling", "tables", "rival", "pipeline"
_OURS = "triton", "numba", "kernels", "reader", "fused-reader"
_LOG_BYTES = 1 << 19  # bytes from each end of a log that the archive keeps


def write(folder: Path, archive: Path) -> str:
    """Write the report and the archive. Returns the report's head: each part's outcome, and the main figures."""
    stored = {part: json.loads(path.read_text()) for part in _SHOWN if (path := folder / f"{part}.json").exists()}
    devices = {part: content["environment"]["device"] for part, content in stored.items()}
    results = {part: content["rows"] for part, content in stored.items() if content["rows"]}
    on_cpu = {part: rows for part, rows in results.items() if devices[part].startswith("CPU")}
    on_gpu = {part: rows for part, rows in results.items() if part not in on_cpu}

    head = ["# " + (" and ".join(sorted(set(devices.values()))) or "No results")]
    blank = dict.fromkeys(("outcome", "seconds", "log", "cause"))
    outcomes = [{"part": part} | blank | _outcome(part, stored.get(part), folder) for part in PARTS]
    head += ["## Parts", markdown_table(outcomes)]
    if on_cpu:
        head += ["## Main figures on a CPU", markdown_table(headlines(on_cpu, False))]
    head += ["## Main figures on a GPU", markdown_table(headlines(on_gpu, True))]
    text = [*head, "## Columns", legend([row for rows in results.values() for row in rows])]
    for part, rows in results.items():
        about = stored[part]["environment"]
        packages = (f"{name} {about[name]}" for name in ("commit", "torch", "triton", "numba") if about.get(name))
        versions = ", ".join([about["device"], *packages, about["date"]])
        text += [f"## {part}", f"`{about['command']}`: {versions}.", markdown_table(rows)]
        text += figure_of(part, rows, folder)
    write_file(folder / "README.md", ("\n\n".join(text) + "\n").encode())
    _pack(folder, archive)
    return "\n\n".join(head)


def _outcome(part: str, content: Row | None, folder: Path) -> Row:
    if content is None:
        note = folder / f"{part}.{SKIPPED}"
        return {"outcome": SKIPPED, "cause": note.read_text()} if note.exists() else {"outcome": "not run"}
    if "outcome" not in content:  # it was run by itself, or the report was killed
        return {"outcome": "rows saved, but no outcome"}
    log = folder / f"{part}.log"
    return content["outcome"] | ({"log": log.name} if log.exists() else {})


def figure_of(part: str, rows: list[Row], folder: Path) -> list[str]:
    value, label = ("per_second", "questions a second") if part in ("step", "rival") else ("ms", "forward+backward, ms")
    drawn = [row for row in rows if "provider" in row and value in row and row.get("pass") != FORWARD]
    if not drawn or missing("plot"):
        return []
    path = folder / f"{part}.png"
    if not path.exists() or path.stat().st_mtime < path.with_suffix(".json").stat().st_mtime:
        _plot(drawn, value, label, path)
    return [f"![{label}]({path.name})"]


def _plot(rows: list[Row], value: str, label: str, path: Path) -> None:
    from matplotlib.figure import Figure

    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.get("case") or row.get("task", "Answering SQuAD on a CPU"), []).append(row)
    figure = Figure(figsize=(8, 0.6 + sum(0.7 + 0.28 * len(group) for group in groups.values())), layout="constrained")
    for axes, (title, group) in zip(figure.subplots(len(groups), squeeze=False)[:, 0], groups.items(), strict=True):
        names = [row["provider"] for row in group]
        colours = ["tab:orange" if name.startswith(_OURS) else "tab:gray" for name in names]
        bars = axes.barh(names, [row[value] for row in group], color=colours)
        axes.bar_label(bars, fmt=lambda x: f"{x:,.0f}" if x >= 100 else f"{x:.3g}", padding=3)
        axes.set_title(title, loc="left", fontsize="medium")
        axes.invert_yaxis()
        axes.margins(x=0.12)
    figure.supxlabel(label, fontsize="medium")
    figure.savefig(path, dpi=80)


def _pack(folder: Path, archive: Path) -> None:
    paths = [folder / name for part in _SHOWN for name in files(part)]
    with atomic_write(archive) as file, tarfile.open(fileobj=file, mode="w:gz") as packed:
        for path in filter(Path.exists, [folder / "README.md", *paths]):
            entry, content = packed.gettarinfo(path, f"{folder.resolve().name}/{path.name}"), path.read_bytes()
            if path.suffix == ".log" and len(content) > 2 * _LOG_BYTES:
                content = content[:_LOG_BYTES] + b"\n[...]\n" + content[-_LOG_BYTES:]
            entry.size = len(content)
            packed.addfile(entry, io.BytesIO(content))
