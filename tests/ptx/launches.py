"""Sends Triton's launches to the executor: each is compiled for a GPU that is not there, and runs on CPU tensors."""

import inspect
import os
from collections import Counter
from functools import lru_cache
from pathlib import Path

from bench.ops.resources import fits, imitate_driver
from fused_kernels import backend
from tests.ptx.executor import Kernel

# Triton's usual cache must not get these kernels, which have no machine code.
CACHE = Path(__file__).parents[2] / ".triton-ptx"
_SCRATCH_POINTERS = {"global scratch": 0, "profile scratch": 0}  # Triton adds them to every kernel's parameters

executed = Counter()  # launches, by the kernel's name
binaries, forms = set(), set()


def install(arch):
    """For the rest of the process. Triton must not have been imported with its interpreter on."""
    import triton
    from triton.backends.nvidia.compiler import CUDABackend

    os.environ["TRITON_CACHE_DIR"] = str(CACHE)
    imitate_driver(arch)
    CUDABackend.make_cubin = lambda *arguments: b"none"  # ptxas takes half of the time, and the compile tests run it
    compile_or_launch = triton.JITFunction.run

    def run(function, *args, grid, warmup, **kwargs):
        compiled = compile_or_launch(function, *args, grid=grid, warmup=True, **kwargs)
        if not warmup:
            assert fits(compiled, arch), f"{compiled.name} does not fit shared memory"
            (programs,) = grid
            loaded(compiled).launch(programs, arguments_of(function, compiled, args, kwargs))
            executed[compiled.name] += 1
        return compiled

    triton.JITFunction.run = run
    backend.interpreting, backend.INTERPRETED_DTYPES = lambda: True, backend.KERNEL_DTYPES  # so it takes CPU tensors


def load(compiled, text=None):
    """A kernel that Triton compiled, ready to run. `text` replaces its PTX."""
    return Kernel(text or compiled.asm["ptx"], 32 * compiled.metadata.num_warps, compiled.metadata.shared)


def arguments_of(function, compiled, args, kwargs):
    """Those that the PTX takes. Triton compiles the others in."""
    given = dict(zip(inspect.signature(function.fn).parameters, args, strict=False)) | kwargs
    passed = {name: given[name] for name, kind in compiled.src.signature.items() if kind != "constexpr"}
    return passed | _SCRATCH_POINTERS


@lru_cache(maxsize=64)
def loaded(compiled):
    kernel = load(compiled)
    binaries.add(compiled.hash)
    forms.update(kernel.forms)
    return kernel


def summary(arch):
    import triton

    return (
        f"Triton {triton.__version__}, sm_{arch}: executed {executed.total()} launches of {len(binaries)} binaries, "
        f"with {len(forms)} instruction forms, of {len(executed)} kernels: {', '.join(sorted(executed))}"
    )
