"""Instructions against cases worked out from the manual. The parity tests seldom reach their corners."""

import numpy as np
import pytest
import torch

from tests.ptx.forms import UnknownForm
from tests.ptx.snippets import run

ONE, NAN, MINUS_ONE = "0f3F800000", "0f7FC00000", 0xFFFFFFFF
AS_NUMBER = "selp.b32 %r1, 1, 0, %p1;"
FROM_HALF = "cvt.u32.u16 %r1, %h1;"
HIGH_WORD = "mov.b64 {_, %r1}, %d1;"

RESULTS = {
    "add.s32 %r1, 2147483647, 1;": 0x80000000,
    "div.s32 %r1, -7, 2;": -3,
    "rem.s32 %r1, -7, 2;": -1,
    "div.u32 %r1, -7, 2;": 0x7FFFFFFC,
    "min.u32 %r1, -1, 5;": 5,
    "min.s32 %r1, -1, 5;": -1,
    "mul.hi.s32 %r1, -2, 0x40000000;": -1,
    "mul.hi.u32 %r1, -2, 0x40000000;": 0x3FFFFFFF,
    f"mul.hi.u64 %d1, -1, -1; {HIGH_WORD}": MINUS_ONE,
    f"mul.wide.s32 %d1, -2, 3; {HIGH_WORD}": MINUS_ONE,
    f"mul.wide.u32 %d1, -2, 3; {HIGH_WORD}": 2,
    f"mad.wide.s32 %d1, -1, 1, 0x500000000; {HIGH_WORD}": 4,
    "shl.b32 %r1, 1, 32;": 0,
    "shr.s32 %r1, -8, 40;": -1,
    "shr.u32 %r1, -8, 28;": 15,
    "shf.l.wrap.b32 %r1, 0x80000000, 1, 33;": 3,
    "shf.r.clamp.b32 %r1, 5, 7, 33;": 7,
    "bfe.u32 %r1, 0xF0, 4, 3;": 7,
    "bfe.s32 %r1, 0x40, 4, 3;": -4,
    "bfe.s32 %r1, 0x80000000, 30, 8;": -2,
    "bfe.s32 %r1, -1, 4, 0;": 0,
    "bfi.b32 %r1, 0xFF, 0x1000, 4, 3;": 0x1070,
    "prmt.b32 %r1, 0x33221100, 0x77665544, 0x0147U;": 0x00114477,
    "prmt.b32 %r1, 0x00008001, 0, 0x8919U;": 0x00FF80FF,
    "mov.b16 %h1, 1; mov.b16 %h2, 2; mov.b32 %r1, {%h1, %h2};": 0x00020001,
    "mov.b16 %h1, 0x80; cvt.s32.s8 %r1, %h1;": -128,
    f"mov.b32 %r2, -1; cvt.u64.u32 %d1, %r2; {HIGH_WORD}": 0,
    f"mov.b32 %r2, -1; cvt.s64.s32 %d1, %r2; {HIGH_WORD}": MINUS_ONE,
    "st.shared.b8 [%own], 0xFE; ld.shared.s8 %r1, [%own];": -2,
    "st.shared.b8 [%own], 0xFE; ld.shared.b8 %r1, [%own];": 0xFE,
    f"cvt.rn.bf16.f32 %h1, 0f3F808000; {FROM_HALF}": 0x3F80,  # a tie goes to the even neighbour
    f"cvt.rn.bf16.f32 %h1, 0f3F818000; {FROM_HALF}": 0x3F82,
    f"cvt.rn.f16.f32 %h1, 0f47800000; {FROM_HALF}": 0x7C00,
    f"cvt.rn.bf16.u32 %h1, 0x40400001; {FROM_HALF}": 0x4E81,  # through the nearest fp32 it would be a tie
    f"cvt.rn.bf16x2.f32 %r1, {ONE}, 0f40000000;": 0x3F804000,
    "fma.rn.f32 %r1, 0f3F800001, 0f3F800001, 0fBF800002;": 0x28800000,  # the product is not rounded
    f"fma.rn.ftz.f32 %r1, 0f00000001, {ONE}, 0f00000000;": 0,
    f"max.f32 %r1, {NAN}, {ONE};": 0x3F800000,
    f"max.NaN.f32 %r2, {NAN}, {ONE}; setp.nan.f32 %p1, %r2, %r2; {AS_NUMBER}": 1,
    f"setp.ne.f32 %p1, {NAN}, {ONE}; {AS_NUMBER}": 0,
    f"setp.ltu.f32 %p1, {NAN}, {ONE}; {AS_NUMBER}": 1,
    f"setp.lt.u32 %p1, -1, 0; {AS_NUMBER}": 0,
    f"setp.lt.s32 %p1, -1, 0; {AS_NUMBER}": 1,
    "mov.b32 %r1, 3; mov.pred %p1, -1; @!%p1 mov.b32 %r1, 4;": 3,
    "redux.sync.add.u32 %r1, %laneid, -1;": 496,
}


@pytest.mark.parametrize("code", RESULTS)
def test_result(code):
    assert set(run(f"{code} st.global.b32 [%out], %r1;")[:, 0].tolist()) == {RESULTS[code] % 2**32}


@pytest.mark.parametrize(
    ("shuffle", "source"),
    [
        ("bfly.b32 %r1, %tid, 5, 31", lambda lane: lane ^ 5),
        ("idx.b32 %r1, %tid, 35, 31", lambda lane: 3),
        ("idx.b32 %r1, %tid, 1, 0x181F", lambda lane: lane // 8 * 8 + 1),
        ("up.b32 %r1, %tid, 2, 0", lambda lane: lane - 2 if lane >= 2 else lane),
        ("down.b32 %r1, %tid, 2, 31", lambda lane: lane + 2 if lane < 30 else lane),
    ],
)
def test_shuffle(shuffle, source):
    found = run(f"shfl.sync.{shuffle}, -1; st.global.b32 [%out], %r1;")[:, 0]
    assert found.tolist() == [first + source(lane) for first in (0, 32) for lane in range(32)]


def test_mma_has_the_fragments_of_the_manual():
    a, b = torch.randint(-9, 9, (16, 16)).half().numpy(), torch.randint(-9, 9, (16, 8)).half().numpy()
    source, expected = np.zeros((2, 32, 8), np.float16), np.zeros((32, 4), np.float32)
    for lane in range(32):
        group, place = lane >> 2, lane % 4
        source[0, lane] = [a[group + 8 * (i in (2, 3, 6, 7)), 2 * place + (i & 1) + 8 * (i >= 4)] for i in range(8)]
        source[1, lane, :4] = [b[2 * place + (i & 1) + 8 * (i >= 2), group] for i in range(4)]
        expected[lane] = [(a.astype(np.float32) @ b)[group + 8 * (i >= 2), 2 * place + (i & 1)] + 1 for i in range(4)]
    found = run(
        f"""ld.global.v4.b32 {{%r1, %r2, %r3, %r4}}, [%in]; ld.global.v2.b32 {{%r5, %r6}}, [%in+512];
        mov.b32 %r7, {ONE};
        mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
            {{%r1, %r2, %r3, %r4}}, {{%r1, %r2, %r3, %r4}}, {{%r5, %r6}}, {{%r7, %r7, %r7, %r7}};
        st.global.v4.b32 [%out], {{%r1, %r2, %r3, %r4}};""",
        source,
        threads=32,
    )
    np.testing.assert_array_equal(found.view(np.float32), expected)


def test_threads_that_part_meet_again_at_a_barrier():
    """Each block loops another number of times. Its odd threads take a detour that lies after the barrier."""
    found = run(
        """mov.b32 %r1, 0; mov.b32 %r2, 0; and.b32 %r3, %tid, 1; setp.ne.b32 %p1, %r3, 0;
        $LOOP: @%p1 bra $DETOUR;
        $BACK: bar.sync 0; add.s32 %r1, %r1, 1; setp.le.u32 %p2, %r1, %ctaid.x; @%p2 bra $LOOP;
        st.global.v2.b32 [%out], {%r1, %r2}; ret;
        $DETOUR: add.s32 %r2, %r2, 10; bra.uni $BACK;""",
        blocks=3,
    )
    assert found[:, :2].tolist() == [[turns, 10 * turns * (tid % 2)] for turns in (1, 2, 3) for tid in range(64)]


def test_an_unwritten_register_and_fresh_shared_memory_are_not_a_number():
    found = run("ld.shared.b32 %r1, [%own]; st.global.v2.b32 [%out], {%r1, %r2};")
    assert np.isnan(found[:, :2].view(np.float32)).all()


@pytest.mark.parametrize(
    "code",
    [
        "add.rn.f32.bf16 %r1, %h1, %r2;",
        "add.rz.f32 %r1, %r2, %r2;",
        "add.sat.s32 %r1, %r2, %r2;",
        "max.f32 %r1, %r2, %r3, %r4;",
        "add.f32 %r1, %r2, 1;",
        "add.s64 %d1, %r2, 1;",
        "cvt.rn.relu.bf16.f32 %h1, %r1;",
        "setp.lt.and.s32 %p1, %r1, %r2, %p2;",
        "setp.lt.s32 %p1|%p2, %r1, %r2;",
        "mov.u32 %r1, %ctaid.y;",
        "ld.volatile.global.b32 %r1, [%in];",
        "ld.global.v4.b32 {%r1, %r2}, [%in];",
        "atom.global.add.u32 %r1, [%out], 1;",
        "bar.sync 1, 32;",
        ".local .b8 stack[8];",
    ],
)
def test_what_is_not_known_is_refused_though_no_thread_reaches_it(code):
    with pytest.raises(UnknownForm):
        run(f"ret; {code}")
