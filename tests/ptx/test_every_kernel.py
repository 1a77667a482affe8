"""One parity case for each Triton kernel, which is the part of `make test-ptx` that is quick enough for CI."""

import torch

from tests.kernels import test_chains, test_char_cnn, test_coattention, test_lstm, test_match, test_span_scores
from tests.kernels.parity import needs_ptx, needs_triton
from tests.ptx import launches
from tests.test_compile import KERNELS

BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32


@needs_ptx
@needs_triton
def test_every_kernel_is_executed_and_matches_eager():
    torch.manual_seed(0)
    before = launches.executed.copy()
    test_lstm.TestParity().test_sizes("triton", (4, 6, 8, 100), BF16)
    test_lstm.TestParity().test_sizes("triton", (9, 5, 4, 17), FP16)
    test_lstm.TestParity().test_sizes("triton", (5, 3, 7, 64), FP32)
    test_coattention.TestParity().test_sizes("triton", (2, 70, 12, 200), BF16)
    test_coattention.TestParity().test_long_context_is_split_and_merged("triton", FP16)
    test_char_cnn.TestParity().test_sizes("triton", (65, 16, 250, 8, 5, 100), BF16)
    test_span_scores.TestParity().test_sizes("triton", (2, 9, 129, 3), FP32)
    test_match.test_parity((3, 37, 5, 20, 9), "triton", BF16)
    for name in test_chains.CASES:
        test_chains.test_parity(name, (3, 37, 9), BF16)
    assert set(launches.executed - before) == KERNELS | {"lstm_streamed_forward", "lstm_streamed_backward"}
