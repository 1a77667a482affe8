"""The char-CNN over every token of a batch: the kernels against plain PyTorch and torch.compile."""

from bench import ops

if __name__ == "__main__":
    raise SystemExit(ops.main("charcnn", __doc__))
