"""NaN and infinity at a real position show in a CPU kernel's results where they show in eager's."""

import pytest
import torch

from tests.kernels.calls import CASES
from tests.kernels.parity import differentiate, launches, needs_numba


@needs_numba
@pytest.mark.parametrize("value", [float("nan"), float("inf"), float("-inf"), 1e30])
@pytest.mark.parametrize("case", CASES)
def test_numba_matches_eager(case, value):
    def make(backend):
        torch.manual_seed(0)
        return case(backend)

    (ours, inputs, kernel), (eager, _, _) = make("numba"), make("eager")
    for index, clean in enumerate(inputs):
        spoiled = [x.clone() for x in inputs]
        spoiled[index].view(-1)[min(clean.numel() - 1, 4)] = value
        with launches(kernel, backend="numba"):
            found = differentiate(ours, spoiled, None)
        expected = differentiate(eager, spoiled, None)
        torch.testing.assert_close(found[0], expected[0], equal_nan=True, msg=lambda text, i=index: f"{i}: {text}")
        finite = [all(x.isfinite().all() for x in (*results, *gradients)) for results, gradients in (found, expected)]
        assert finite[0] == finite[1], index
