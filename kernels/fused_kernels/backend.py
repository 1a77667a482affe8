"""Decides which backend runs each call, and says why. Nothing else in the project decides that."""

import sys
import warnings
from functools import cache
from importlib import import_module

import torch

from fused_kernels.internals import mark_constant, transforming

BACKENDS = ("auto", "triton", "numba", "eager")
MODULES = {"triton": "triton", "numba": "cpu"}  # each backend's module in an op's folder
KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
# The tests patch the interpreter's bf16, and add it here.
INTERPRETED_DTYPES: tuple[torch.dtype, ...] = (torch.float32, torch.float16)

_FOR_DEVICE = {"cuda": "triton", "cpu": "numba"}
# In fp32 the LSTM's weights do not fit on chip, so its kernel rereads them at each step, with no tensor cores.
_SLOWER_THAN_EAGER = {("LSTM", "triton", torch.float32)}
_announced: set[tuple[str, str]] = set()


class KernelUnavailable(RuntimeError):
    """Raised when a backend is asked for by name and its kernel cannot run. The message gives the reason."""


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}; got {backend!r}")


def preferred(backend: str, device: torch.device) -> str:
    """The backend that `backend` resolves to on this device, before checking that it can run."""
    return _FOR_DEVICE.get(device.type, "eager") if backend == "auto" else backend


def choose(op: str, backend: str, device: torch.device, dtype: torch.dtype, too_large: str | None = None) -> str:
    """The backend that runs one call, which is never "auto". `too_large` says why the op would not fit on a GPU."""
    check_backend(backend)
    wanted = preferred(backend, device)
    if wanted == "eager":
        return wanted
    # "auto" takes eager for a traced or exported graph, which should load where this package is absent, and for float64
    # on a CPU, which is used to check numbers.
    recording = torch.jit.is_tracing() or torch.compiler.is_exporting()
    if backend == "auto" and (transforming() or recording or (wanted == "numba" and dtype == torch.float64)):
        return "eager"
    if transforming():
        raise KernelUnavailable(
            f'{op} has no {wanted} kernel for forward mode or torch.func; use backend="auto" or backend="eager"'
        )
    reason = obstacle(wanted, device, dtype, too_large)
    if reason is None:
        return "eager" if backend == "auto" and (op, wanted, dtype) in _SLOWER_THAN_EAGER else wanted
    if backend != "auto":
        raise KernelUnavailable(f"{op} cannot use {wanted.title()}: {reason}")
    if (op, reason) not in _announced:
        _announced.add((op, reason))
        warnings.warn(f"{op} uses eager PyTorch: {reason}", stacklevel=3)
    return "eager"


mark_constant(choose)


def obstacle(backend: str, device: torch.device, dtype: torch.dtype, too_large: str | None = None) -> str | None:
    """Why no kernel of "triton" or "numba" can serve such tensors, or None if one can."""
    if dtype not in KERNEL_DTYPES:
        return f"the kernels take float32, float16 and bfloat16, not {dtype}"
    if device.type == "meta":
        return None  # only shapes are computed
    if reason := _import_failure(backend):
        return reason
    if backend == "numba":
        return None if device.type == "cpu" else f"the tensors are on {device.type}, and its kernels are for a CPU"
    if interpreting() and device.type in ("cpu", "cuda"):
        return None if dtype in INTERPRETED_DTYPES else "Triton's interpreter computes bfloat16 wrongly"
    if device.type != "cuda":
        return f"the tensors are on {device.type}; use CUDA tensors, or set TRITON_INTERPRET=1 to interpret the kernels"
    return _unsuited_gpu(device) or too_large


def _unsuited_gpu(device: torch.device) -> str | None:
    """Why this is not an NVIDIA GPU with tensor cores for bf16, or None if it is."""
    if torch.version.hip:  # an AMD card reports a capability too, but in AMD's numbering
        return "the kernels are written for NVIDIA GPUs"
    major, minor = torch.cuda.get_device_capability(device)
    if major < 8:
        return f"Triton needs compute capability 8.0 or later, and this GPU has {major}.{minor}"
    return None


def training_dtype(device: torch.device) -> torch.dtype:
    """The default dtype for training: bf16 where it is known to be fast, with or without our kernels, else fp32."""
    return torch.bfloat16 if device.type == "cuda" and not _unsuited_gpu(device) else torch.float32


@cache
def interpreting() -> bool:
    return not _import_failure("triton") and bool(import_module("triton").knobs.runtime.interpret)


@cache
def _import_failure(backend: str) -> str | None:
    try:
        package = import_module(backend)
    except ImportError as error:
        reason = f"{backend.title()} cannot be imported ({error})"
        if error.name == "triton" and sys.platform == "linux":
            reason += '; pip install "fused-reader[triton]" adds it'
        return reason
    return "NUMBA_DISABLE_JIT is set" if backend == "numba" and package.config.DISABLE_JIT else None
