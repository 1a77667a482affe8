"""How many launches a training step takes on a GPU, counted on meta tensors."""

import pytest

from bench.model import inside
from tests.kernels.parity import needs_triton


@needs_triton
@pytest.mark.parametrize(
    ("model", "token_table", "recurrences", "most"),
    [("fast", False, 4, 170), ("fast", True, 4, 170), ("v7", False, 5, 120)],
)
def test_a_step_has_few_launches(model, token_table, recurrences, most):
    counts = inside.count(model, 8, token_table)
    assert counts["lstm_forward"] == counts["lstm_backward"] == recurrences and counts["_fused_adam_"] == 1
    assert counts.total() <= most
