"""The project's speed and memory targets, read off one run's results."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from bench import job, waiting
from bench.checkouts import RELEASE
from bench.harness import BOTH
from bench.lstm import RAGGED
from bench.models import READER
from bench.release import GOALS
from bench.results import Row
from bench.step import ANSWERING, TRAINING
from bench.workloads import SQUAD_QUESTIONS
from fused_kernels.lstm.cases import UNPACKED


class _Target(NamedTuple):
    what: str
    goal: float
    measure: Callable[[], float]
    at_most: bool = False


def targets(results: Mapping[str, list[Row]], on_gpu: bool) -> list[Row]:
    """The GPU's targets are set for an H100 in bf16, forward and backward."""

    def op(part: str, column: str, case: str = "SQuAD, batch 128") -> dict[str, float]:
        rows = [row for row in results[part] if row.get("pass") == BOTH and row["case"] == case]
        return {row["provider"]: row[column] for row in rows}

    def speed_up(part: str, against: str | None) -> float:
        times = op(part, "ms")
        ours = times.pop("triton")
        return (times[against] if against else min(times.values())) / ours

    def spans(column: str) -> float:
        found = op("spans", column, "600 x 60, batch 32")
        return found["triton"] / found["eager"]

    def step(task: str, column: str) -> float:
        rows = [row for row in results["step"] if row["task"].startswith(f"{task} v7")]
        return [row for row in rows if row["provider"].startswith(READER)][-1][column]

    def on_cpu(part: str, column: str, against: str = "eager", batch: int = 32) -> float:
        found = op(part, column, f"SQuAD, batch {batch}")
        return found[against] / found["numba"]

    def swap(chosen: Callable[[Row], bool]) -> float:
        return min(row["times_nn.LSTM"] for row in results["lstm"] if chosen(row))

    def ragged(row: Row) -> bool:
        return row["input"] == RAGGED and row["pass"] == BOTH and row["hidden_size"] <= 128

    def against_release(measure: str) -> float:
        return {row["measure"]: row["speed_up"] for row in results["release"]}[measure]

    def deployed(precision: str, batch: int | None = None) -> float:
        rows = [row for row in results["lstm-onnx"] if row["precision"] == precision and batch in (None, row["batch"])]
        return min(row["times_ONNX_Runtime"] for row in rows)

    def waited(measure: str, column: str = "times_quiet") -> float:
        return {row["measure"]: row for row in results["waiting"]}[measure][column]

    def startup(index: int, column: str) -> float:
        return results["startup"][index][column]

    def learned(seconds: int) -> float:
        return {row["budget_seconds"]: row["F1"] for row in results["learning"] if "error" not in row}[seconds]

    gpu = [
        _Target("coattention, times eager", 4, lambda: speed_up("coattn", "eager")),
        _Target("coattention, times the best other", 1.5, lambda: speed_up("coattn", None)),
        _Target(
            "coattention, share of bandwidth at 512",
            0.6,
            lambda: op("coattn", "share_of_bandwidth", "SQuAD, batch 512")["triton"],
        ),
        _Target("char-CNN, times eager", 8, lambda: speed_up("charcnn", "eager")),
        _Target("char-CNN, times the best other", 2, lambda: speed_up("charcnn", None)),
        _Target(
            "char-CNN, share of eager's memory",
            0.25,
            lambda: op("charcnn", "peak_MB")["triton"] / op("charcnn", "peak_MB")["eager"],
            True,
        ),
        _Target("BiLSTM, times packed cuDNN", 3, lambda: speed_up("bilstm", "eager")),
        _Target("BiLSTM, times unpacked cuDNN", 1.3, lambda: speed_up("bilstm", UNPACKED)),
        _Target("span scorer at 600 tokens, times eager", 3, lambda: 1 / spans("ms")),
        _Target("span scorer at 600 tokens, share of eager's memory", 0.1, lambda: spans("peak_MB"), True),
        _Target(
            "10 epochs at the step's rate, seconds",
            60,
            lambda: 10 * SQUAD_QUESTIONS / step(TRAINING, "per_second"),
            True,
        ),
        _Target("fast after 30 seconds, dev F1", 78, lambda: learned(30)),
    ]
    cpu = [
        _Target("BiLSTM at batch 32, times unpacked nn.LSTM", 2.5, lambda: on_cpu("bilstm", "ms", UNPACKED)),
        _Target("BiLSTM at batch 1, times unpacked nn.LSTM", 1.5, lambda: on_cpu("bilstm", "ms", UNPACKED, 1)),
        _Target("LSTM at its worst size, times nn.LSTM", 1, lambda: swap(lambda row: True)),
        _Target("LSTM on ragged batches up to 128 units, at worst, times nn.LSTM", 2.5, lambda: swap(ragged)),
        _Target("int8 LSTM at its worst size, times ONNX Runtime's", 1.2, lambda: deployed("int8")),
        _Target("int8 LSTM at batch 1, at worst, times ONNX Runtime's", 2, lambda: deployed("int8", 1)),
        _Target("fp32 LSTM at its worst size, times ONNX Runtime's", 1, lambda: deployed("fp32")),
        _Target(f"{waiting.FIRST}, seconds", 20, lambda: waited(waiting.FIRST, "ms") / 1000, True),
        *(_Target(f"ask {load}, times its quiet time", 3, partial(waited, load), True) for load in waiting.LOADS),
        _Target("coattention, times eager", 2.5, lambda: on_cpu("coattn", "ms")),
        _Target("char-CNN, times eager", 10, lambda: on_cpu("charcnn", "ms")),
        _Target("char-CNN, share of eager's memory", 0.25, lambda: 1 / on_cpu("charcnn", "peak_MB"), True),
        _Target("span scorer, times eager", 10, lambda: on_cpu("spans", "ms")),
        _Target("span scorer, share of eager's memory", 0.25, lambda: 1 / on_cpu("spans", "peak_MB"), True),
        *(_Target(f"{what}, times {RELEASE}", goal, partial(against_release, what)) for what, goal in GOALS.items()),
        _Target(f"the main job, times {job.EAGER}", job.GOAL, lambda: results["job"][1]["times_release"]),
        _Target("the main job, dev F1", 73.4, lambda: results["job"][1]["F1"]),
        _Target("answering, times the tuned plain version", 1.7, lambda: step(ANSWERING, "vs_best_unpacked")),
    ]
    both = [
        _Target("training, times the usual plain version", 8 if on_gpu else 2.7, lambda: step(TRAINING, "vs_packed")),
        _Target(
            "training, times the tuned plain version",
            2.5 if on_gpu else 1.7,
            lambda: step(TRAINING, "vs_best_unpacked"),
        ),
        _Target("first step, seconds", 20, lambda: startup(0, "first_step_done_seconds"), True),
        _Target("first step from the cache, seconds", 5, lambda: startup(1, "first_step_done_seconds"), True),
        _Target("peak memory, GB", 3, lambda: max(startup(index, "peak_GB") for index in (0, 1)), True),
        _Target("loader, examples a second", 15_000, lambda: startup(1, "loader_examples_per_second")),
    ]
    return [_row(target) for target in (gpu if on_gpu else cpu) + both]


def _row(target: _Target) -> Row:
    row = {"measure": target.what, "target": f"{'at most' if target.at_most else 'at least'} {target.goal:g}"}
    try:
        value = float(target.measure())
    except (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError):
        return row | {"measured": "not measured"}
    met = value <= target.goal if target.at_most else value >= target.goal
    return row | {"measured": value, "met": "yes" if met else "no"}
