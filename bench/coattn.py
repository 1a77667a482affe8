"""Coattention: the kernels against plain PyTorch, torch.compile, and two scaled_dot_product_attention calls."""

from bench import ops

if __name__ == "__main__":
    raise SystemExit(ops.main("coattn", __doc__))
