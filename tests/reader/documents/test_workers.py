"""The workers that read files, and Ctrl-C, which a terminal sends to every process of the command while they start."""

import gc
import subprocess
import sys
from pathlib import Path

import pytest

from reader.documents import workers

# The signal comes when a worker's interpreter is running, and before the parent has told it what to do. Another thread
# is there to receive it, as NumPy's and tqdm's are.
INTERRUPTED = """
import os, signal, sys, threading, time
from loky.backend import fork_exec
from reader import Documents
from reader.errors import run_command

def has_handler(process):
    status = dict(line.split(":", 1) for line in open(f"/proc/{process}/status"))
    return (int(status["SigCgt"], 16) | int(status["SigIgn"], 16)) & 1 << (signal.SIGINT - 1)

def start(*arguments, start=fork_exec.fork_exec, **options):
    worker = start(*arguments, **options)
    while not has_handler(worker):
        time.sleep(0.01)
    os.killpg(0, signal.SIGINT)
    time.sleep(0.3)
    return worker

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
fork_exec.fork_exec = start
run_command(lambda: len(Documents(sys.argv[1])))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it watches the workers in /proc")
def test_an_interrupt_while_the_workers_start_prints_nothing(folder):
    command = [sys.executable, "-c", INTERRUPTED, folder]
    # The pipes close only when every process has ended. The command has a process group of its own.
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_the_collector_is_paused_only_in_a_worker_and_only_while_it_reads_a_table(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 1)
    paths = [Path(name) for name in ("a.csv", "b.pdf", "c.xlsx", "d.txt")]
    assert list(workers.read_all(paths, lambda _: gc.isenabled())) == [False, True, False, True]
    assert gc.isenabled()
