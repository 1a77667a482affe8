"""The parts that only a GPU runs, as far as they go without one."""

import json
import pickle
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors import safe_open

from bench.harness.results import HERE
from bench.ops import compile, public, resources, sanitizer, tests
from bench.quality import table
from fused_kernels import tuning
from reader import InputError
from reader.data.pieces import WEIGHTS, load_table
from tests.kernels.parity import needs_triton
from tests.reader import toy

STAND_IN = """#!/bin/sh
echo ========= COMPUTE-SANITIZER
case "$PYTORCH_NO_CUDA_MEMORY_CACHING $*" in
"1 "*kne=planted_overrun*) {planted};;
"1 --tool racecheck "*"kne=lstm_forward "*) {racecheck};;
"1 "*"kne=lstm_forward "*) echo {finished}; echo ========= ERROR SUMMARY: 0 errors;;
esac
"""
FOUND = "echo ========= Invalid __global__ write of size 4 bytes; exit 1"
ENDED = f"echo {sanitizer.FINISHED}; echo ========= RACECHECK SUMMARY:"


@needs_triton
@pytest.mark.parametrize(
    ("planted", "racecheck", "error"),
    [
        (FOUND, f"{ENDED} 0 hazards", None),
        (FOUND, f"echo ========= Warning: Race; echo ========= at lstm.py:7; {ENDED} 1 hazard", "Race at lstm.py:7"),
        (FOUND, f"{ENDED} 0 hazards; exit 1", "racecheck: "),
        (FOUND, "echo KeyError: 5; echo ========= RACECHECK SUMMARY: 0 hazards", "racecheck: KeyError: 5"),
        ("echo ========= ERROR SUMMARY: 0 errors", f"{ENDED} 0 hazards", "missed a planted overrun"),
        ("echo ========= Error: Device not supported; exit 1", f"{ENDED} 0 hazards", "Device not supported"),
    ],
)
def test_the_sanitizer_passes_only_if_it_could_see_and_saw_nothing(tmp_path, monkeypatch, planted, racecheck, error):
    program = tmp_path / "compute-sanitizer"
    program.write_text(STAND_IN.format(planted=planted, racecheck=racecheck, finished=sanitizer.FINISHED))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    rows = {row["check"]: row for row in sanitizer.checks(["lstm_forward"])}
    assert set(rows) >= {*sanitizer.TOOLS, sanitizer.PLANTED}
    assert [error in row["error"] for row in rows.values() if "error" in row] == [True] * bool(error)
    missed = rows["kernels that were not reached"]["result"].split(", ")
    assert "lstm_backward" in missed and "lstm_forward" not in missed


def test_a_workload_with_no_kernel_does_not_pass():
    assert list(sanitizer.checks([])) == [{"error": "the workload launched no kernel"}]


SUITE = """
import pytest, torch

def broken():
    raise RuntimeError("an illegal memory access")

def test_poisons_its_process():
    torch.cuda.is_initialized, torch.cuda.synchronize = lambda: True, broken
    broken()

def test_follows():
    assert torch.cuda.synchronize is not broken

@pytest.mark.parametrize("backend", ["triton"])
def test_kernel(backend):
    pytest.skip("no GPU")
"""


def test_tests_are_counted_outlive_a_broken_context_and_cannot_pass_by_skipping(tmp_path):
    pytest.importorskip("xdist")
    (tmp_path / "test_a.py").write_text(SUITE)
    (tmp_path / "test_b.py").write_text("import absent_package")
    script = "import sys, pathlib, bench.ops.tests as t\n"
    script += "sys.exit(t.run_paths(sys.argv[1:], 1, pathlib.Path(sys.argv[1])))"
    done = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=HERE, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    rows = json.loads((tmp_path / "tests.json").read_text())["rows"]
    assert [rows[0][kind] for kind in ("passed", "failed", "skipped", "unfinished")] == [1, 1, 1, 0]
    assert [row["error"] for row in rows if "error" in row] == [
        "ModuleNotFoundError: No module named 'absent_package'",
        "RuntimeError: an illegal memory access",
        "no test of a Triton kernel passed",
    ]


def test_no_test_that_needs_a_gpu_is_left_out():
    mark = re.compile("^@needs_(gpu|graphs)", re.MULTILINE)
    marked = [path for path in (HERE / "tests").rglob("test_*.py") if mark.search(path.read_text("utf-8"))]
    assert marked and all(path.relative_to(HERE).as_posix().startswith(tests.PATHS) for path in marked)
    assert all((HERE / path).exists() for path in tests.PATHS)


def test_only_what_the_chosen_parts_need_is_compiled():
    assert list(compile.jobs(["sweep"], [], "x")) == [f"sweep {name}" for name in tuning.CANDIDATES]
    assert {name.split()[1] for name in compile.jobs(["spans"], [], "x")} == {public.FOLDERS["spans"]}
    jobs = compile.jobs(["learning"], ["--train", "t", "--seconds", "30"], "x")
    assert list(jobs) == ["learning", *(f"launches {op}" for op in resources.OPS)]
    assert jobs["learning"][-6:] == ["--train", "t", "--seconds", "30", "--seconds", "1"]


def test_inductor_keeps_no_choice_that_it_made_while_compiling(tmp_path):
    from torch._inductor.runtime.autotune_cache import AutotuneCache

    cache = AutotuneCache.create({}, str(tmp_path / "kernel.py"), "hash")
    choice = SimpleNamespace(kwargs={}, num_warps=4, num_stages=1)
    with compile.choices_forgotten():
        cache.save(choice, 1)
        pickle.dumps(cache.save)  # as it is when a graph is cached
    assert not list(tmp_path.iterdir())
    cache.save(choice, 1)
    assert list(tmp_path.iterdir())


MEET = """
import os, sys, time
os.mkdir(sys.argv[1])
while not os.path.exists(sys.argv[2]):
    assert time.time() < os.path.getmtime(sys.argv[1]) + 20
    time.sleep(0.02)
"""


def test_jobs_run_side_by_side_and_one_that_fails_loses_no_other(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    jobs = {"bad": ["1 / 0"], "a": [MEET, first, second], "b": [MEET, second, first]}
    rows = compile.side_by_side({name: [sys.executable, "-c", *job] for name, job in jobs.items()}, 2)
    errors = {row["job"]: row.get("error") for row in rows}
    assert errors == {"bad": "bad failed: ZeroDivisionError: division by zero", "a": None, "b": None}


def test_the_small_table_is_the_table_and_replaces_no_model(tmp_path, monkeypatch):
    whole, small = toy.token_table(tmp_path / "whole"), tmp_path / "small"
    monkeypatch.setattr(table, "fetch", lambda *_: whole)
    table.save(small)
    assert len(safe_open(small / WEIGHTS, "np").keys()) == 1
    assert load_table(small).tokenizer == load_table(whole).tokenizer
    np.testing.assert_allclose(load_table(small).vectors, load_table(whole).vectors, atol=2e-3)
    with pytest.raises(InputError, match="already holds"):
        table.save(whole)
