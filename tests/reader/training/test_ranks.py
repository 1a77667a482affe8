"""Two CPU ranks under torchrun, over loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from reader.training.checkpoint import Checkpoint
from tests.reader import toy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


def torchrun(arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    command = [*launcher, "--master-port", str(port), "-m", "reader.train", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})


def finish(process):
    shown = process.communicate(timeout=120)[1]
    assert process.returncode == 0, shown
    return shown


def test_two_ranks_follow_one_process_and_resume(tmp_path):
    # Batches of 7, 7 and 1: uneven shares, and a rank with none. SGD would show a gradient of the wrong scale.
    data = toy.colour_file(tmp_path / "data", 15)
    more = "--dev", data, "--batch-size", 7, "--dropout", 0, "--optimizer", "sgd", "--lr", 0.3, "--log-every", 1
    toy.train(tmp_path / "one", data, *more, "--epochs", 3)
    shown = finish(torchrun(toy.flags(tmp_path / "two", data, *more, "--epochs", 1)))
    assert shown.count("on 2 ranks") == 1
    finish(torchrun(["--resume", "--out", str(tmp_path / "two"), "--epochs", "3"]))

    one, two = (load_file(tmp_path / name / "checkpoint.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(two, one)
    logs = [[line | {"seconds": 0} for line in toy.metrics(tmp_path / name, "step")] for name in ("one", "two")]
    assert logs[1] == [pytest.approx(line, rel=1e-5) for line in logs[0]]


def test_a_signal_to_one_rank_stops_both_at_one_step(tmp_path, colours):
    process = torchrun(toy.flags(tmp_path, colours, "--max-steps", 100_000, "--log-every", 1, "--max-minutes", 1))
    log = tmp_path / "metrics.jsonl"
    while process.poll() is None and not (log.exists() and log.stat().st_size):
        time.sleep(0.01)
    (second,) = (
        int(status.parent.name) for status in Path("/proc").glob("[0-9]*/status") if is_second_rank(status, process.pid)
    )
    os.kill(second, signal.SIGTERM)
    assert "stopped by SIGTERM" in process.communicate(timeout=120)[1]
    assert Checkpoint.load(tmp_path).progress.step == toy.metrics(tmp_path, "loss")[-1]["step"]


def is_second_rank(status, launcher):
    try:
        return (
            f"PPid:\t{launcher}\n" in status.read_text() and b"\0RANK=1\0" in (status.parent / "environ").read_bytes()
        )
    except OSError:  # some other process ended meanwhile
        return False
