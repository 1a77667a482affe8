"""A run loses none of the files that it finds."""

import errno
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from reader import InputError, Reader, train
from reader.formats.storage import cache_folder
from reader.training import job, run_folder
from reader.training.checkpoint import Checkpoint
from tests.reader import toy


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def old(tmp_path, model):
    return shutil.copytree(model, tmp_path / "run")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "run.json", "metrics.jsonl"])
def test_another_programs_file_is_not_taken_for_a_run(tmp_path, colours, name):
    (tmp_path / name).write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match=f"{name}, which is damaged or another program's"):
        toy.train(tmp_path, colours, "--overwrite")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_empty_out_is_refused(colours):
    with pytest.raises(InputError, match="--out is empty"):
        toy.train("", colours)


def test_overwriting_replaces_our_tensorboard_files_alone(old, colours):
    (old / "tensorboard").mkdir(exist_ok=True)
    ours, theirs = set((old / "tensorboard").iterdir()), old / "tensorboard" / "events.out.tfevents.theirs"
    theirs.write_text("precious")
    toy.train(old, colours, "--overwrite", "--max-steps", 8, "--log-every", 1)  # the first epoch ends at step 6
    assert theirs.read_text() == "precious" and not any(path.exists() for path in ours)
    assert bool(ours) == bool(find_spec("tensorboard"))
    assert [line["step"] for line in toy.metrics(old, "loss")] == list(range(1, 9))
    assert Checkpoint.load(old).progress.step == 8 and not list(old.glob(".*"))


@pytest.mark.parametrize("fault", ["--lr=1e39", "--hidden-size=8000", "disk"])
def test_the_old_model_stays_until_a_new_one_is_sound(old, colours, monkeypatch, fault):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(old)
    if fault == "disk":
        monkeypatch.setattr("reader.training.keeper.save_weights", full)
    if "hidden" in fault:  # whether so large a request fails at once depends on the machine
        monkeypatch.setattr("reader.training.loop.Network", lambda *_: bytearray(1 << 60))
    with pytest.raises((InputError, OSError), match="keeps the earlier run|out of memory|No space"):
        toy.train(old, colours, "--overwrite", *[fault] * (fault != "disk"))
    assert contents(old) == before


def test_a_replacement_that_was_cut_short_is_finished(old, colours, monkeypatch):
    def killed(folder):
        (folder / run_folder._PROVEN / "config.json").replace(folder / "config.json")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run_folder, "_move_in", killed)
        patch.setattr("reader.training.logs.find_spec", lambda name: None)
        toy.train(old, colours, "--overwrite", "--max-steps", 2)
    train.main(["--resume", "--out", str(old), "--max-steps", "3"])
    assert Checkpoint.load(old).progress.step == 3 and Reader.from_pretrained(old)("Which?", "a red wall")["answer"]


def test_a_run_that_finished_while_another_started_is_kept(tmp_path, colours, model, monkeypatch):
    monkeypatch.setattr(job, "keep_freed_memory", lambda: shutil.copytree(model, tmp_path, dirs_exist_ok=True))
    with pytest.raises(InputError, match="while this one was starting"):
        toy.train(tmp_path, colours)
    assert contents(tmp_path) == contents(model)


def test_a_closed_pipe_does_not_end_a_run(tmp_path, colours):
    command = [sys.executable, "-m", "reader.train", *toy.flags(tmp_path, colours, "--max-steps", 5, "--log-every", 1)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert (process.returncode, Checkpoint.load(tmp_path).progress.step) == (0, 5)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"cut")])
def test_resuming_says_that_the_best_model_is_lost(tmp_path, colours, capsys, damage):
    toy.train(tmp_path, colours, "--dev", colours, "--epochs", 2, "--lr", 0)
    damage(tmp_path / "model.safetensors")
    train.main(["--resume", "--out", str(tmp_path)])
    assert "from step 6) is lost" in capsys.readouterr().err
    assert Checkpoint.load(tmp_path).progress.best_step == 12 and Reader.from_pretrained(tmp_path)("Which?", "red")


def test_a_damaged_cache_is_rebuilt_and_swept(tmp_path, colours, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    toy.train(tmp_path / "first", colours, "--max-steps", 1)
    (entry,) = (cache_folder() / "prepared").glob("*.npz")
    whole = entry.read_bytes()
    index = whole.index(b"PK\x01\x02")
    for place in (len(whole) // 2, index + 10, index + 33, index + 46):  # data, method, a length, a name
        entry.write_bytes(whole[:place] + b"c" + whole[place + 1 :])
        (partial := entry.with_name(".killed.npz.1.partial")).touch()
        toy.train(tmp_path / "again", colours, "--max-steps", 1, "--overwrite")
        toy.assert_same_state(tmp_path / "first", tmp_path / "again")
        assert not partial.exists()
