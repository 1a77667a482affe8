"""Compile what would be launched, for GPUs that need not be present, in a process that does not interpret."""

import json
import os
import subprocess
import sys

import pytest

from tests.kernels.parity import needs_triton

pytestmark = needs_triton
KERNELS = {"sm_86": 18, "sm_90": 16}  # with 99 KB, an LSTM of 100 units streams its weights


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
    assert len({row["kernel"] for row in compiled}) == KERNELS[arch]
    assert max(row["shared_bytes"] for row in compiled) <= limit


def test_nothing_spills_on_an_h100(rows):
    assert [row for row in rows if row["arch"] == "sm_90" and row["spilled_bytes"]] == []


def test_an_lstm_step_has_few_barriers_on_an_h100(rows):
    for kernel, most in (("lstm_forward", 10), ("lstm_backward", 14)):
        barriers = [row["loop_barriers"] for row in rows if (row["arch"], row["kernel"]) == ("sm_90", kernel)]
        assert len(barriers) >= 3 and 0 < min(barriers) <= max(barriers) <= most


def test_other_lengths_compile_nothing_new(rows):
    assert [row for row in rows if row["case"] == "other lengths"] == []
