"""The main job, a whole run of `reader.train --model fast`, by this checkout and by an earlier commit.

A machine's speed drifts over so long a run. So both run at once, and all but one is suspended: they take turns of a few
seconds, and each is timed over its own turns, from start to exit. Caches are already filled. This needs POSIX signals.
"""

import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from bench import checkouts, harness
from bench.results import Row
from reader import InputError, Reader, load_examples
from reader.errors import run_command
from reader.metric import percentages, score_each

STEPS, GOAL = 4652, 2
EAGER = "efc2adb"  # the last commit with no CPU kernels
_TURN = 2  # seconds. The earlier commit's is GOAL times as long, so that the two end at about the same time


def in_turns(processes: Sequence[subprocess.Popen[str]], turns: Sequence[float]) -> list[float]:
    """The seconds that each process took."""
    seconds = [0.0] * len(processes)
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    while running := [index for index, process in enumerate(processes) if process.returncode is None]:
        for index in running:
            process, began = processes[index], time.perf_counter()
            process.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(turns[index])
            process.send_signal(signal.SIGSTOP)
            seconds[index] += time.perf_counter() - began
    return seconds


def rows(commit: str, train: Path, dev: Path, vectors: Path, steps: int) -> Iterator[Row]:
    examples = load_examples(dev)
    job = "-m", "reader.train", "--model", "fast", "--train", train.resolve(), "--vectors", vectors.resolve()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        trees = checkouts.extract(commit, Path(name) / "release"), checkouts.HERE
        folders, processes = [Path(name) / "theirs", Path(name) / "ours"], []
        for tree in trees:
            checkouts.python(tree, *job, "--max-steps", 2, "--out", Path(name) / "first", "--overwrite")
        for tree, folder in zip(trees, folders, strict=True):
            log = stack.enter_context(folder.with_suffix(".log").open("w"))
            processes.append(checkouts.start(tree, *job, "--max-steps", steps, "--out", folder, output=log))
            stack.callback(processes[-1].kill)
        times = in_turns(processes, (GOAL * _TURN, _TURN))

        for code, process, folder, seconds in zip((commit, "this"), processes, folders, times, strict=True):
            if process.returncode:
                raise InputError(f"training failed: {folder.with_suffix('.log').read_text()[-300:]}")
            answers = Reader.from_pretrained(folder)([x.question for x in examples], [x.context for x in examples])
            found = {example.id: answer["answer"] for example, answer in zip(examples, answers, strict=True)}
            exact, f1 = percentages(score_each(examples, found))
            row = {"code": code, "steps": steps, "minutes": seconds / 60, "times_release": times[0] / seconds}
            yield row | {"EM": exact, "F1": f1}


def main() -> int:
    parser = checkouts.parser(__doc__, EAGER)
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()
    return harness.record("job", rows(args.against, args.train, args.dev, args.vectors, args.steps), args.out)


if __name__ == "__main__":
    run_command(main)
