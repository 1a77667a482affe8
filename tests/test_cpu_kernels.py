"""The CPU kernels as a guest in someone's process: other processors, the cache, threads, fork and pickling."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from fused_kernels import BiLSTM
from fused_kernels.cpu import threads
from tests.kernels.calls import CASES
from tests.kernels.parity import assert_identical, differentiate, launches, needs_numba

pytestmark = needs_numba
ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=ROOT, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=400)


def test_the_vector_widths_that_this_machine_lacks():
    from fused_kernels.cpu.vectors import LANES

    def run(lanes):
        script = f"""
import pytest, fused_kernels.cpu.vectors
assert fused_kernels.cpu.vectors.LANES == {lanes}
raise SystemExit(pytest.main(["-qx", "-p", "no:cacheprovider", "tests/kernels", "-k", "numba and not float16"]))
"""
        return python("-c", script, FUSED_KERNELS_LANES=str(lanes), OMP_WAIT_POLICY="passive")

    with ThreadPoolExecutor(2) as pool:
        for done in pool.map(run, {4, 8, 16} - {LANES}):
            assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.skipif(sys.platform != "linux", reason="the signal differs elsewhere")
@pytest.mark.parametrize("fault", ["result[3] = 1.0", "result[0] = (result + -1)[0]", "scratch[16] = 1.0"])
def test_the_fences_catch_a_planted_fault(tmp_path, fault):
    script = f"""
import torch
from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.vectors import Floats
from tests.kernels.guards import guarded_call

@Kernel
def faulty(task: int, scratch: Floats, result: Floats, on: int):
    result[2] = scratch[15] = 1.0
    if on:
        {fault}

launch.call = guarded_call
for on in (0, 1):
    launch.run(faulty, 1, 16, torch.zeros(3), on)
    print("survived", on, flush=True)
"""
    done = python("-c", script, NUMBA_CACHE_DIR=str(tmp_path))
    assert (done.stdout, done.returncode) == ("survived 0\n", -signal.SIGSEGV), done.stderr


def test_a_read_only_install_compiles_once_and_says_so(tmp_path):
    shutil.copytree(ROOT / "kernels", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "fused_kernels/cpu/__pycache__").touch()  # even root cannot make a folder where a file is
    script = """
import sys, torch, fused_kernels
assert "numba" not in sys.modules
x = torch.ones(1, 2, 3)
print(fused_kernels.span_scores(x, x, x[0, 0], x[:, :, 0] > 0, max_length=1, backend="numba").tolist())
"""
    homes = [tmp_path / "home", tmp_path / "home", tmp_path / "fused_kernels/cpu/__pycache__"]
    runs = [python("-c", script, cwd=tmp_path, HOME=str(x), XDG_CACHE_HOME=str(x), NUMBA_CACHE_DIR="") for x in homes]
    assert [done.stdout for done in runs] == ["[[[6.0], [6.0]]]\n"] * 3, runs
    assert [done.stderr.count("compiling") for done in runs] == [1, 0, 1]
    assert ["NUMBA_CACHE_DIR" in done.stderr for done in runs] == [False, False, True]


@pytest.mark.parametrize("case", CASES)
def test_results_depend_on_neither_the_callers_threads_nor_torchs(case):
    function, inputs, kernel = case("numba")
    with launches(kernel, backend="numba"):
        expected = differentiate(function, inputs, None)
    with ThreadPoolExecutor(4) as pool:
        assert_identical(list(pool.map(lambda _: differentiate(function, inputs, None), range(40))), [expected] * 40)
    before = torch.get_num_threads()
    try:
        for count in (1, 5):
            torch.set_num_threads(count)
            assert_identical(differentiate(function, inputs, None), expected)
    finally:
        torch.set_num_threads(before)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_the_same_result():
    script = """
import os, signal, torch
from fused_kernels import BiLSTM
if not os.fork():
    os._exit(torch.get_num_threads())
assert os.waitstatus_to_exitcode(os.wait()[1]) == 2, "importing alone changes nothing"
lstm, x, lengths = BiLSTM(3, 4, "numba"), torch.randn(4, 5, 3), torch.tensor([5, 1, 2, 3])
expected = lstm(x, lengths)[0]
table, rows = torch.ones(9, 64), torch.zeros(9000, 6).long()
torch.nn.functional.embedding_bag(rows, table)
if not os.fork():
    signal.alarm(60)
    torch.nn.functional.embedding_bag(rows, table)  # PyTorch's own operators use the same threads
    os._exit(0 if torch.equal(lstm(x, lengths)[0], expected) else 1)
assert os.wait()[1] == 0 and torch.equal(lstm(x, lengths)[0], expected) and torch.get_num_threads() == 2
"""
    done = python("-c", script, OMP_NUM_THREADS="2")
    assert done.returncode == 0, done.stderr


def test_a_module_that_has_run_can_be_pickled():
    lstm, inputs = BiLSTM(3, 4, "numba"), (torch.randn(2, 5, 3), torch.tensor([5, 2]))
    expected = lstm(*inputs)
    with launches("lstm_forward", backend="numba"):
        assert_identical(pickle.loads(pickle.dumps(lstm))(*inputs), expected)


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_items_are_shared_between_threads_that_can_each_launch_kernels(two_threads):
    lstm, inputs = BiLSTM(3, 4, "numba").requires_grad_(False), (torch.randn(4, 5, 3), torch.tensor([5, 2, 1, 4]))
    expected, found, both = lstm(*inputs), {}, threading.Barrier(2, timeout=60)

    def work(item):
        both.wait()
        found[item] = lstm(*inputs)

    threads.share_out(work, range(6))
    assert_identical([found[item] for item in range(6)], [expected] * 6)
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_in_a_shared_item_stops_the_rest_and_reaches_the_caller(two_threads, error):
    begun = []

    def work(item):
        begun.append(item)
        raise error(item)

    with pytest.raises(error):
        threads.share_out(work, range(50))
    assert len(begun) <= 2
