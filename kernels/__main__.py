"""Report each op's backend on this machine and why, and check the kernels against eager PyTorch."""

import argparse
import os

import torch

from kernels import selfcheck
from kernels.backend import interpreting, obstacle


def main() -> int:
    argparse.ArgumentParser(prog="python -m kernels", description=__doc__).parse_args()
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda" if on_gpu else "cpu")
    if not on_gpu:
        os.environ["TRITON_INTERPRET"] = "1"
    dtype = torch.bfloat16 if on_gpu and not interpreting() else torch.float32
    reason = obstacle(device, dtype)
    print(f"torch {torch.__version__}, {torch.cuda.get_device_name() if on_gpu else 'no CUDA GPU'}")

    failed = False
    for op, case in selfcheck.cases().items():
        if reason:
            print(f"{op:<12} eager: {reason}. No kernel was checked.")
            continue
        comparison = selfcheck.check(case, device, dtype)
        failed |= not comparison.passed
        choice = "triton: the GPU supports it" if on_gpu else "eager: there is no CUDA GPU"
        kernel = "Interpreted, the kernel" if interpreting() else "The kernel"
        print(f"{op:<12} {choice}. {kernel} {'matches' if comparison.passed else 'DIFFERS from'} eager ({comparison}).")
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
