"""Chooses the scorer for a model. No other code asks, or can tell, which one it was given."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from reader.errors import InputError
from reader.extras import require_torch
from reader.formats import limits
from reader.inference.scorer import Scorer
from reader.model.config import ModelConfig
from reader.model.folder import Model
from reader.model.presets import PRESETS

if TYPE_CHECKING:
    from reader.model.runtime import Device

_CPU = ("cpu", "cpu:0", "-1")


def open_scorer(model: Model, device: "Device", backend: str, precision: str, threads: int | None = None) -> Scorer:
    if precision not in limits.PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(limits.PRECISIONS)}; got {precision!r}")
    if threads is not None:
        limits.check_count("threads", threads)
        threads = int(threads)
    if device in (None, "auto") and _prefers_the_cpu(model.config, backend, precision):
        device = "cpu"
    _expect_large_blocks()
    wants_native = str(device) in _CPU and backend in ("auto", "numba") and precision != "bf16"
    if wants_native and (scorer := _open_native(model, precision, threads)):
        return scorer
    require_torch("answering with anything but `fast`'s own kernels on a CPU")
    from reader.inference.network import open_network

    return open_network(model, device, backend, precision, threads)


def _is_fast(config: ModelConfig) -> bool:
    """Whether a model has the parts of `fast`. `config.model` is only a name, so it is not consulted."""
    return all(getattr(config, part) == PRESETS["fast"][part] for part in ("encoder", "mixer", "decoder"))


def _prefers_the_cpu(config: ModelConfig, backend: str, precision: str) -> bool:
    """Whether the default device should be the CPU.

    `fast` has answered long before a GPU has started. Asking for Triton or bf16 is asking for a GPU.
    """
    return precision == "int8" or (_is_fast(config) and backend != "triton" and precision != "bf16")


def _open_native(model: Model, precision: str, threads: int | None) -> Scorer | None:
    """The scorer that needs no PyTorch, or None if its kernels do not compute this model or cannot run here."""
    if not _is_fast(model.config) or os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return None
    try:
        from reader.inference.native.fast import open_fast

        return open_fast(model, precision, threads)
    except ImportError:  # llvmlite or Numba is missing. The network then runs in eager PyTorch, and says why
        if find_spec("torch") is None:
            raise
        return None


def _expect_large_blocks() -> None:
    """Have glibc keep freed memory, so that each call need not fault its buffers in again.

    glibc keeps twice as much as the largest block under 32 MiB that it has seen freed. The block that is freed here is
    never touched, so it costs nothing, and no setting of the host program changes.
    """
    np.empty(31 << 20, np.uint8)
