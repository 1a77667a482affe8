"""What programs and stored files from earlier releases rely on."""

import inspect
import json
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from reader import Reader, train
from reader.formats.settings import from_toml
from reader.model.config import MODELS
from reader.training.settings import SETTINGS
from tests.reader import toy

STORED = Path(__file__).parents[1] / "stored"

NAMES = {
    "reader": "Reader Documents InputError load_examples load_vectors",
    "reader.metric": "score score_each",
    "fused_kernels": "LSTM BiLSTM char_cnn coattention span_scores quantize",
}
ARGUMENTS = {
    Reader.from_pretrained: "model device backend precision",
    Reader.__call__: """self question context top_k max_answer_len handle_impossible_answer no_answer_threshold
        batch_size""",
    Reader.ask: "self question documents top_k threshold thorough",
}
TOML_KEYS = """train dev sample vectors vector-size init out model hidden-size char-vocab-size char-size char-filters
    char-filter-width max-word-length combine special-tokens activation pool-size max-span fusion-layers max-context
    window-overlap empty-windows crop batch-size optimizer lr lr-schedule warmup-steps dropout l2 weight-decay clip-norm
    seed epochs max-steps minutes max-minutes patience log-every checkpoint-minutes checkpoint-every max-answer-len
    device backend precision cuda-graphs recipe"""
FLAGS = {
    "reader.train": f"config resume overwrite no-cuda-graphs {TOML_KEYS}",
    "reader.predict": """question data jsonl interactive context context-file out nbest-out html top-k max-answer-len
        handle-impossible-answer no-handle-impossible-answer no-answer-threshold batch-size device backend precision""",
    "reader.ask": "question model index top-k threshold json html follow-links overwrite check thorough exclude",
    "reader.evaluate": "help",
    "reader.analyze": "vectors predictions out",
}


def test_public_names_flags_and_keys_remain(tmp_path, capsys):
    for module, names in NAMES.items():
        assert all(callable(getattr(import_module(module), name)) for name in names.split())
    for function, names in ARGUMENTS.items():
        assert list(inspect.signature(function).parameters)[: len(names.split())] == names.split()
    for command, flags in FLAGS.items():
        with pytest.raises(SystemExit):
            import_module(command).main(["--help"])
        assert {f"--{flag}" for flag in flags.split()} <= set(capsys.readouterr().out.replace(",", " ").split())

    stored = json.loads((STORED / "version-3" / "run.json").read_text())["settings"]
    assert {key.replace("-", "_") for key in TOML_KEYS.split()} <= stored.keys() <= SETTINGS.keys()
    given = {key: value for key, value in stored.items() if value is not None}
    (tmp_path / "run.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in given.items()))
    assert from_toml(tmp_path / "run.toml", SETTINGS).keys() == given.keys()


@pytest.mark.parametrize(
    "name", [*(f"version-{n}" for n in range(1, 5)), "unchecked-negatives", *(f"presets/{name}" for name in MODELS)]
)
def test_each_stored_run_still_answers_and_resumes(tmp_path, name):
    """Each was written by the code of its version, the negatives by cf50fee and the presets by efc2adb.

    Never rewrite one.
    """
    folder = shutil.copytree(STORED / name, tmp_path / "run")
    expected = json.loads((folder / "expected.json").read_text())
    found = Reader.from_pretrained(folder, device="cpu")(expected["question"], expected["context"], top_k=3)
    assert found == [result | {"score": pytest.approx(result["score"], rel=1e-4)} for result in expected["answers"]]
    more = "--train", toy.INPUTS / "clean.json", "--max-steps", 4, "--lr", 0.1, "--device", "cpu"
    train.main(["--resume", "--out", str(folder), *map(str, more)])
    assert [line["loss"] for line in toy.metrics(folder, "loss")] == pytest.approx(expected["losses"], rel=1e-4)
