"""Each kind of fault in a few lines of PTX, beside the right code. These tests need no Triton."""

import numpy as np
import pytest
import torch

from tests.ptx import executor
from tests.ptx.forms import Fault
from tests.ptx.memory import Global
from tests.ptx.races import Clocks
from tests.ptx.snippets import run

BARRIER, WARP_BARRIER = "bar.sync 0;", "bar.warp.sync -1;"
WRITE, KEEP = "st.shared.b32 [%own], %tid;", "st.global.b32 [%out], %r1;"
COPY = "cp.async.cg.shared.global [%own], [%in], 16; cp.async.commit_group;"


def read(partner):
    """From the place in shared memory of the thread whose number differs in these bits."""
    return f"xor.b32 %r2, %own, {16 * partner}; ld.shared.b32 %r1, [%r2];"


@pytest.mark.parametrize(("partner", "barrier"), [(0, ""), (1, WARP_BARRIER), (1, BARRIER), (32, BARRIER)])
def test_an_exchange_between_barriers_is_right(partner, barrier):
    found = run(WRITE + barrier + read(partner) + barrier + "st.shared.b32 [%own], 0;" + KEEP, blocks=2)
    assert found[:, 0].tolist() == 2 * [tid ^ partner for tid in range(64)]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (WRITE + read(32), "a read of what another thread wrote, between warps, in shared"),
        (WRITE + WARP_BARRIER + read(32), "a read of what another thread wrote, between warps"),
        (WRITE + read(1), "a read of what another thread wrote, within a warp"),
        (WRITE + "shfl.sync.bfly.b32 %r1, %tid, 1, 31, -1;" + read(1), "within a warp"),
        (read(32) + WRITE, "a write over what another thread read, between warps"),
        (read(32) + read(0) + WARP_BARRIER + WRITE, "a write over what another thread read, between warps"),
        ("st.shared.b32 [global_smem], %tid;", "a write over what another thread wrote"),
        ("st.global.b32 [%out], 1; xor.b64 %d1, %out, 16; ld.global.b32 %r1, [%d1];", "within a warp, in global"),
        (COPY + read(0), "cp.async that has not been waited for"),
        (COPY + BARRIER + WRITE, "cp.async that has not been waited for"),
        (COPY + "cp.async.wait_group 1;" + BARRIER + read(32), "cp.async that has not been waited for"),
        (COPY + BARRIER + "cp.async.wait_group 0;" + read(32), "a read of what another thread wrote"),
        ("ld.global.b32 %r1, [%in+16];", "out of the bounds of source, at byte 1024"),
        ("st.global.b32 [%out+-4], %tid;", "out of the bounds of target, at byte -4"),
        ("mov.b64 %d1, 0; ld.global.b32 %r1, [%d1];", "out of the bounds of any tensor"),
        ("st.shared.b32 [%own+16], %tid;", "out of the bounds of shared memory"),
        ("ld.global.v2.b32 {%r1, %r2}, [%in+4];", "a misaligned access of 8 bytes to global"),
        ("ld.shared.b32 %r1, [%own+2];", "a misaligned access of 4 bytes to shared"),
        ("setp.lt.u32 %p1, %tid, 32; @%p1 bra $END; bar.sync 0; $END:", "only a part of a block reaches `bar.sync"),
        ("setp.lt.u32 %p1, %tid, 9; @%p1 redux.sync.add.u32 %r1, %tid, -1;", "only a part of a warp"),
    ],
)
def test_a_fault_is_found(code, message):
    with pytest.raises(Fault, match=message):
        run(code)


def test_a_copy_is_there_after_its_wait_and_a_barrier():
    found = run(COPY + "cp.async.commit_group; cp.async.wait_group 1;" + BARRIER + read(32) + KEEP)
    assert found[:, 0].tolist() == [4 * (tid ^ 32) for tid in range(64)]


def test_threads_of_a_block_may_store_the_same_value():
    assert (
        run("st.shared.b32 [global_smem], 7; bar.sync 0; ld.shared.b32 %r1, [global_smem];" + KEEP)[:, 0] == 7
    ).all()


@pytest.mark.parametrize("threads_at_once", [64, 128])
@pytest.mark.parametrize(
    "access",
    ["st.global.b32 [%out+-1024], 1;", "ld.global.b32 %r1, [%out+-1024];", "ld.global.b32 %r1, [%out+1024];"],
)
def test_no_barrier_orders_two_blocks(monkeypatch, threads_at_once, access):
    """One block touches what the other writes. It is found whichever comes first, and even if the values agree."""
    monkeypatch.setattr(executor, "THREADS_AT_ONCE", threads_at_once)
    block = 1 if "-" in access else 0
    with pytest.raises(Fault, match="between blocks, in global memory"):
        run(f"st.global.b32 [%out], 1; bar.sync 0; setp.eq.b32 %p1, %ctaid.x, {block}; @%p1 {access}", blocks=2)


def test_tensors_that_overlap_share_their_bytes_and_keep_their_own_bounds():
    whole = torch.arange(8, dtype=torch.uint8)
    memory = Global({"back": whole[2:], "front": whole[:4]}, Clocks(1, 32))
    assert np.shares_memory(memory.copies["front"][2:], memory.copies["back"][:2]) and len(memory.data) == 8
    with pytest.raises(Fault, match="bounds of front"):
        memory.read(np.array([memory.addresses["front"] + 4]), np.array([0]), 1)
