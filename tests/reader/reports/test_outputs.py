"""Each command replaces what it wrote itself, and anything else only when it is told to."""

import json
import shutil

import pytest

from reader import InputError, analyze
from tests.reader import toy

ONE = "--question", "Which colour?", "--context", "a red wall"
COMMANDS = {
    "ask.html": ("ask", "{notes}", "--model", "{model}", "--question", "Which colour?", "--html"),
    "predict.html": ("predict", "{model}", *ONE, "--html"),
    "answer.json": ("predict", "{model}", *ONE, "--out"),
    "answers.json": ("predict", "{model}", *ONE, "--top-k", "2", "--out"),
    "predictions.json": ("predict", "{model}", "--data", "{data}", "--out"),
    "nbest.json": ("predict", "{model}", "--data", "{data}", "--nbest-out"),
    "misses.html": ("analyze", "{data}", "--predictions", "{guesses}", "--html"),
    **{f"lengths.{kind}": ("analyze", "{data}", "--out") for kind in ("png", "svg", "pdf", "jpg")},
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_users_file_survives(name, model, colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (notes := tmp_path / "notes.txt").write_text("a red wall")
    (guesses := tmp_path / "guesses.json").write_text(theirs := json.dumps({"q0": "red"}, indent=2))
    module, *flags = COMMANDS[name]
    command = pytest.importorskip(f"reader.{module}")
    flags = [flag.format(model=model, data=colours, notes=notes, guesses=guesses) for flag in flags] + [name]
    (path := tmp_path / name).write_text(theirs)
    with pytest.raises(InputError, match=f"{name} exists, and this command did not write it"):
        command.main(flags)
    assert path.read_text() == theirs
    command.main([*flags, "--overwrite"])
    written = path.stat().st_ino
    command.main(flags)
    assert path.read_bytes() != theirs.encode() and path.stat().st_ino != written


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    ("name", "file"),
    [("answer.json", "ask-calibration.json"), ("ask.html", "model.safetensors"), ("misses.html", "config.json")],
)
def test_overwrite_never_writes_a_models_file(name, file, linked, model, colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (notes := tmp_path / "notes.txt").write_text("a red wall")
    (guesses := tmp_path / "guesses.json").write_text('{"q0": "red"}')
    folder = shutil.copytree(model, tmp_path / "model")
    before, out = {x: x.read_bytes() for x in folder.glob("*.*")}, folder / file
    if linked:
        (out := tmp_path / "link").symlink_to(folder / file)
    module, *flags = COMMANDS[name]
    flags = [flag.format(model=folder, data=colours, notes=notes, guesses=guesses) for flag in flags]
    with pytest.raises(InputError, match="cannot write"):
        pytest.importorskip(f"reader.{module}").main([*flags, str(out), "--overwrite"])
    assert {x: x.read_bytes() for x in folder.glob("*.*")} == before


def test_analyze_reports_and_leaves_a_picture_of_its_usual_name(colours, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lengths.png").write_bytes(b"\x89PNG mine")
    analyze.main([str(colours)])
    shown = capsys.readouterr()
    assert "45 answered" in shown.out and "did not write lengths.png" in shown.err
    assert (tmp_path / "lengths.png").read_bytes() == b"\x89PNG mine"


def test_training_sweeps_only_its_own_partial_files(colours, tmp_path):
    (tmp_path / ".thesis.docx.partial").write_text("mine")
    toy.train(tmp_path, colours, "--max-steps", 0)
    assert (tmp_path / ".thesis.docx.partial").read_text() == "mine"
