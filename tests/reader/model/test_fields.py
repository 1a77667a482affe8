import json
import shutil
from pathlib import Path

import pytest

from reader import Reader
from reader.errors import InputError
from reader.model.fields import Field, own_fields
from reader.model.folder import FIELDS

STORED = Path(__file__).parents[2] / "stored"
VERSION_1 = STORED / "fields-1"


def test_fields_of_version_1_open_and_are_saved_and_replaced_with_their_model(tmp_path):
    plain = Reader.from_pretrained(STORED / "version-3")
    plain.save_pretrained(tmp_path / "first")
    shutil.copy(VERSION_1 / FIELDS, tmp_path / "first")
    Reader.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "second")
    assert own_fields(tmp_path / "second") == (Field("When was it signed?", "date", (-4.5, 2.0), (0.0, 2.4, 1.1)),)

    (tmp_path / "second" / "notes.txt").write_text("mine")
    plain.save_pretrained(tmp_path / "second", overwrite=True)
    assert own_fields(tmp_path / "second") == () and (tmp_path / "second" / "notes.txt").exists()
    with pytest.raises(InputError, match="expected a folder"):
        plain.save_pretrained(tmp_path / "second" / "notes.txt", overwrite=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "colour"}, "kind must be"),
        ({"question": " "}, "is empty"),
        ({"thresholds": ["high"]}, "expected a number"),
        ({"thresholds": 3}, "damaged"),
        ({"penalties": []}, "expected 3"),
        ({"format_version": 2}, "newer"),
    ],
)
def test_damaged_or_newer_fields_are_refused_by_name(tmp_path, change, message):
    stored = json.loads((VERSION_1 / FIELDS).read_text())
    (tmp_path / FIELDS).write_text(json.dumps(stored | change | {"fields": [stored["fields"][0] | change]}))
    with pytest.raises(InputError, match=f"{FIELDS}.*{message}"):
        own_fields(tmp_path)
