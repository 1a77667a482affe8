"""Running commands: one for a limited time, so that nothing it started outlives it, or many side by side."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import torch

ONE_THREAD = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
_GPU_BYTES_EACH = 4 << 30
_GRACE = 2  # seconds for an interrupted Python to print its traceback


def benchmark(name: str, *flags: str) -> list[str]:
    return [sys.executable, "-m", "bench", name, *flags]


def fresh() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def sanitizer() -> str | None:
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)


def workers() -> int:
    """How many processes may run side by side: one for each core, as far as the GPU's memory allows."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    room = torch.cuda.get_device_properties(0).total_memory // _GPU_BYTES_EACH if torch.cuda.is_available() else cores
    return max(1, min(cores, room))


def on_one_core(command: Sequence[str], **variables: str) -> tuple[int, str]:
    """Run a command on one thread, in this process's group. Returns its exit status and all its output."""
    environment = os.environ | ONE_THREAD | variables
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment)
    return done.returncode, done.stdout.decode(errors="replace")


def limited(command: Sequence[str], log: Path, seconds: float) -> int | None:
    """Run a command with its output in `log`, and end it and its children within `seconds`.

    Returns the exit status, or None if it was still running `_GRACE` before its time was up.
    """
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}
    with log.open("wb") as file:  # a pipe would stay open for as long as any child lived
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=environment, process_group=0
        )
    try:
        return process.wait(seconds - _GRACE)
    except subprocess.TimeoutExpired:
        return None
    finally:
        _end(process)


def last_words(status: int, output: str) -> str:
    """Why a command failed, in a line."""
    if status < 0:
        return f"ended by a signal ({signal.strsignal(-status)})"
    lines = output.strip().splitlines()
    named = [line for line in lines if re.match(r"[\w.]*[Ee]rror: ", line)]  # CUDA's errors end in lines of advice
    return (named or lines or [f"exit status {status}"])[-1][:300]


def _end(process: subprocess.Popen[bytes]) -> None:
    """Interrupt and then kill a process and its descendants.

    Each wait has a limit, as one stuck in a driver lingers.
    """
    if sys.platform == "win32":
        process.kill()
        return
    groups = _groups(process.pid)
    for number in (signal.SIGINT, signal.SIGKILL):
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE / 2)


def _groups(leader: int) -> set[int]:
    """The process group of `leader` and, where /proc shows them, those that its descendants have started."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parents[int(path.name)] = int((path / "stat").read_bytes().rpartition(b")")[2].split()[1])
    family = {leader}  # a group's id is its leader's pid
    while children := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= children
    return family
