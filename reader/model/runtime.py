"""Where a model runs, in what precision, and on which backend."""

import ctypes
import platform
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch

from fused_kernels.backend import BACKENDS, obstacle, training_dtype
from fused_kernels.cpu import threads
from reader.errors import InputError

_DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}
PRECISIONS = ("auto", *_DTYPES)

Device = str | int | torch.device | None  # a number is a GPU's index, or -1 for the CPU


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    backend: str

    @staticmethod
    def choose(device: Device, precision: str, backend: str) -> "Runtime":
        for name, value, choices in (("precision", precision, PRECISIONS), ("backend", backend, BACKENDS)):
            if value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
        threads.count()  # called before any operator, so that a forked child cannot hang in one
        chosen = _device(device)
        dtype = training_dtype(chosen) if precision == "auto" else _DTYPES[precision]
        if backend not in ("auto", "eager") and (reason := obstacle(backend, chosen, dtype)):
            raise InputError(f"the {backend} backend cannot run: {reason}")
        return Runtime(chosen, dtype, backend)

    @property
    def has_graphs(self) -> bool:
        """Whether steps can be replayed from CUDA graphs. ROCm is left out, as capturing its LSTM is untested."""
        return self.device.type == "cuda" and not torch.version.hip

    def autocast(self) -> AbstractContextManager[object]:
        if self.dtype == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.dtype, cache_enabled=False)  # a cache would outlive a CUDA graph

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
        return f"{name}, {str(self.dtype).removeprefix('torch.')}, backend {self.backend}"


def _device(name: Device) -> torch.device:
    if re.fullmatch(r"-1|\d+", str(name)):
        name = "cpu" if str(name) == "-1" else f"cuda:{name}"
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be such as cpu, cuda or cuda:1; got {name!r}") from None
    if device.type == "cuda" and (device.index or 0) < torch.cuda.device_count():
        return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
    if device.type != "cpu":
        raise InputError(
            f"device {name} is not available: this machine has cpu and {torch.cuda.device_count()} CUDA GPUs"
        )
    return torch.device("cpu")


def keep_freed_memory() -> None:
    """Have glibc keep freed blocks, for the rest of the process.

    By default it hands each step's buffers back to the system, and the next step faults every page in again.
    """
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.mallopt(mmap_threshold, 32 << 20)  # the most that glibc accepts
        libc.mallopt(trim_threshold, 1 << 30)
