"""The main figures of one run's results, with which a report begins. Most are a peer's time over ours."""

from collections.abc import Callable, Mapping
from functools import partial

from bench.harness.results import BOTH, Row
from bench.harness.workloads import SQUAD_QUESTIONS
from fused_kernels.lstm.cases import UNPACKED


def headlines(results: Mapping[str, list[Row]], on_gpu: bool) -> list[Row]:
    """The main figures, from each benchmark's rows. A figure whose rows are missing or failed reads "not measured"."""
    ours, case = ("triton", "SQuAD, batch 128") if on_gpu else ("numba", "SQuAD, batch 32")

    def op(part: str, peer: str | None = "eager", column: str = "ms") -> float:
        """A peer's figure divided by ours, forward and backward. A `peer` of None means the best one."""
        found = {
            row["provider"]: row[column] for row in results[part] if (row.get("pass"), row["case"]) == (BOTH, case)
        }
        own = found.pop(ours)
        return (found[peer] if peer else min(found.values())) / own

    def step(column: str, task: str = "training v7") -> float:
        rows = [row for row in results["step"] if row["task"].startswith(task) and row["provider"].startswith("reader")]
        return rows[-1][column]

    def f1_after(seconds: int) -> float:
        (row,) = (row for row in results["learning"] if row.get("budget_seconds") == seconds and "error" not in row)
        return row["F1"]

    measures: dict[str, Callable[[], float]] = {
        "coattention, times plain PyTorch": partial(op, "coattn"),
        "coattention, times the best peer": partial(op, "coattn", None),
        "char-CNN, times plain PyTorch": partial(op, "charcnn"),
        "char-CNN, share of plain PyTorch's memory": lambda: 1 / op("charcnn", column="peak_MB"),
        "BiLSTM, times packed nn.LSTM": partial(op, "bilstm"),
        "BiLSTM, times unpacked nn.LSTM": partial(op, "bilstm", UNPACKED),
        "span scorer, times the best peer": partial(op, "spans", None),
        "training v7, times the usual plain version": partial(step, "vs_packed"),
        "training v7, times the tuned plain version": partial(step, "vs_best_unpacked"),
        "answering with v7, times the tuned plain version": partial(step, "vs_best_unpacked", "answering v7"),
    }
    if on_gpu:
        measures["10 epochs of v7 at the step's rate, seconds"] = lambda: 10 * SQUAD_QUESTIONS / step("per_second")
        measures["fast after 30 seconds, dev F1"] = partial(f1_after, 30)
    return [{"measure": name, "measured": _value(measure)} for name, measure in measures.items()]


def _value(measure: Callable[[], float]) -> float | str:
    try:
        return float(measure())
    except (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError):
        return "not measured"
