"""The weights of `ask`'s score travel with a model."""

import json

import pytest

from reader import InputError, Reader
from reader.model.calibration import Calibration, Mode, bundled_calibration, own_calibration
from reader.model.folder import CALIBRATION
from tests.reader import toy

STORED = toy.INPUTS.parent / "stored"
DEFAULT = Mode(thorough=False, words_only=False)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_model_with_none_takes_the_bundled_models(version):
    qa = Reader.from_pretrained(STORED / f"version-{version}")
    weights = bundled_calibration().weights
    assert len(weights) == 4 and {mode: qa._own_calibration().current(mode) for mode in weights} == weights


def test_a_models_own_is_used_saved_and_replaced_with_it(model, colours, tmp_path):
    default = bundled_calibration().current(DEFAULT)
    own = Calibration({DEFAULT: default._replace(threshold=0.9)}, {DEFAULT: default._replace(constant=1)})
    plain = Reader.from_pretrained(model)
    plain.save_pretrained(first := tmp_path / "first")
    (first / CALIBRATION).write_bytes(own.as_bytes())
    Reader.from_pretrained(first).save_pretrained(second := tmp_path / "second")
    assert own_calibration(second) == own and own.current(DEFAULT).constant == 1
    plain.save_pretrained(second, overwrite=True)
    toy.train(first, colours, "--max-steps", 1, "--overwrite")
    assert own_calibration(first) is own_calibration(second) is None


def test_a_damaged_or_newer_one_is_refused(model, tmp_path):
    Reader.from_pretrained(model).save_pretrained(tmp_path)
    sound = json.loads(bundled_calibration().as_bytes())
    for change, message in [
        ({"format_version": 99}, "is newer than"),
        ({"default": {}}, "it lacks 'order'"),
        ({"default": []}, "is damaged"),
        ({"refitted": 3}, "is damaged"),
        ({"thorugh": sound["default"]}, "got 'thorugh'"),
        ({"format_version": 1, "thorough": {}}, "it lacks 'order'"),
        ({"default": sound["default"] | {"threshold": float("nan")}}, "expected a number"),
    ]:
        (tmp_path / CALIBRATION).write_text(json.dumps(sound | change))
        with pytest.raises(InputError, match=f"{CALIBRATION}.*{message}"):
            Reader.from_pretrained(tmp_path)
