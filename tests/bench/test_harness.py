import json

import pytest
import torch

from bench.harness import machine, results, timing, workloads
from bench.harness.headlines import headlines
from bench.harness.results import BOTH, FORWARD
from bench.model import inside, step
from bench.ops import lstm, public
from fused_kernels.cases import Benchmark
from tests.kernels.parity import TRITON_ON_GPU, needs_triton

DEVICE = machine.device()


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(timing, "_CPU_SECONDS", 0)
    monkeypatch.setattr(timing, "ceilings", lambda: (1e9, 1e9))
    monkeypatch.setattr(workloads, "shapes", lambda: {"tiny": (torch.tensor([9, 4]), torch.tensor([2, 3]))})


@pytest.mark.parametrize("folder", public.FOLDERS.values())
def test_every_provider_is_right_and_timed(folder):
    case = public.case_of(folder, "tiny")
    rows = list(public.measure("tiny", case))
    assert [(row.get("pass"), row["provider"]) for row in rows] == [
        (mode, name) for mode in (FORWARD, BOTH) for name in case.plain
    ]
    assert all(row["ms"] > 0 and row["peak_MB"] > 0 for row in rows)
    if DEVICE.type == "cuda":
        assert ("triton" in case.plain) == TRITON_ON_GPU
    else:
        assert "numba" in case.plain


def test_a_wrong_or_failing_provider_gets_no_time_and_loses_no_other(tmp_path):
    providers = {"wrong gradient": lambda x: x + x.detach(), "fails": lambda x: 1 / 0, "eager": lambda x: 2 * x}
    case = Benchmark([torch.ones(4, device=DEVICE)], None, providers, (1, 1), (1, 1))
    assert results.record("op", public.measure("tiny", case), tmp_path) == 1
    saved = json.loads((tmp_path / "op.json").read_text())
    assert [(row["provider"], "ms" in row) for row in saved["rows"]] == [
        ("wrong gradient", False),
        ("fails", False),
        ("eager", True),
        ("eager", True),
    ]
    assert saved["environment"]["torch"] == torch.__version__


def test_peak_memory_counts_what_is_alive_at_once():
    def run():
        for _ in range(3):
            torch.ones(1 << 20, dtype=torch.uint8, device=DEVICE)

    assert machine.peak_bytes(run) == pytest.approx(1 << 20, rel=0.01)


def test_the_step_benchmark_gives_main_figures(monkeypatch):
    few = workloads.examples(8, context_words=12)
    monkeypatch.setattr(workloads, "examples", lambda count: few)
    rows = list(step.rows(batch_size=2, batches=1, rounds=2))
    assert [row for row in rows if "error" in row] == []
    assert all(row["share_of_FLOPs"] > 0 for row in rows if row["task"].startswith("training"))
    assert {row["task"] for row in rows} >= {"training fast, batch 2", "answering fast"}
    measured = {row["measure"]: row["measured"] for row in headlines({"step": rows}, DEVICE.type == "cuda")}
    assert measured["training v7, times the tuned plain version"] > 0
    assert measured["coattention, times plain PyTorch"] == "not measured"


def test_the_lstm_grid_is_timed_against_nn_lstm():
    rows = list(lstm.rows([2], [4]))
    assert len(rows) == 8 and all(row["times_nn.LSTM"] > 0 for row in rows)


def test_main_figures_are_ratios_within_one_case():
    times = {"eager": 8.0, "torch.compile": 2.0, "triton": 1.6}
    rows = [{"case": "SQuAD, batch 128", "pass": BOTH, "provider": name, "ms": ms} for name, ms in times.items()]
    found = headlines({"coattn": [*rows, {"case": "other", "provider": "x", "error": "failed"}]}, on_gpu=True)
    assert [row["measured"] for row in found[:3]] == [5, 1.25, "not measured"]


def test_the_table_explains_its_columns(tmp_path, capsys):
    case = public.case_of("span_scores", "tiny")
    rows = list(public.measure("tiny", case))
    results.record("spans", rows, tmp_path)
    printed = capsys.readouterr().out
    assert [name for name in rows[0] if f"- {name.replace('_', ' ')}: " not in printed] == ["case", "pass"]


@needs_triton
def test_a_step_of_fast_makes_at_most_300_launches():
    counts = inside.count("fast")
    assert counts["lstm_forward"] == counts["lstm_backward"] == 4
    assert counts["baddbmm"] == 10  # Muon's five iterations, on one group
    assert counts.total() <= 300
