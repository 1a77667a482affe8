"""The weights of `ask`'s score travel with a model."""

import json

import pytest

from reader import InputError, Reader
from reader.model.calibration import bundled_calibration
from reader.model.folder import CALIBRATION
from tests.reader import toy

STORED = toy.INPUTS.parent / "stored"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_model_with_none_takes_the_bundled_models(version):
    qa = Reader.from_pretrained(STORED / f"version-{version}")
    assert (qa._weights(False), qa._weights(True)) == bundled_calibration()


def test_a_models_own_is_used_saved_and_replaced_with_it(model, colours, tmp_path):
    default, thorough = bundled_calibration()
    own = bundled_calibration()._replace(default=default._replace(threshold=0.9))
    plain = Reader.from_pretrained(model)
    plain.save_pretrained(first := tmp_path / "first")
    (first / CALIBRATION).write_bytes(own.as_bytes())
    Reader.from_pretrained(first).save_pretrained(second := tmp_path / "second")
    assert [Reader.from_pretrained(second)._weights(x) for x in (False, True)] == [own.default, thorough]
    plain.save_pretrained(second, overwrite=True)
    toy.train(first, colours, "--max-steps", 1, "--overwrite")
    assert Reader.from_pretrained(first)._weights(False) == Reader.from_pretrained(second)._weights(False) == default


def test_a_damaged_or_newer_one_is_refused(model, tmp_path):
    Reader.from_pretrained(model).save_pretrained(tmp_path)
    sound = json.loads(bundled_calibration().as_bytes())
    for change, message in [
        ({"format_version": 99}, "is newer than"),
        ({"default": {}}, "it lacks 'order'"),
        ({"default": []}, "is damaged"),
        ({"default": sound["default"] | {"threshold": float("nan")}}, "expected a number"),
    ]:
        (tmp_path / CALIBRATION).write_text(json.dumps(sound | change))
        with pytest.raises(InputError, match=f"{CALIBRATION}.*{message}"):
            Reader.from_pretrained(tmp_path)
