"""Runs a few lines of PTX as a kernel, for the executor's own tests."""

import numpy as np
import torch

from tests.ptx.executor import Kernel

# %tid is the thread's number. %in, %out and %own are the addresses of its own 16 bytes, the last in shared memory.
_KERNEL = """
.visible .entry snippet(.param .u64 source, .param .u64 target) {{
  .reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<9>, %tid, %own; .reg .b64 %d<9>, %in, %out;
  mov.u32 %tid, %tid.x;
  mad.lo.s32 %r0, %ctaid.x, %ntid.x, %tid;
  ld.param.u64 %in, [source]; mad.wide.u32 %in, %r0, 16, %in;
  ld.param.u64 %out, [target]; mad.wide.u32 %out, %r0, 16, %out;
  mad.lo.s32 %own, %tid, 16, global_smem;
  {body}
  ret;
}}
"""


def run(body, source=None, threads=64, blocks=1):
    """Each thread's four words of the target. The source counts its own words, unless it is given."""
    count = threads * blocks
    source = np.arange(4 * count, dtype=np.uint32) if source is None else source
    target = torch.zeros(count, 4, dtype=torch.int32)
    arguments = {"source": torch.from_numpy(np.ascontiguousarray(source).view(np.uint8)), "target": target}
    Kernel(_KERNEL.format(body=body), threads, 16 * threads).launch(blocks, arguments)
    return target.numpy().view(np.uint32)
