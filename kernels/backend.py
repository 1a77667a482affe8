"""Which backend runs, and why."""

import warnings
from functools import cache

import torch

BACKENDS = ("auto", "triton", "eager")
KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

_announced: set[tuple[str, str]] = set()


class KernelUnavailable(RuntimeError):
    """`backend="triton"` was asked for where the kernel cannot run."""


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}; got {backend!r}")


def use_triton(op: str, backend: str, device: torch.device, dtype: torch.dtype, too_large: str | None) -> bool:
    """Decide one call. `too_large` says why the op's tiles would not fit a GPU, if they would not."""
    check_backend(backend)
    if backend == "eager" or (backend == "auto" and device.type != "cuda"):
        return False
    reason = obstacle(device, dtype, too_large)
    if reason is None:
        return True
    if backend == "triton":
        raise KernelUnavailable(f"{op} cannot use Triton: {reason}")
    if (op, reason) not in _announced:
        _announced.add((op, reason))
        warnings.warn(f"{op} uses eager PyTorch: {reason}", stacklevel=3)
    return False


# This is all that `torch.compiler.assume_constant_result` does, less its two-second import of the compiler.
use_triton._dynamo_marked_constant = True  # type: ignore[attr-defined]


def obstacle(device: torch.device, dtype: torch.dtype, too_large: str | None = None) -> str | None:
    """Why no kernel can serve such tensors, or None if one can."""
    if dtype not in KERNEL_DTYPES:
        return f"the kernels take float32, float16 and bfloat16, not {dtype}"
    if device.type == "meta":
        return None  # only shapes are computed
    if reason := _import_failure():
        return reason
    if interpreting() and device.type in ("cpu", "cuda"):
        return "Triton's interpreter computes bfloat16 wrongly" if dtype == torch.bfloat16 else None
    if device.type != "cuda":
        return f"the tensors are on {device.type}; use CUDA tensors, or set TRITON_INTERPRET=1 to interpret the kernels"
    if torch.version.hip:
        return "the kernels are written for NVIDIA GPUs"
    major, minor = torch.cuda.get_device_capability(device)
    if major < 8:
        return f"Triton needs compute capability 8.0 or later, and this GPU has {major}.{minor}"
    return too_large


@cache
def interpreting() -> bool:
    if _import_failure():
        return False
    import triton

    return bool(triton.knobs.runtime.interpret)


@cache
def _import_failure() -> str | None:
    try:
        import triton  # noqa: F401
    except ImportError as error:
        return f"Triton cannot be imported ({error})"
    return None
