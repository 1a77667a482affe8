"""Compile what would be launched, for GPUs that need not be present, in a process that does not interpret."""

import json
import os
import subprocess
import sys

import pytest

from tests.kernels.parity import needs_triton

pytestmark = needs_triton


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    out = tmp_path_factory.mktemp("resources") / "table.json"
    command = [sys.executable, "-m", "bench.resources", "--arch", "86", "90", "--dtype", "bf16", "--out", str(out)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TRITON_INTERPRET": "0"})
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(out.read_text())["rows"]


@pytest.mark.parametrize(("arch", "limit"), [("sm_86", 99 * 1024), ("sm_90", 227 * 1024)])
def test_every_kernel_fits_shared_memory(rows, arch, limit):
    compiled = [row for row in rows if row["arch"] == arch]
    assert len({row["kernel"] for row in compiled}) == 11
    assert max(row["shared_bytes"] for row in compiled) <= limit


def test_nothing_spills_on_an_h100(rows):
    assert [row for row in rows if row["arch"] == "sm_90" and row["spilled_bytes"]] == []


def test_lstm_weights_are_on_chip_on_an_h100(rows):
    resident = [row["shared_bytes"] for row in rows if row["arch"] == "sm_90" and row["kernel"].startswith("lstm")]
    assert min(resident) >= 4 * 100 * 100 * 2


def test_other_lengths_compile_nothing_new(rows):
    assert [row for row in rows if row["case"] == "other lengths"] == []
