"""This machine: its device, whether our kernels run on it, and how much memory a run takes."""

import platform
import re
from collections.abc import Callable
from pathlib import Path

import torch

from fused_kernels.backend import interpreting, obstacle, preferred, training_dtype
from reader.model.runtime import Runtime


def device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def dtype() -> torch.dtype:
    return training_dtype(device())


def on_gpu() -> bool:
    return device().type == "cuda"


def has_graphs() -> bool:
    return Runtime(device(), dtype(), "auto").has_graphs


def name(of: torch.device | None = None) -> str:
    if (of := of or device()).type == "cuda":
        return torch.cuda.get_device_name(of)
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    found = re.sub(r"\((R|TM)\)| Processor| CPU| @.*", "", model[1]) if model else platform.machine()
    return f"CPU {found}, {torch.get_num_threads()} threads"


def why_no_kernels() -> str | None:
    if on_gpu() and interpreting():
        return "TRITON_INTERPRET is set"
    return obstacle(preferred("auto", device()), device(), dtype())


def backend() -> str:
    """The backend to time on this machine."""
    return "eager" if why_no_kernels() else preferred("auto", device())


def peak_bytes(run: Callable[[], object]) -> int:
    """The peak bytes of tensors during `run`, beyond those that existed before."""
    if on_gpu():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    assert profile.kineto_results is not None
    changes = sorted((e.start_ns(), e.nbytes()) for e in profile.kineto_results.events() if e.name() == "[memory]")
    return int(torch.tensor([0] + [change for _, change in changes]).cumsum(0).max())
