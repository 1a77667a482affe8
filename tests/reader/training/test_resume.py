import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import count

import pytest

from reader import InputError, Reader, train
from reader.model.weights import load_tensors, save_tensors
from reader.training import loop, run_folder
from reader.training.checkpoint import Checkpoint
from reader.training.evaluation import Evaluation
from tests.reader import toy

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
STEPS = 40


@pytest.fixture(scope="module")
def options(colours):
    """Dropout, a schedule, windows and a dev file, so that each kind of state matters."""
    schedule = "--lr", 0.01, "--lr-schedule", "linear", "--warmup-steps", 5, "--max-steps", STEPS
    return "--dev", colours, "--dropout", 0.3, "--max-context", 6, "--empty-windows", 1, "--log-every", 3, *schedule


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, colours, options):
    folder = tmp_path_factory.mktemp("unbroken")
    toy.train(folder, colours, *options)
    return folder


def resume(folder, *more):
    return train.main(["--resume", "--out", str(folder), *map(str, more)])


def assert_same_run(folder, unbroken):
    toy.assert_same_state(folder, unbroken)
    logs = [[line | {"seconds": 0} for line in toy.metrics(run, "step")] for run in (folder, unbroken)]
    assert logs[0] == logs[1]
    assert (folder / "model.safetensors").read_bytes() == (unbroken / "model.safetensors").read_bytes()
    assert not list(folder.glob(".*"))


def interrupt(folder, arguments, number, lines):
    """Signal a real run once its log has that many lines."""
    log = folder / "metrics.jsonl"
    with subprocess.Popen(
        [sys.executable, "-m", "reader.train", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (log.exists() and log.read_text().count("\n") >= lines):
            time.sleep(0.001)
        process.send_signal(number)
        return process.communicate()[1], process.returncode


@posix
@pytest.mark.parametrize("number", loop.STOP_SIGNALS)
def test_a_signal_writes_a_checkpoint(tmp_path, colours, options, unbroken, number):
    shown, status = interrupt(tmp_path, toy.flags(tmp_path, colours, *options), number, 1)
    assert status == 128 + number and "Traceback" not in shown and "--resume" in shown
    assert 3 <= Checkpoint.load(tmp_path).progress.step < STEPS
    resume(tmp_path)
    assert_same_run(tmp_path, unbroken)


@posix
def test_real_kills_lose_nothing_but_time(tmp_path, colours, options, unbroken):
    arguments = toy.flags(tmp_path, colours, *options, "--checkpoint-every", 2)
    for lines in (2, 5, 9):
        assert interrupt(tmp_path, arguments + ["--resume"] * (lines > 2), signal.SIGKILL, lines)[1] == -signal.SIGKILL
        assert Checkpoint.load(tmp_path).progress.step >= 4
        assert Reader.from_pretrained(tmp_path)("Which?", "a red wall")["answer"]
    with (tmp_path / "metrics.jsonl").open("a") as log:
        log.write('[1]\n{"note": "mine"}\n{"step": 3')
    (tmp_path / ".checkpoint.safetensors.1.partial").write_text("half")
    resume(tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_a_failure_at_each_write_leaves_a_run_that_resumes(tmp_path, colours, monkeypatch):
    monkeypatch.setattr("reader.training.logs.find_spec", lambda name: None)  # the extras would triple the time
    more = "--dev", colours, "--max-steps", 7, "--log-every", 2, "--lr", 0.02
    toy.train(tmp_path / "unbroken", colours, *more)
    for failing in count(1):  # the first write that could fail is that of run.json, before which there is no run
        calls = count()

        def fsync(handle, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                toy.train(tmp_path / str(failing), colours, *more)
                break
            except OSError:
                pass
        resume(tmp_path / str(failing))
        assert_same_run(tmp_path / str(failing), tmp_path / "unbroken")
    assert failing > 10


@posix
def test_a_write_that_really_fails_gets_one_line_and_keeps_the_checkpoint(tmp_path, unbroken):
    import resource

    folder = shutil.copytree(unbroken, tmp_path / "run")
    size = (folder / "checkpoint.safetensors").stat().st_size - 1000
    done = toy.command(
        "reader.train", "--resume", "--out", folder, "--max-steps", 50,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )  # fmt: skip
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1] == f"error: {folder / 'checkpoint.safetensors'}: File too large"
    assert_same_run(folder, unbroken)


def test_max_minutes_stops_resumably_and_is_not_inherited(tmp_path, colours, options, unbroken):
    toy.train(tmp_path, colours, *options, "--max-minutes", 1e-4)
    assert 0 < Checkpoint.load(tmp_path).progress.step < STEPS
    resume(tmp_path)
    toy.assert_same_state(tmp_path, unbroken)


def test_checkpoints_come_by_the_clock(tmp_path, colours, monkeypatch):
    saved = []
    monkeypatch.setattr(Checkpoint, "save", lambda self, folder: saved.append(self.progress.step))
    toy.train(tmp_path, colours, "--max-steps", 3, "--checkpoint-minutes", 0)
    assert saved == [0, 1, 2, 3]


def test_an_evaluation_cut_by_a_signal_is_made_up(tmp_path, colours, options, unbroken, monkeypatch):
    def signalled(*arguments, answer=Evaluation.answers):
        signal.raise_signal(signal.SIGTERM)
        return answer(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Evaluation, "answers", signalled)
        assert toy.train(tmp_path, colours, *options) == 128 + signal.SIGTERM
    assert not toy.metrics(tmp_path, "dev_f1")
    resume(tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_the_best_score_outlives_a_resume(tmp_path, unbroken, monkeypatch):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    monkeypatch.setattr(Evaluation, "__call__", lambda *_: (0, 0))
    resume(folder, "--max-steps", STEPS + 2)
    assert toy.metrics(folder, "dev_f1")[-1]["step"] == STEPS + 2
    assert (folder / "model.safetensors").read_bytes() == (unbroken / "model.safetensors").read_bytes()


def test_a_used_folder_needs_resume_or_overwrite(tmp_path, colours, unbroken):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--resume.*--overwrite"):
        toy.train(folder, colours)
    with pytest.raises(InputError, match="holds no checkpoint"):
        resume(tmp_path / "elsewhere")
    toy.train(folder, colours, "--overwrite", "--max-steps", 1, "--log-every", 1)
    assert [line["step"] for line in toy.metrics(folder, "step")] == [1]
    assert (folder / "notes.txt").read_text() == "mine"


@posix
def test_two_runs_cannot_share_a_folder(tmp_path, colours):
    with run_folder.exclusive(tmp_path), pytest.raises(InputError, match="another run"):
        toy.train(tmp_path, colours)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--hidden-size", 9], "--hidden-size 8, not 9"),
        (["--batch-size", 4, "--seed", 1], "--batch-size 8, not 4; --seed 0, not 1"),
        (["--train", toy.INPUTS / "clean.json"], "--train .*clean.json differs"),
        (["--dev", toy.INPUTS / "clean.json"], "--dev .*clean.json differs"),
        (["--vectors", toy.INPUTS / "vectors-clean.txt"], "--vectors .*vectors-clean.txt differs"),
    ],
)
def test_resuming_something_else_names_the_difference(unbroken, more, message):
    with pytest.raises(InputError, match=message):
        resume(unbroken, *more)


def test_a_newer_or_damaged_checkpoint_is_refused(tmp_path, unbroken):
    path = shutil.copytree(unbroken, tmp_path / "run") / "checkpoint.safetensors"
    save_tensors(path, load_tensors(path)[0], {"run": json.dumps({"format_version": 5})})
    with pytest.raises(InputError, match="version 5 is newer"):
        resume(path.parent)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="checkpoint.safetensors is damaged"):
        resume(path.parent)
