"""Each library that would report on its use is told not to, before it is imported."""

import os
import subprocess
import sys

import pytest

SETTINGS = {"onnxruntime": "ORT_DISABLE_TELEMETRY", "huggingface_hub": "HF_HUB_DISABLE_TELEMETRY"}
# It ends at the library's import, so nothing is loaded or sent.
WATCH = """
import os, sys
def hear(event, arguments):
    if event == "import" and arguments[0] == {!r}:
        print(os.environ.get({!r}), flush=True)
        os._exit(0)
sys.addaudithook(hear)
"""


@pytest.mark.parametrize(
    ("library", "program"),
    [
        ("huggingface_hub", "from reader.data.hub import fetch; fetch('a/b', [], 'model')"),
        ("huggingface_hub", "from reader.data.download import fetch_defaults; fetch_defaults(squad=True, glove=False)"),
        ("huggingface_hub", "from reader.encoder.embedding import Embedder; Embedder()"),
        ("onnxruntime", "import bench, onnxruntime"),
        ("onnxruntime", "import tests, onnxruntime"),
    ],
)
def test_telemetry_is_off_before_the_import(library, program, tmp_path):
    pytest.importorskip("onnx" if library == "onnxruntime" else "tantivy")
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS.values()}
    command = [sys.executable, "-c", WATCH.format(library, SETTINGS[library]) + program]
    done = subprocess.run(command, env=environment | {"FUSED_READER_CACHE": str(tmp_path)}, capture_output=True)
    assert done.stdout.split() == [b"1"], done.stderr


def test_a_hub_client_that_was_imported_first_is_told_too(monkeypatch):
    from huggingface_hub import constants

    from reader.data.hub import fetch

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: str(constants.HF_HUB_DISABLE_TELEMETRY))
    assert fetch("a/b", [], "model").name == "True"
