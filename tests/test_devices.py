"""What is chosen on GPUs that the Triton kernels do not serve, and on one that they do. The devices are imitated."""

import runpy
import sys
import time
from dataclasses import dataclass

import pytest
import torch

from bench.harness import machine, timing
from bench.ops import public
from fused_kernels import backend
from reader import InputError
from reader.model.runtime import Runtime
from tests.kernels import parity

CUDA = torch.device("cuda", 0)


@dataclass(frozen=True)
class Gpu:
    capability: tuple[int, int]
    dtype: torch.dtype  # in which it should train
    reason: str | None  # a part of why it gets eager
    hip: str | None = None
    has_triton: bool = True


GPUS = {
    "H100": Gpu((9, 0), torch.bfloat16, None),
    "T4": Gpu((7, 5), torch.float32, "this GPU has 7.5"),
    "MI50 under ROCm": Gpu((9, 0), torch.float32, "NVIDIA", hip="7.1"),
    "RX 7900 under ROCm": Gpu((11, 0), torch.float32, "NVIDIA", hip="7.1"),
    "RTX 4090 on Windows": Gpu((8, 9), torch.bfloat16, "Triton cannot be imported", has_triton=False),
    "GTX 1660 on Windows": Gpu((7, 5), torch.float32, "Triton cannot be imported", has_triton=False),
}


@pytest.fixture(params=GPUS)
def gpu(request, monkeypatch):
    gpu = GPUS[request.param]
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_capability": gpu.capability}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.version, "hip", gpu.hip)
    monkeypatch.setattr(backend, "_announced", set())
    for module in (backend, machine):
        monkeypatch.setattr(module, "interpreting", lambda: False)
    if gpu.has_triton:
        monkeypatch.setattr(backend, "_import_failure", lambda name: None)
    else:
        monkeypatch.setitem(sys.modules, "triton", None)
        monkeypatch.setattr(backend, "_import_failure", backend._import_failure.__wrapped__)
    return gpu


def test_an_op_takes_triton_or_says_why_not(gpu, recwarn):
    assert backend.choose("coattention", "auto", CUDA, gpu.dtype) == ("eager" if gpu.reason else "triton")
    assert [gpu.reason in str(warning.message) for warning in recwarn] == ([True] if gpu.reason else [])


def test_training_takes_the_gpu_in_a_dtype_that_suits_it(gpu):
    runtime = Runtime.choose(None, "auto", "auto")
    assert (runtime.device, runtime.dtype, runtime.has_graphs) == (CUDA, gpu.dtype, not gpu.hip)
    if gpu.reason:
        with pytest.raises(InputError, match=gpu.reason):
            Runtime.choose(None, "auto", "triton")


def test_a_benchmark_times_only_what_can_run(gpu, monkeypatch):
    assert (machine.dtype(), machine.backend()) == (gpu.dtype, "eager" if gpu.reason else "triton")
    asked = set()
    monkeypatch.setattr(public, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(public, "case_of", lambda folder, shape, with_compile: asked.add(with_compile))
    monkeypatch.setattr(public, "measure", lambda *_: ())
    list(public.rows("coattn"))
    assert asked == {not gpu.reason}


def test_the_tests_skip_with_a_reason_what_cannot_run(gpu):
    found = runpy.run_path(parity.__file__)
    skipped = {name for name in ("needs_triton", "needs_bf16", "needs_graphs", "needs_gpu") if found[name].args[0]}
    expected = {"needs_triton": gpu.reason, "needs_bf16": gpu.dtype != torch.bfloat16, "needs_graphs": gpu.hip}
    assert skipped == {name for name, skips in expected.items() if skips}
    assert not gpu.reason or gpu.reason in found["needs_triton"].kwargs["reason"]
    assert found["needs_native_kernels"] is found["needs_triton"]


def test_the_gpu_timer_needs_no_triton_and_times_the_run_alone(monkeypatch):
    clock = [0.0]

    class Event:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            self.seconds = clock[0]

        def elapsed_time(self, end):
            return 1000 * (end.seconds - self.seconds)

    def spend(seconds):
        clock[0] += seconds

    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.setitem(sys.modules, "triton.testing", None)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(machine, "on_gpu", lambda: True)
    monkeypatch.setattr(timing, "_FLUSH_BYTES", 1)
    monkeypatch.setattr(torch.Tensor, "zero_", lambda self: spend(0.003))
    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    assert timing.timings({"run": lambda: spend(0.002)}) == {"run": pytest.approx(20 * [0.002])}
