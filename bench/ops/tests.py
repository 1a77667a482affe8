"""The tests that use a GPU, spread over the cores. The counts are saved after each test.

None of them needs the network or the libraries that read documents. This module is also a plugin in pytest's workers.
"""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from bench.harness import processes
from bench.harness.results import HERE, Row, environment, record, store
from reader.formats.storage import check_writable

PATHS = (
    "tests/kernels",
    "tests/test_ops.py",
    "tests/test_derivatives.py",
    "tests/reader/model/test_network.py",
    "tests/reader/training/test_convergence.py",
    "tests/reader/training/test_gpu_step.py",
    "tests/reader/inference/test_checking.py",
)
_UNFINISHED = "unfinished"


def pytest_runtest_logfinish() -> None:
    """End a pytest worker after a bad memory access, which fails all its later CUDA calls. A new one replaces it."""
    if "PYTEST_XDIST_WORKER" in os.environ and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)


class _Tally:
    """A plugin for pytest's main process, which counts the outcomes and saves them after each test."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.states: dict[str, str] = {}  # by test
        self.errors: dict[str, str] = {}
        self.running: set[str] = set()

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.states = dict.fromkeys(ids, _UNFINISHED) | self.states

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = report.nodeid
        if report.failed:
            lines = report.longreprtext.strip().splitlines()
            cause = next((line[1:].strip() for line in lines if line.startswith("E ")), lines[-1])
            self.errors.setdefault(test, cause[:300])
        if report.when == "setup" and report.passed:
            self.running.add(test)
        elif report.when != "teardown" or report.failed:
            self.running.discard(test)
            self.states[test] = report.outcome
        store(self.path, self.rows(), environment=environment())

    def rows(self) -> list[Row]:
        counts: dict[str, Counter[str]] = {}
        for test, state in sorted(self.states.items()):
            counts.setdefault(test.partition("::")[0], Counter())[state] += 1
        kinds = "passed", "failed", "skipped", _UNFINISHED
        rows: list[Row] = [{"tests": file} | {kind: found[kind] for kind in kinds} for file, found in counts.items()]
        rows += [{"tests": test, "note": "was still running"} for test in sorted(self.running)]
        return rows + [{"tests": test, "error": cause} for test, cause in self.errors.items()]


def run_paths(paths: Sequence[str], workers: int, out: Path) -> int:
    import pytest

    check_writable(out / "tests.json")
    tally = _Tally(out / "tests.json")
    options = f"-n {workers} --dist worksteal -p bench.ops.tests -p no:cacheprovider -q --tb short --durations 20"
    status = pytest.main([*paths, *options.split(), "--continue-on-collection-errors"], [tally])
    rows = tally.rows()
    if status == pytest.ExitCode.INTERRUPTED:
        return status
    # A test with the backend in its name proves that a kernel was launched.
    if not any("triton" in test.partition("[")[2] and state == "passed" for test, state in tally.states.items()):
        rows.append({"error": "no test of a Triton kernel passed"})
    return record("tests", rows, out) or status


def run(out: Path) -> int:
    out = out.resolve()
    os.chdir(HERE)
    os.environ.update(processes.ONE_THREAD)
    return run_paths(PATHS, processes.workers(), out)
