"""Report each op's backend on this machine, and check the kernels of every backend against eager PyTorch."""

import argparse
import os

import torch

from fused_kernels import selfcheck
from fused_kernels.backend import interpreting, obstacle, preferred
from fused_kernels.cases import Sizes, served_by


def main() -> int:
    argparse.ArgumentParser(prog="python -m fused_kernels", description=__doc__).parse_args()
    on_gpu = torch.cuda.is_available()
    if not on_gpu:
        os.environ["TRITON_INTERPRET"] = "1"
    print(f"torch {torch.__version__}, {torch.cuda.get_device_name() if on_gpu else 'no CUDA GPU'}")

    failed = False
    for backend in ("triton", "numba"):
        device = torch.device("cuda" if on_gpu and backend == "triton" else "cpu")
        dtype = torch.bfloat16 if device.type == "cuda" and not interpreting() else torch.float32
        if reason := obstacle(backend, device, dtype):
            print(f"{backend}: {reason}. No kernel was checked, and eager PyTorch serves in its place.")
            continue
        chosen = preferred("auto", device) == backend
        print(f'{backend}: what "auto" takes on {device.type}' if chosen else f"{backend}: only interpreted here")
        for op in served_by(backend):
            comparison = selfcheck.check(op, Sizes(), backend, device, dtype)
            failed |= not comparison.passed
            print(f"  {op:<14} {'matches' if comparison.passed else 'DIFFERS from'} eager ({comparison})")
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
