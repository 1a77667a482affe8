"""Compile what would be launched, for GPUs that need not be present, in a process that does not interpret.

The LSTM's step is compiled for every architecture. With --all-gpus, so is every other kernel, and the step in fp16 too.
"""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from itertools import product

import pytest

from bench.ops.resources import SHARED_MEMORY, longest_loop
from tests.kernels.parity import needs_triton

pytestmark = needs_triton
BOTH_WAYS = "char_cnn", "lstm", "span_scores", "match", "highway", "pool", "pointer_logits", "pointer_losses"
KERNELS = {f"{op}_{way}" for op in BOTH_WAYS for way in ("forward", "backward")}
KERNELS |= {f"coattention_{part}{way}" for part in ("summarise", "attend") for way in ("", "_backward")}
KERNELS |= {"coattention_merge", "lstm_join", "lstm_part", "look_up_forward", "sum_by_word", "sum_over_programs"}
RECURRENCE = "lstm_forward", "lstm_backward"
ARCHS = [str(arch) for arch in SHARED_MEMORY]
USUAL_ARCHS = ["86", "90"]  # the least shared memory, and the H100


def survey(folder, *flags):
    command = [sys.executable, "-m", "bench", "resources", *flags, "--out", str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TRITON_INTERPRET": "0"})
    assert done.returncode == 0, done.stdout + done.stderr
    (found,) = (json.loads(path.read_text()) for path in folder.glob("triton-*.json"))
    assert found["environment"]["triton"] == version("triton")
    return found["rows"]


@pytest.fixture(scope="module")
def archs(pytestconfig):
    return ARCHS if pytestconfig.getoption("all_gpus") else USUAL_ARCHS


@pytest.fixture(scope="module")
def rows(tmp_path_factory, archs):
    return survey(tmp_path_factory.mktemp("resources"), "--arch", *archs, "--dtype", "bf16")


def of(rows, kernels, **wanted):
    """The rows that are as wanted, among which each of these kernels must be."""
    chosen = [row for row in rows if row["kernel"] in kernels and wanted.items() <= row.items()]
    assert {row["kernel"] for row in chosen} == set(kernels)
    return chosen


def test_every_kernel_is_known(rows):
    assert {row["kernel"] for row in rows} == KERNELS


def test_every_kernel_fits_shared_memory(rows, archs):
    kilobytes = {"80": 163, "86": 99, "89": 99, "90": 227, "100": 227, "120": 99}
    for arch in archs:
        found = of(rows, KERNELS, arch=f"sm_{arch}")
        assert 0 < max(row["shared_bytes"] for row in found) <= 1024 * kilobytes[arch]
        assert all(row["fits"] for row in found)


def test_nothing_spills_on_an_h100(rows):
    assert [row for row in of(rows, KERNELS, arch="sm_90") if row["spilled_bytes"] or not row["registers"]] == []


def test_coattention_does_not_spill_in_fp32(tmp_path, request):
    if version("triton").startswith(("3.7.", "3.8.")):
        reason = "the backward kernels spill a few registers here, and each limit that was tried spills under 3.6"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    found = survey(tmp_path, "--op", "coattention", "--arch", "90", "--dtype", "fp32")
    assert of(found, ["coattention_summarise"], case="fast") and [row for row in found if row["spilled_bytes"]] == []


def test_an_lstm_step_has_two_barriers_and_its_weights_in_registers(tmp_path, pytestconfig):
    dtypes = ["bf16", "fp16"] if pytestconfig.getoption("all_gpus") else ["bf16"]
    found = survey(tmp_path, "--op", "lstm", "--arch", *ARCHS, "--dtype", *dtypes)
    steps = [
        row
        for arch, dtype, case in product(ARCHS, dtypes, ("fast", "H 100", "H 127, state"))
        for row in of(found, RECURRENCE, arch=f"sm_{arch}", dtype=dtype, case=case)
    ]
    assert [row for row in steps if (row["loop_barriers"], row["spilled_bytes"]) != (2, 0)] == []
    assert max(row["shared_bytes"] for row in steps) <= 8192


def test_an_lstm_step_at_64_units_has_few_instructions(rows):
    for kernel, most in zip(RECURRENCE, (140, 170), strict=True):
        assert 16 < max(row["loop_instructions"] for row in of(rows, [kernel], arch="sm_90", case="fast")) <= most


def test_other_lengths_launch_every_kernel_and_compile_nothing_new(rows):
    again = {row["kernel"] for row in rows if "other lengths" in row["also_for"]}
    assert again == KERNELS - {"coattention_merge"}
    assert [row for row in rows if row["case"] == "other lengths"] == []


def test_the_longest_loop_is_found():
    lines = (
        "/*0000*/ A;",
        ".L_x_0:",
        "/*0010*/ B;",
        "/*0020*/ BAR.SYNC;",
        "/*0030*/ @P0 BRA `(.L_x_0);",
        "/*0040*/ EXIT;",
    )
    code = "\n".join([*lines, ".L_x_1:", "/*0050*/ BRA `(.L_x_1);"])
    assert longest_loop(code) == ["B", "BAR.SYNC", "@P0 BRA `(.L_x_0)"]
