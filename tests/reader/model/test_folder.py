"""Model folders: saving, fetching, and what damage to one says."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from reader import InputError, Reader
from reader.model.folder import FORMAT_VERSION
from reader.training.checkpoint import Checkpoint
from tests.reader import toy

QUESTION, CONTEXT = "Which colour?", "the old wall stood near a green road"


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def poison(folder):
    weights = {name: x * float("nan") for name, x in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: shutil.rmtree(f), "no such model folder"),
        (lambda f: (f / "vectors.safetensors").unlink(), "vectors.safetensors is missing"),
        (lambda f: (f / "config.json").write_text("{"), "config.json"),
        (lambda f: (f / "config.json").write_text('{"model_type": "bert"}'), "format_version"),
        (lambda f: edit_config(f, format_version=FORMAT_VERSION + 1, novelty=1), "is newer.*upgrade"),
        (lambda f: edit_config(f, hidden_size="8"), "hidden_size"),
        (lambda f: edit_config(f, hidden_size=8000), "model.safetensors: it does not fit config.json"),
        (lambda f: edit_config(f, hidden_size=900_000), "config.json: hidden_size is 900,000; the limit is 8,192"),
        (lambda f: edit_config(f, highway_layers=900_000), "the limit is 64"),
        (lambda f: edit_config(f, max_word_length=900_000), "the limit is 1,024"),
        (lambda f: edit_config(f, vector_size=3), "2 dimensions"),
        (lambda f: (f / "model.safetensors").write_bytes((f / "model.safetensors").read_bytes()[:-9]), "damaged"),
        (lambda f: torch.save({"a": torch.ones(1)}, f / "model.safetensors"), "model.safetensors is damaged"),
        (lambda f: shutil.copy(f / "model.safetensors", f / "vectors.safetensors"), "vectors.safetensors is damaged"),
        (poison, "not finite"),
    ],
)
def test_a_damaged_folder_is_named_in_one_line(model, tmp_path, damage, message):
    folder = shutil.copytree(model, tmp_path / "copy")
    damage(folder)
    with pytest.raises(InputError, match=message) as caught:
        Reader.from_pretrained(folder)
    assert "\n" not in str(caught.value)


def test_a_loaded_model_does_not_change_with_its_files(model, tmp_path):
    qa = Reader.from_pretrained(folder := shutil.copytree(model, tmp_path / "copy"))
    before = qa(QUESTION, CONTEXT, top_k=3)
    for path in folder.glob("*.safetensors"):
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
    assert qa(QUESTION, CONTEXT, top_k=3) == before


def test_a_hub_id_fetches_only_the_model_files(model, tmp_path, monkeypatch):
    def download(name, revision, allow_patterns, **_):
        if name != "someone/reader" or revision not in (None, "v2"):
            raise OSError("404")
        return [shutil.copy(path, tmp_path) for file in allow_patterns for path in model.glob(file)] and str(tmp_path)

    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert Reader.from_pretrained("someone/reader")(QUESTION, CONTEXT)["answer"] == "green"
    assert len(list(Path(tmp_path).iterdir())) == 3
    with pytest.raises(InputError, match="someone/else: no such model folder"):
        Reader.from_pretrained("someone/else")
    assert Reader.from_pretrained("someone/reader", revision="v2")(QUESTION, CONTEXT)["answer"] == "green"
    with pytest.raises(InputError, match="for revision v3"):
        Reader.from_pretrained("someone/reader", revision="v3")
    with pytest.raises(InputError, match="only a Hugging Face repository has a revision"):
        Reader.from_pretrained(model, revision="v2")


@pytest.mark.parametrize("name", ["model", "vectors", "checkpoint"])
def test_a_zeroed_stretch_is_noticed(model, tmp_path, name):
    folder = shutil.copytree(model, tmp_path / "copy")
    content = bytearray((folder / f"{name}.safetensors").read_bytes())
    first = 8 + int.from_bytes(content[:8], "little")
    content[first : first + 24] = bytes(24)
    (folder / f"{name}.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.safetensors is damaged: .*checksum"):
        Checkpoint.load(folder) if name == "checkpoint" else Reader.from_pretrained(folder)


def test_a_saved_reader_answers_the_same_and_replaces_nothing_unasked(model, tmp_path):
    qa, saved = Reader.from_pretrained(model), tmp_path / "new" / "saved"
    qa.save_pretrained(str(saved))
    with pytest.raises(InputError, match="overwrite=True"):
        qa.save_pretrained(saved)
    Reader.from_pretrained(saved).save_pretrained(saved, overwrite=True)
    assert Reader.from_pretrained(saved)(QUESTION, CONTEXT, top_k=3) == qa(QUESTION, CONTEXT, top_k=3)
    with pytest.raises(InputError, match="training run"):
        qa.save_pretrained(model, overwrite=True)
    (saved / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="did not write it"):
        qa.save_pretrained(saved, overwrite=True)


def test_a_stored_file_sends_no_control_characters_to_the_terminal(model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "copy\x1b[2J")
    edit_config(folder, **{"\x1b]0;title\x07": 1})
    done = toy.command("reader.predict", folder, "--question", QUESTION, "--context", CONTEXT)
    assert done.returncode == 1 and "title" in done.stderr and done.stderr.rstrip("\n").isprintable()
