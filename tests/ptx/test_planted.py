"""Faults planted in the PTX of our own kernels, which the executor must find. These run only with --ptx."""

import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tests.kernels import test_coattention as coattention
from tests.kernels import test_lstm as lstm
from tests.kernels.parity import differentiate, needs_ptx, needs_triton, relative_error, tf32_matmuls
from tests.ptx import launches
from tests.ptx.forms import Fault

pytestmark = [needs_triton, needs_ptx]


def run_lstm(dtype=torch.bfloat16):
    torch.manual_seed(0)
    lstm.check("triton", *lstm.make(5, 3, 7, 64, dtype))


def run_coattention():
    torch.manual_seed(0)
    coattention.check("triton", *coattention.make(2, 70, 12, 200, torch.bfloat16), scale=0.07)


@pytest.fixture
def plant(monkeypatch):
    """Replaces the matches of a pattern in one kernel's PTX. `only` picks one of them by its place."""
    loaded = launches.loaded

    def plant(kernel, pattern, replacement, only=None):
        def changed(compiled):
            if compiled.name != kernel:
                return loaded(compiled)
            text = compiled.asm["ptx"]
            matches = list(re.finditer(pattern, text))
            assert matches, f"{kernel} has no {pattern}"
            for match in reversed(matches) if only is None else [matches[only]]:
                text = text[: match.start()] + match.expand(replacement) + text[match.end() :]
            return launches.load(compiled, text)

        monkeypatch.setattr(launches, "loaded", changed)

    return plant


@pytest.mark.parametrize("kernel", ["lstm_forward", "lstm_backward"])
@pytest.mark.parametrize("barrier", [-1, -2])
def test_either_barrier_of_an_lstm_step_is_missed(plant, kernel, barrier):
    plant(kernel, r"bar\.sync\s+0;", "", only=barrier)
    with pytest.raises(Fault, match=f"{kernel}: a race.* in shared memory"):
        run_lstm()


def test_the_barrier_that_hands_a_state_through_global_memory_is_missed(plant):
    source = Path(find_spec("fused_kernels.lstm.triton.streamed_kernels").origin).read_text("utf-8")
    line = source[: source.index("tl.debug_barrier()")].count("\n") + 1
    plant("lstm_streamed_forward", rf"\.loc\s+1 {line} .*\s+bar\.sync\s+0;", "")
    with pytest.raises(Fault, match="lstm_streamed_forward: a race.* in global memory"):
        run_lstm(torch.float32)


def test_a_missing_wait_for_cp_async(plant):
    plant("coattention_attend_backward", r"cp\.async\.wait_group\s+\w+;", "")
    with pytest.raises(Fault, match="cp.async that has not been waited for"):
        run_coattention()


def test_an_overrun(plant):
    plant("lstm_forward", r"(st\.global\S*\s+\[\s*%rd\d+)\s*\+\s*0\s*\]", r"\1+64]")
    with pytest.raises(Fault, match="lstm_forward: an access out of the bounds"):
        run_lstm()


def test_a_mask_that_takes_one_row_too_many(plant):
    plant("lstm_forward", r"setp\.lt\.s64", "setp.le.s64")
    with pytest.raises(Fault, match="lstm_forward: an access out of the bounds of lengths"):
        run_lstm()


def test_a_mask_that_lets_through_a_step_of_padding(plant):
    plant("lstm_forward", r"setp\.lt\.u32", "setp.le.u32")
    with pytest.raises(AssertionError, match="out of the bounds|a race|output"):
        run_lstm()


@pytest.mark.skipif("config.getoption('ptx') != 90", reason="only sm_90 has wgmma")
@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"fence\.proxy\.async\S*;", "", "no fence.proxy.async has followed"),
        (r"(wgmma\.wait_group\S*)\s+0;", r"\1 1;", "a wgmma is never waited for"),
        (r"wgmma\.wait_group", r"bar.sync 0; st.shared.b32 [global_smem], 7; bar.sync 0; \g<0>", "changed before"),
    ],
)
def test_a_wgmma_without_its_fence_or_its_wait_or_with_its_matrix_overwritten(plant, pattern, replacement, message):
    plant("coattention_attend", pattern, replacement)
    with pytest.raises(Fault, match=message):
        run_coattention()


def test_fp32_dots_round_to_tf32_only_if_matmuls_may():
    inputs, masks, gradients = coattention.make(3, 7, 5, 9, torch.float32)
    options = {"masks": masks, "scale": 1.0}
    (exact,), _ = differentiate(partial(coattention.reference, **options), [x.double() for x in inputs], gradients)
    call = partial(coattention.call, *inputs, backend="triton", **options)
    assert relative_error(call(), exact) < 2e-6
    with tf32_matmuls():
        assert 5e-5 < relative_error(call(), exact) < 5e-3
