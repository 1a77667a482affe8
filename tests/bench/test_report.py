"""The report's handling of parts, with small scripts in their place."""

import json
import os
import shutil
import signal
import sys
import tarfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch

from bench import report
from bench.__main__ import BENCHMARKS
from bench.harness import machine, parts, processes, results, summary

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import json, os, pathlib, subprocess, sys, time
name, out = sys.argv[1], pathlib.Path(sys.argv[3])
def save(*rows):
    path = out / f"{name}.json"
    path.write_text(json.dumps({"environment": json.loads(path.read_text())["environment"], "rows": rows}))
def linger(**options):
    with open(out / "pids", "a") as file:
        print(subprocess.Popen(["sh", "-c", "trap '' INT; exec sleep 60"], **options).pid, file=file)
"""
GOOD = "save({'flags': ' '.join(sys.argv[4:])})"
TIMES = [
    {"case": "SQuAD, batch 128", "pass": results.BOTH, "provider": name, "ms": ms}
    for name, ms in (("eager", 9.0), ("triton", 2.0))
]
DATA = "--train", "/t", "--dev", "/d", "--vectors", "v", "--seconds", "5"


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Runs the report on a pretended machine. Returns its status, and each part's line in the table of outcomes."""

    def run(*flags, gpu=None, folder=tmp_path / "out", **scripts):
        def module(name, *flags):
            return [sys.executable, "-S", "-c", PRELUDE + scripts.get(name, GOOD), name, *flags]

        monkeypatch.setattr(processes, "benchmark", module)
        monkeypatch.setattr(processes, "_GRACE", 0.4)
        monkeypatch.setattr(report, "_CLOSING_SECONDS", 0)
        monkeypatch.setattr(machine, "device", lambda: torch.device("cuda" if gpu else "cpu"))
        monkeypatch.setattr(machine, "why_no_kernels", lambda: None)
        monkeypatch.setattr(machine, "name", lambda device=None: gpu or "CPU of the tests")
        monkeypatch.setattr(processes, "sanitizer", lambda: "compute-sanitizer")
        status = report.main(["--out", str(folder), *map(str, flags)])
        table = (folder / "README.md").read_text().split("\n\n")[2].splitlines()[2:]
        return status, {line.split()[1]: " ".join(line.replace("|", " ").split()[1:]) for line in table}

    return run


def rows_of(path):
    return json.loads(path.read_text())["rows"]


def lives(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())  # a zombie has none


def assert_gone(pids):
    ends = time.monotonic() + 5
    while any(map(lives, pids)) and time.monotonic() < ends:
        time.sleep(0.02)
    assert pids and not any(map(lives, pids))


def test_a_failure_costs_only_its_part_and_is_named(visit, tmp_path):
    status, shown = visit(
        *("--only", "bilstm", "coattn", "charcnn", "spans"),
        bilstm="raise RuntimeError('CUDA error: an illegal access\\nSome advice')",
        coattn="save({'error': 'wrong result'}, {'error': 'another'}); print('Saved'); sys.exit(1)",
        charcnn="os.kill(os.getpid(), 9)",
    )
    assert status == 1
    assert shown["bilstm"].startswith("failed") and "bilstm.log RuntimeError: CUDA error: an illegal" in shown["bilstm"]
    assert shown["coattn"].endswith("wrong result (and 1 more)") and "by a signal" in shown["charcnn"]
    assert shown["spans"].startswith("done") and shown["sweep"] == "not run"
    assert "Traceback" in (tmp_path / "out" / "bilstm.log").read_text()


def test_a_hang_keeps_its_rows_leaves_no_process_and_starves_no_other_part(visit, tmp_path):
    hang = "save({'kept': 1}); linger(); linger(start_new_session=True); time.sleep(60)"
    flags = "--only", "bilstm", "spans", "--minutes", 0.07
    status, shown = visit(*flags, bilstm=hang, spans="linger();" + GOOD)
    assert status == 1 and shown["bilstm"].startswith("out of time") and shown["spans"].startswith("done")
    assert rows_of(tmp_path / "out" / "bilstm.json") == [{"kept": 1}]
    assert len(pids := (tmp_path / "out" / "pids").read_text().split()) == 3
    assert_gone(pids)


def test_a_signal_ends_the_running_part_and_leaves_a_report(visit, tmp_path):
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            visit("--only", "spans", spans=f"linger(); os.kill({os.getpid()}, {signal.SIGUSR1:d}); time.sleep(60)")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert visit("--only")[1]["spans"].startswith("interrupted")
    assert_gone((tmp_path / "out" / "pids").read_text().split())


@pytest.mark.parametrize("used", [1, 0.5])
def test_a_whole_visit_fits_nine_minutes_and_each_part_gets_its_share(visit, monkeypatch, used):
    """By a clock that only the parts move. Each takes all of its limit, or half of its share."""
    clock, limits = [0.0], {}

    def limited(command, log, seconds):
        limits[log.stem] = seconds
        clock[0] += seconds if used == 1 else used * parts.PARTS[log.stem].on_gpu
        return None if used == 1 else 0

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(processes, "limited", limited)
    _, shown = visit(*DATA, gpu="H100")
    assert clock[0] <= 540.001 and all(seconds >= parts.PARTS[name].on_gpu for name, seconds in limits.items())
    assert list(limits) == [name for name, part in parts.PARTS.items() if used < 1 or not part.spare]
    assert ("--only step" in shown["step"]) == (used == 1)


def test_without_a_gpu_its_parts_are_skipped_and_its_figures_not_measured(visit, tmp_path):
    status, shown = visit("--only", "compile", "tests", "sanitizer", "learning", "coattn", coattn=f"save(*{TIMES})")
    assert status == 0 and "--train" in shown["learning"]
    assert {shown[name] for name in ("compile", "tests", "sanitizer")} == {"skipped there is no CUDA GPU"}
    table = (tmp_path / "out" / "README.md").read_text().split("## Main figures on a GPU\n\n")[1].split("\n\n")[0]
    assert all("not measured" in line for line in table.splitlines()[2:])


def test_archives_of_several_machines_add_up_on_one_with_no_gpu(visit, tmp_path):
    runs = [
        (("coattn", "learning", "spans", *DATA), {"coattn": f"save(*{TIMES})", "spans": "save({'old': 1})"}),
        (("learning", "spans", "sweep"), {"spans": "1 / 0", "sweep": "(out / 'tuning.json').write_text('{}')"}),
    ]
    for number, (flags, scripts) in enumerate(runs):
        archive = tmp_path / f"{number}.tar.gz"
        visit("--archive", archive, "--only", *flags, gpu="H100", folder=tmp_path / str(number) / "h100", **scripts)
        shutil.unpack_archive(archive, tmp_path, filter="data")
    status, shown = visit("--only", folder=tmp_path / "h100")
    outcomes = {name: shown[name].split()[0] for name in ("compile", "coattn", "learning", "spans", "sweep")}
    assert outcomes == {"compile": "done", "coattn": "done", "learning": "done", "spans": "failed", "sweep": "done"}
    assert status == 0 and shown["tests"] == "not run"
    text = " ".join((tmp_path / "h100" / "README.md").read_text().split())
    assert text.startswith("# H100 ") and "coattention, times plain PyTorch | 4.5 |" in text
    assert "--train /t --dev /d --vectors v --seconds 5" in text and "## spans" not in text
    assert rows_of(tmp_path / "h100" / "compile.json") == [{"flags": "--parts compile spans sweep"}]
    with tarfile.open(tmp_path / "h100" / "report.tar.gz") as packed:
        assert set(packed.getnames()) >= {"h100/README.md", "h100/coattn.json", "h100/spans.log", "h100/tuning.json"}


def test_a_machine_that_vanishes_has_left_an_archive_with_short_logs(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "_LOG_BYTES", 5)
    keep = "(out / 'kept.tar.gz').write_bytes((out / 'report.tar.gz').read_bytes())"
    visit("--only", "bilstm", "spans", bilstm="print('first', 'x' * 999, 'last')", spans=keep)
    shutil.unpack_archive(tmp_path / "out" / "kept.tar.gz", tmp_path / "back", filter="data")
    shown = visit("--only", folder=tmp_path / "back" / "out")[1]
    assert shown["bilstm"].startswith("done") and shown["spans"] == "interrupted"
    assert (tmp_path / "back" / "out" / "bilstm.log").read_text() == "first\n[...]\nlast\n"


def test_every_part_is_a_benchmark():
    assert parts.PARTS.keys() <= BENCHMARKS.keys()
