"""The whole of the reader's `fast` for inference on a CPU, in two launches. It is not part of the public interface.

It is a network and not an op: its definition is the one in `reader/model`, and the reader's tests compare the two.
"""

import torch

from fused_kernels.backend import obstacle, preferred


def runs(backend: str, device: torch.device) -> bool:
    """Word vectors are kept in 16 bits, so it takes a processor that converts those, as all have since about 2012."""
    if preferred(backend, device) != "numba" or obstacle("numba", device, torch.float32):
        return False
    from fused_kernels.cpu.processor import target

    return target().converts_halves


def has_integer_instructions() -> bool:
    """Without any, integers are no faster than fp32."""
    from fused_kernels.cpu.processor import PORTABLE, target

    return target().integer_form != PORTABLE
