"""The project's speed and memory targets, read off one run's results. Those of a GPU are for an H100 in bf16."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import ge, le

from bench.harness.checkouts import RELEASE
from bench.harness.results import BOTH, Row
from bench.harness.workloads import SQUAD_QUESTIONS
from fused_kernels.lstm.cases import UNPACKED

FIRST_ANSWER = "the first answer, with an empty compile cache"
LOADS = "beside a PyTorch job", "beside a busy process on each core"
AGAINST_RELEASE = {
    "a step of fast": 1.15,
    "a step of v7": 1,
    "a question in a file": 1.4,  # and 1.7 with VNNI
    "one question, warm": 2.5,
    "start to first answer": 1,
    "indexing documents": 1 / 1.5,
    "asking them a question": 1 / 3,
}

_Target = tuple[str, Callable[[float, float], bool], float, Callable[[], float]]


def targets(results: Mapping[str, list[Row]], on_gpu: bool) -> list[Row]:
    ours, usual = ("triton", "SQuAD, batch 128") if on_gpu else ("numba", "SQuAD, batch 32")

    def least(part: str, column: str, **cells: object) -> float:
        return min(row[column] for row in results[part] if cells.items() <= row.items() and "error" not in row)

    def op_column(part: str, column: str, case: str) -> dict[str, float]:
        return {x["provider"]: x[column] for x in results[part] if x.get("pass") == BOTH and x["case"] == case}

    def op(part: str, against: str | None = "eager", column: str = "ms", case: str = usual) -> float:
        """Theirs, or the best other's, over ours."""
        own = (found := op_column(part, column, case)).pop(ours)
        return (found[against] if against else min(found.values())) / own

    def step(column: str, task: str = "training v7") -> float:
        rows = [row for row in results["step"] if row["task"].startswith(task) and row["provider"].startswith("reader")]
        return rows[-1][column]

    def ragged() -> float:
        rows = [row for row in results["lstm"] if (row["input"], row["pass"]) == ("ragged", BOTH)]
        return min(row["times_nn.LSTM"] for row in rows if row["hidden_size"] <= 128)

    long, wide = "600 x 60, batch 32", partial(op_column, "coattn", "share_of_bandwidth", "SQuAD, batch 512")
    onnx, waited = partial(least, "lstm-onnx", "times_ONNX_Runtime"), partial(least, "waiting", "times_quiet")
    gained = partial(least, "release", "speed_up", release=RELEASE)
    gpu: list[_Target] = [
        ("coattention, times eager", ge, 4, lambda: op("coattn")),
        ("coattention, times the best other", ge, 1.5, lambda: op("coattn", None)),
        ("coattention, share of bandwidth at 512", ge, 0.6, lambda: wide()[ours]),
        ("char-CNN, times eager", ge, 8, lambda: op("charcnn")),
        ("char-CNN, times the best other", ge, 2, lambda: op("charcnn", None)),
        ("BiLSTM, times packed cuDNN", ge, 3, lambda: op("bilstm")),
        ("BiLSTM, times unpacked cuDNN", ge, 1.3, lambda: op("bilstm", UNPACKED)),
        ("span scorer at 600 tokens, times eager", ge, 3, lambda: op("spans", case=long)),
        ("the same, share of eager's memory", le, 0.1, lambda: 1 / op("spans", "eager", "peak_MB", long)),
        ("10 epochs at the step's rate, seconds", le, 60, lambda: 10 * SQUAD_QUESTIONS / step("per_second")),
        ("fast after 30 seconds, dev F1", ge, 78, lambda: least("learning", "F1", budget_seconds=30)),
    ]
    cpu: list[_Target] = [
        ("BiLSTM at batch 32, times unpacked nn.LSTM", ge, 2.5, lambda: op("bilstm", UNPACKED)),
        ("BiLSTM at batch 1, times unpacked nn.LSTM", ge, 1.5, lambda: op("bilstm", UNPACKED, "ms", "SQuAD, batch 1")),
        ("LSTM at its worst size, times nn.LSTM", ge, 1, lambda: least("lstm", "times_nn.LSTM")),
        ("LSTM on ragged batches up to 128 units, at worst, times nn.LSTM", ge, 2.5, ragged),
        ("int8 LSTM at its worst size, times ONNX Runtime's", ge, 1.2, partial(onnx, precision="int8")),
        ("int8 LSTM at batch 1, at worst, times ONNX Runtime's", ge, 2, partial(onnx, precision="int8", batch=1)),
        ("fp32 LSTM at its worst size, times ONNX Runtime's", ge, 1, partial(onnx, precision="fp32")),
        (f"{FIRST_ANSWER}, seconds", le, 20, lambda: least("waiting", "ms", measure=FIRST_ANSWER) / 1000),
        *((f"ask {load}, times its quiet time", le, 3, partial(waited, measure=load)) for load in LOADS),
        ("coattention, times eager", ge, 2.5, lambda: op("coattn")),
        ("char-CNN, times eager", ge, 10, lambda: op("charcnn")),
        ("span scorer, times the best plain form", ge, 10, lambda: op("spans", None)),
        ("span scorer, share of eager's memory", le, 0.25, lambda: 1 / op("spans", "eager", "peak_MB")),
        *((f"{x}, times {RELEASE}", ge, goal, partial(gained, measure=x)) for x, goal in AGAINST_RELEASE.items()),
        ("answering, times the tuned plain version", ge, 1.7, lambda: step("vs_best_unpacked", "answering v7")),
    ]
    both: list[_Target] = [
        ("char-CNN, share of eager's memory", le, 0.25, lambda: 1 / op("charcnn", "eager", "peak_MB")),
        ("training, times the usual plain version", ge, 8 if on_gpu else 2.7, lambda: step("vs_packed")),
        ("training, times the tuned plain version", ge, 2.5 if on_gpu else 1.7, lambda: step("vs_best_unpacked")),
        ("first step, seconds", le, 20, lambda: results["startup"][0]["first_step_done_seconds"]),
        ("first step from the cache, seconds", le, 5, lambda: results["startup"][1]["first_step_done_seconds"]),
        ("peak memory, GB", le, 3, lambda: max(row["peak_GB"] for row in results["startup"][:2])),
        ("loader, examples a second", ge, 15_000, lambda: results["startup"][1]["loader_examples_per_second"]),
    ]
    return [_row(*target) for target in (gpu if on_gpu else cpu) + both]


def _row(what: str, meets: Callable[[float, float], bool], goal: float, measure: Callable[[], float]) -> Row:
    row = {"measure": what, "target": f"{'at most' if meets is le else 'at least'} {goal:g}"}
    try:
        value = float(measure())
    except (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError):
        return row | {"measured": "not measured"}
    return row | {"measured": value, "met": "yes" if meets(value, goal) else "no"}
