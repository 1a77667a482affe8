import json
import subprocess
import sys
from pathlib import Path

import pytest

from reader.errors import InputError
from reader.evaluate import main
from reader.formats.predictions import load_predictions

ROOT = Path(__file__).parents[2]
INPUTS = ROOT / "tests" / "inputs"


@pytest.mark.parametrize(
    ("data", "system", "expected", "report"),
    [
        ("dev-v1.1", "match-lstm-ensemble", {"exact_match": 67.635, "f1": 76.756}, False),
        ("dev-v1.1", "logistic-regression", {"exact_match": 40.142, "f1": 50.982}, True),
        ("dev-v2.0", "bert-single", {"exact": 78.742, "f1": 81.775, "total": 11_873, "NoAns_total": 5945}, False),
    ],
)
def test_published_predictions(real_data, capsys, data, system, expected, report):
    main([str(real_data / f"{data}.json.gz"), str(real_data / "predictions" / f"{data}.{system}.json.gz")])
    out, err = capsys.readouterr()
    assert {key: round(json.loads(out)[key], 3) for key in expected} == expected
    assert ("13 examples: prediction is missing" in err) == report


def test_whatever_shapes_the_score_is_reported(tmp_path, capsys):
    rows = ["question,context,answer,start", "q,x y,y,0", ",x y,y,2", "q,x y,,", "q,x y,y,2", "q,x y,y,2"]
    (tmp_path / "data").write_text("\n".join(rows))
    (tmp_path / "predictions").write_text(json.dumps(dict.fromkeys("12349", "y")))
    main([str(tmp_path / "data"), str(tmp_path / "predictions")])
    out, err = capsys.readouterr()
    assert json.loads(out) == {"exact_match": 50, "f1": 50}
    for line in (
        "nearest match (id 1)",
        "question is empty (id 2)",
        "counts as missing (id 2)",
        "unlabelled (id 3)",
        "prediction is missing (id 5)",
        "not in the data (id 9)",
    ):
        assert line in err


@pytest.mark.parametrize("name", ["clean.json", "expected.json", "flat.jsonl", "sheet.csv"])
def test_other_files_are_not_predictions(name):
    with pytest.raises(InputError, match=f"{name}: expected predictions"):
        load_predictions(INPUTS / name)


def test_the_command_fails_with_one_line():
    command = [sys.executable, "-m", "reader.evaluate", INPUTS / "clean.json", "absent.json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "error: absent.json: No such file or directory\n")
