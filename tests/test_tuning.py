"""The sweep's winners reach the kernels, through the data file."""

import json

import pytest
import torch

from bench.ops import sweep
from fused_kernels import cases, launch, tuning
from tests.kernels.parity import DEVICE, needs_triton

pytestmark = needs_triton
NAME, ARCH = "lstm.forward.64", tuning.architecture(DEVICE)
FIRST, SECOND, THIRD, *_ = tuning.CANDIDATES[NAME]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    path = tmp_path / "tuning.json"
    path.write_text(json.dumps({"sm_75": {NAME: str(THIRD)}}))
    monkeypatch.setattr(tuning, "WINNERS", path)
    tuning.winners.cache_clear()
    yield path
    tuning.winners.cache_clear()


def launched(monkeypatch, folder, case, dtype=torch.bfloat16):
    """Each kernel's tiles, as the launchers choose them for this machine's architecture."""
    seen = {}
    monkeypatch.setattr(tuning, "architecture", lambda device: ARCH)
    monkeypatch.setattr(launch, "run", lambda kernel, _, tiles, *args, **sizes: seen.update({kernel.__name__: tiles}))
    (cases.of(folder).LAUNCHES | cases.of(folder).EXTREMES)[case](dtype)
    return seen


@pytest.mark.parametrize(
    ("outcomes", "winner"),
    [
        ([{"ms": 2.0}, {"ms": 1.9}, {"ms": 1.5}, {"error": "wrong result"}, {"ms": 3.0}], THIRD),
        ([{"ms": 2.0}, {"ms": 1.99}, {"ms": 2.5}, {"ms": 2.5}, {"ms": 3.0}], FIRST),  # a gain within the noise
        ([{"error": "wrong result"}, {"ms": 2.0}, {"ms": 2.5}, {"ms": 2.5}, {"ms": 3.0}], SECOND),
    ],
)
def test_the_fastest_right_candidate_is_stored_and_launched(stored, tmp_path, monkeypatch, outcomes, winner):
    by_tiles = dict(zip(tuning.CANDIDATES[NAME], outcomes, strict=True))
    monkeypatch.setattr(sweep, "_try", lambda name, *_: by_tiles[tuning.tiles_for(name, DEVICE)])
    assert [row["tiles"] for row in sweep.rows(tmp_path / "out", [NAME]) if row.get("won")] == [str(winner)]
    assert json.loads(stored.read_text()) == {"sm_75": {NAME: str(THIRD)}, ARCH: {NAME: str(winner)}}
    assert (tmp_path / "out" / "tuning.json").read_text() == stored.read_text()
    seen = launched(monkeypatch, "lstm", "fast")
    assert (seen["lstm_forward"], seen["lstm_backward"]) == (winner, FIRST)


def test_checking_runs_each_candidate_and_stores_nothing(stored, tmp_path):
    before, count = stored.read_text(), launch.counts["lstm_forward"]
    found = list(sweep.rows(tmp_path / "out", [NAME], check=True))
    assert [row.keys() for row in found] == [{"kernel", "tiles", "parity"}] * len(tuning.CANDIDATES[NAME])
    assert launch.counts["lstm_forward"] >= count + len(found) and stored.read_text() == before


def test_a_winner_serves_only_while_it_is_a_candidate_and_only_for_data_like_the_sweeps(stored, monkeypatch):
    first, other, *_ = tuning.CANDIDATES["coattention.summarise"]
    stored.write_text(json.dumps({ARCH: {NAME: "3 rows, 1 warps, 9 stages", "coattention.summarise": str(other)}}))
    assert launched(monkeypatch, "lstm", "fast")["lstm_forward"] == FIRST
    assert launched(monkeypatch, "coattention", "fast")["coattention_summarise"] == other
    assert launched(monkeypatch, "coattention", "H 512")["coattention_summarise"] == first
    assert launched(monkeypatch, "coattention", "fast", torch.float32)["coattention_summarise"].warps == first.warps


def test_every_shipped_winner_is_a_candidate(monkeypatch):
    monkeypatch.undo()
    shipped = json.loads(tuning.WINNERS.read_text())
    assert {arch: {name: str(x) for name, x in tuning.winners(arch).items()} for arch in shipped} == shipped
