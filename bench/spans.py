"""The span scorer over every span of up to 30 tokens: the kernels against plain PyTorch and torch.compile."""

from bench import ops

if __name__ == "__main__":
    raise SystemExit(ops.main("spans", __doc__))
