"""Training, caches and outputs, under Windows' rule that an open file cannot be deleted or replaced."""

import shutil
import threading

import pytest

from reader import InputError, Reader, predict, train
from reader.data.cache import cached_vocabulary
from reader.formats import storage
from reader.training import run_folder
from reader.training.checkpoint import Checkpoint
from tests import windows
from tests.reader import toy


@pytest.fixture
def old(tmp_path, model):
    return shutil.copytree(model, tmp_path / "run")


@pytest.fixture
def refused(monkeypatch, model):
    return windows.imitate(monkeypatch)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("reader.training.logs.draw_curves", lambda lines: b"picture")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*") if path.suffix in (".json", ".safetensors")}


def test_a_write_waits_for_a_reader_and_else_names_the_file_and_keeps_it(tmp_path, refused, monkeypatch):
    (path := tmp_path / "out.json").write_bytes(b"old")
    with path.open("rb") as reader:
        with pytest.raises(OSError, match="open in another program.*out.json'"):
            storage.write_file(path, b"new")
        assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]
        monkeypatch.setattr(storage, "_PATIENCE_SECONDS", 60)
        threading.Timer(0.1, reader.close).start()
        storage.write_file(path, b"new")
    assert path.read_bytes() == b"new"


def test_an_output_that_is_open_is_refused_before_the_work(tmp_path, colours, refused):
    with (out := tmp_path / "out.json").open("wb"), pytest.raises(InputError, match="out.json: it is open in another"):
        predict.main([str(tmp_path / "absent"), "--data", str(colours), "--out", str(out)])


def test_a_model_is_replaced_whole_or_not_at_all(tmp_path, model, refused):
    qa, folder = Reader.from_pretrained(model), tmp_path / "saved"
    qa.save_pretrained(folder)
    Reader.from_pretrained(folder).save_pretrained(folder, overwrite=True)  # an open model holds none of its files
    before = {path: path.stat().st_ino for path in folder.iterdir()}
    with (folder / "config.json").open("rb"), pytest.raises(OSError, match="config.json"):
        qa.save_pretrained(folder, overwrite=True)
    assert {path: path.stat().st_ino for path in folder.iterdir()} == before


def test_a_stale_copy_in_the_cache_is_erased_while_it_is_open(tmp_path, refused, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    (vectors := tmp_path / "vectors.txt").write_text("zqxjvkwpfh 1 0\nwall 0 1\n")
    cached_vocabulary(vectors, None)
    (copy,) = tmp_path.glob("cache/prepared/*.npz")
    assert b"zqxjvkwpfh" in copy.read_bytes()
    vectors.write_text("door 1 0\nwall 0 1\n")
    with copy.open("rb"):
        cached_vocabulary(vectors, None)
    assert b"zqxjvkwpfh" not in copy.read_bytes()
    cached_vocabulary(vectors, None)
    assert not copy.exists()


def test_training_holds_no_file_that_it_replaces(old, colours, refused, no_pictures):
    toy.train(old, colours, "--overwrite", "--max-steps", 2)
    train.main(["--resume", "--out", str(old), "--max-steps", "3"])
    assert Checkpoint.load(old).progress.step == 3 and not list(old.glob(".*"))
    assert set(refused) <= {run_folder.LOCK, ".lock"}  # which filelock tries to delete, and can do without


def test_viewers_of_the_curves_and_the_events_do_not_end_a_run(old, colours, refused, no_pictures, monkeypatch):
    pytest.importorskip("tensorboard")
    (old / "curves.png").touch()
    (events,) = old.glob("tensorboard/*")
    viewed, replace_run = [(old / "curves.png").open("rb"), events.open("rb")], run_folder.replace_run

    def watched(folder):
        viewed.append(next(folder.glob(".new-run/tensorboard/*")).open("rb"))
        replace_run(folder)

    monkeypatch.setattr(run_folder, "replace_run", watched)
    toy.train(old, colours, "--overwrite", "--max-steps", 2, "--log-every", 1)
    assert Checkpoint.load(old).progress.step == 2 and len(viewed) == 3 and not any(events.read_bytes())
    for file in viewed:
        file.close()


def test_a_model_that_is_open_stays_whole_and_so_does_the_run_that_would_replace_it(old, colours, refused, no_pictures):
    (old / "ask-calibration.json").write_text("{}")
    before = contents(old)
    with (old / "model.safetensors").open("rb"), pytest.raises(InputError, match="model.safetensors.*--resume"):
        toy.train(old, colours, "--overwrite", "--max-steps", 2)
    assert contents(old) == before
    train.main(["--resume", "--out", str(old), "--max-steps", "3"])
    assert Checkpoint.load(old).progress.step == 3 and not (old / "ask-calibration.json").exists()
