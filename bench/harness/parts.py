"""The parts of a report: what each needs, how long it may take, and how its outcome is stored.

A part is a benchmark that saves rows to PART.json. Its outcome goes into the same file, and no file belongs
to two parts, so the folders of separate runs add up when one is copied over another.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from bench.harness import machine, processes
from bench.harness.results import HERE, Row, environment, store

DONE, SKIPPED, INTERRUPTED = "done", "skipped", "interrupted"
DATA = "train", "dev", "vectors"


class Part(NamedTuple):
    """A part's share of a whole run's time, in seconds, on a GPU and on a CPU."""

    on_gpu: int
    on_cpu: int  # 0 if it needs a GPU
    spare: bool = False  # a whole run on a GPU runs it only if time is left
    also_writes: tuple[str, ...] = ()


# The sweep comes after the ops and training, as later processes use its winners, which no test has seen.
PARTS = {
    "compile": Part(90, 0),
    "tests": Part(135, 0),
    "sanitizer": Part(45, 0),
    "bilstm": Part(20, 200),
    "coattn": Part(25, 160),
    "charcnn": Part(25, 160),
    "spans": Part(25, 160),
    "learning": Part(100, 360),
    "sweep": Part(65, 240, also_writes=("tuning.json",)),
    "step": Part(100, 520, spare=True),
    "breakdown": Part(20, 60, spare=True),
    "parity": Part(20, 120, spare=True),
    "documents": Part(20, 80, spare=True),
    "startup": Part(80, 340, spare=True),
}


def files(name: str) -> list[str]:
    """The names of all the files that a part may leave in the folder."""
    own = [f"{name}.{kind}" for kind in ("json", "png", "log", SKIPPED)]
    return [*own, *PARTS[name].also_writes] if name in PARTS else own


def obstacle(name: str, data: Sequence[str]) -> str | None:
    """Why the part cannot run on this machine, or None if it can."""
    if not PARTS[name].on_cpu and (reason := machine.why_no_kernels() if machine.on_gpu() else "there is no CUDA GPU"):
        return reason
    if name == "tests" and not ((HERE / "tests").is_dir() and all(map(find_spec, ("pytest", "xdist", "hypothesis")))):
        return "it needs a checkout, pytest, pytest-xdist and hypothesis"
    if name == "sanitizer" and not processes.sanitizer():
        return "compute-sanitizer is not installed"
    if name == "learning" and not data:
        return "it needs --train, --dev and --vectors"
    return None


def visit(
    chosen: Sequence[str] | None, folder: Path, data: Sequence[str], deadline: float, before_each: Callable[[], object]
) -> Iterator[Row]:
    """Run the chosen parts, or all, one at a time. `data` is the flags of `learning`."""
    on_gpu, names = machine.on_gpu(), list(PARTS if chosen is None else chosen)
    if on_gpu and set(names) - {"compile"}:  # a fresh machine has nothing compiled
        names = ["compile", *names]
    obstacles = {name: obstacle(name, data) for name in names}
    runnable = [name for name, reason in obstacles.items() if not reason]
    shares = {name: PARTS[name].on_gpu if on_gpu else PARTS[name].on_cpu for name in runnable}
    promised = {name: x for name, x in shares.items() if not (on_gpu and chosen is None and PARTS[name].spare)}
    scale = (deadline - time.monotonic()) / max(1, sum(promised.values()))
    flags = {"learning": data, "compile": data if names == ["compile"] else [*data, "--parts", *promised]}

    for name, reason in obstacles.items():
        spare = promised.pop(name, None) is None
        seconds = deadline - time.monotonic() - scale * sum(promised.values())  # all but the later parts' shares
        if not reason and spare and seconds < shares[name]:
            reason = f"too little time was left: run it with --only {name}"
        if reason:
            (folder / f"{name}.{SKIPPED}").write_text(reason)  # a separate file replaces no result
            yield {"part": name, "outcome": SKIPPED, "cause": reason}
            continue
        for file in files(name):  # an old result must not pass for this run's
            (folder / file).unlink(missing_ok=True)
        store(folder / f"{name}.json", [], environment=environment(), outcome={"outcome": INTERRUPTED})
        ends = time.monotonic() + seconds
        before_each()
        yield {"part": name} | _run(name, flags.get(name, ()), folder, ends - time.monotonic())


def _run(name: str, flags: Sequence[str], folder: Path, seconds: float) -> Row:
    path, log = folder / f"{name}.json", folder / f"{name}.log"
    began = time.monotonic()
    outcome: Row = {"outcome": INTERRUPTED}
    try:
        status = processes.limited(processes.benchmark(name, "--out", str(folder), *flags), log, seconds)
        if status is None:
            outcome["outcome"] = "out of time"
        elif status == 0:
            outcome["outcome"] = DONE
        else:
            outcome["outcome"] = "failed"
            outcome["cause"] = processes.last_words(status, log.read_text(errors="replace"))
    finally:
        saved = json.loads(path.read_text())
        if errors := [row["error"] for row in saved["rows"] if "error" in row]:
            outcome["cause"] = f"{errors[0]} (and {len(errors) - 1} more)" if len(errors) > 1 else errors[0]
        outcome["seconds"] = round(time.monotonic() - began)
        store(path, **saved | {"outcome": outcome})
    return outcome
