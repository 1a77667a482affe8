"""For scripts/test-arm: `record FILE` notes the bundled model's answers here, and `compare FILE` checks them on ARM."""

import json
import sys
from pathlib import Path

from fused_kernels import launch
from fused_kernels.cpu.processor import NEON, target
from reader import Reader, demo

QUESTIONS = [*demo.ON_VOTE, *demo.ON_APOLLO]
CONTEXTS = [demo.VOTE] * len(demo.ON_VOTE) + [demo.APOLLO] * len(demo.ON_APOLLO)
# How far a score may lie from the other machine's. Sums have another order at another vector width, and in int8 that
# can round an input the other way.
TOLERANCES = {"fp32": 1e-4, "int8": 0.02, "auto": 0.02}


def answers(precision):
    return Reader.from_pretrained(device="cpu", precision=precision)(QUESTIONS, CONTEXTS)


def record(path):
    path.write_text(json.dumps({precision: answers(precision) for precision in TOLERANCES}))


def compare(path):
    processor = target()
    print(f"{processor.triple}, {processor.name}: {processor.lanes} lanes, int8 by {processor.integer_form}")
    assert (processor.lanes, processor.integer_form) == (4, NEON)
    found = {}
    for precision, expected in json.loads(path.read_text()).items():
        launch.counts.clear()
        found[precision] = answers(precision)
        assert launch.counts["numba.fast_read"], f"the whole-network kernel did not run in {precision}"
        assert [one["answer"] for one in found[precision]] == [one["answer"] for one in expected]
        gap = max(abs(a["score"] - b["score"]) for a, b in zip(found[precision], expected, strict=True))
        print(f"  {precision}: the same {len(expected)} answers, with scores within {gap:.1e}", flush=True)
        assert gap <= TOLERANCES[precision]
    assert found["fp32"] not in (found["int8"], found["auto"]), "nothing was read in int8"


if __name__ == "__main__":
    {"record": record, "compare": compare}[sys.argv[1]](Path(sys.argv[2]))
