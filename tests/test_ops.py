"""What every op promises alike: opcheck, torch.compile, autocast, repeatability, and honest backends."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fused_kernels import backend, launch
from tests.kernels.calls import CASES
from tests.kernels.parity import (
    BACKENDS,
    DEVICE,
    HAS_BF16,
    KERNEL_BACKENDS,
    ON_GPU,
    assert_identical,
    differentiate,
    launches,
    needs_gpu,
    needs_numba,
    needs_triton,
)

HALF = torch.bfloat16 if ON_GPU and HAS_BF16 else torch.float16
every_kernel = pytest.mark.parametrize("name", KERNEL_BACKENDS)


@pytest.fixture(params=CASES)
def case(request):
    def make(backend, **options):
        torch.manual_seed(0)
        return request.param(backend, **options)

    return make


@every_kernel
def test_opcheck(case, name):
    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "fused_reader":
                calls.append((op, args))
            return op(*args, **kwargs or {})

    function, inputs, _ = case(name)
    with Recorder():
        differentiate(function, inputs, None)
    backward = [op.name().endswith("_backward") for op, _ in calls]
    assert 2 * sum(backward) == len(calls) > 0
    for op, args in calls:
        differentiable = not op.name().endswith("_backward")
        leaves = torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda x, on=differentiable: x.detach().requires_grad_(on and x.is_floating_point()), args
        )
        assert set(torch.library.opcheck(op, leaves).values()) == {"SUCCESS"}


@every_kernel
@pytest.mark.parametrize("autocast", [False, True])
def test_compiles_as_one_graph(case, name, autocast, pytestconfig):
    torch.compiler.reset()
    function, inputs, kernel = case(name)
    function = torch.autocast(DEVICE.type, HALF, enabled=autocast)(function)
    compiler = "inductor" if ON_GPU and pytestconfig.getoption("inductor") else "aot_eager"
    compiled = torch.compile(function, fullgraph=True, backend=compiler)
    with launches(kernel, backend=name):
        actual = differentiate(compiled, inputs, None)
    tolerance = {"rtol": 2 * torch.finfo(HALF).eps, "atol": 2 * torch.finfo(HALF).eps} if autocast else {}
    torch.testing.assert_close(actual, differentiate(function, inputs, None), **tolerance)


def test_eager_compiles_as_one_graph(case):
    torch.compiler.reset()
    function, inputs, _ = case("eager")
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(differentiate(compiled, inputs, None), differentiate(function, inputs, None))


@pytest.mark.parametrize("name", BACKENDS)
def test_autocast_gives_half_results_and_full_gradients(case, name):
    function, inputs, kernel = case(name)
    exact = differentiate(function, inputs, None)
    outputs, gradients = differentiate(torch.autocast(DEVICE.type, HALF)(function), inputs, None)
    assert {output.dtype for output in outputs} == {torch.float32 if kernel.startswith("span") else HALF}  # logits
    assert {gradient.dtype for gradient in gradients} == {torch.float32}
    for actual, expected in zip(outputs + gradients, exact[0] + exact[1], strict=True):
        assert (actual - expected).norm() < 8 * torch.finfo(HALF).eps * expected.norm()


@every_kernel
def test_repeats_bit_for_bit(case, name):
    function, inputs, kernel = case(name)
    with launches(kernel, backend=name):
        first = differentiate(function, inputs, None)
    for _ in range(50 if ON_GPU or name == "numba" else 1):
        assert_identical(differentiate(function, inputs, None), first)


@needs_numba
def test_auto_is_numba_on_the_cpu(case):
    function, inputs, kernel = case("auto")
    with launches(kernel, backend="numba"):
        differentiate(function, inputs, None)


def test_eager_launches_nothing(case):
    function, inputs, _ = case("eager")
    before = launch.counts.copy()
    differentiate(function, inputs, None)
    assert launch.counts == before


@needs_gpu
@needs_triton
def test_auto_is_triton_on_a_gpu_and_launches_where_the_tensors_are(case):
    function, inputs, kernel = case("auto", device=f"cuda:{torch.cuda.device_count() - 1}")
    with launches(kernel):
        differentiate(torch.autocast("cuda", HALF)(function), inputs, None)


def test_triton_never_falls_back(case, monkeypatch):
    monkeypatch.setattr(backend, "_import_failure", lambda name: None)
    monkeypatch.setattr(backend, "interpreting", lambda: False)
    function, inputs, _ = case("triton", device="cpu")
    with pytest.raises(RuntimeError, match="TRITON_INTERPRET=1"):
        function(*inputs)


def test_numba_never_falls_back(case, monkeypatch):
    monkeypatch.setattr(backend, "_import_failure", lambda name: "it is absent")
    function, inputs, _ = case("numba", device="cpu")
    with pytest.raises(RuntimeError, match="cannot use Numba: it is absent"):
        function(*inputs)


@pytest.mark.parametrize(
    ("capability", "too_large", "reason"), [((7, 5), None, "7.5"), ((9, 0), "too wide", "too wide")]
)
def test_auto_says_once_why_a_gpu_gets_eager(monkeypatch, recwarn, capability, too_large, reason):
    monkeypatch.setattr(backend, "_import_failure", lambda name: None)
    monkeypatch.setattr(backend, "interpreting", lambda: False)
    monkeypatch.setattr(torch.version, "hip", None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    for _ in range(2):
        assert backend.choose("some op", "auto", torch.device("cuda"), torch.float16, too_large) == "eager"
    assert [reason in str(warning.message) for warning in recwarn] == [True]


@needs_triton
def test_the_command_checks_every_kernel():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    done = subprocess.run([sys.executable, "-m", "fused_kernels"], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("matches eager") == (13 if find_spec("numba") else 6)


def test_everything_runs_without_triton_and_numba(tmp_path):
    script = f"""
import runpy, sys
sys.modules["triton"] = sys.modules["numba"] = None
for sys.argv in (["fused_kernels"], ["reader.train", "--sample", "--max-steps", "1", "--out", {str(tmp_path)!r}]):
    try:
        runpy.run_module(sys.argv[0], run_name="__main__")
    except SystemExit as exit:
        assert not exit.code
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Triton cannot be imported" in done.stdout and "Numba cannot be imported" in done.stdout
    assert (tmp_path / "model.safetensors").exists()


@needs_triton
def test_in_fp32_a_gpu_gets_cudnn_unless_the_kernel_is_named(monkeypatch, recwarn):
    monkeypatch.setattr(backend, "obstacle", lambda *_: None)
    calls = [("LSTM", "auto", torch.float32), ("LSTM", "triton", torch.float32), ("LSTM", "auto", torch.bfloat16)]
    calls += [("char_cnn", "auto", torch.float32)]
    chosen = [backend.choose(op, asked, torch.device("cuda"), dtype) for op, asked, dtype in calls]
    assert chosen == ["eager", "triton", "triton", "triton"] and not recwarn
