"""Extracting with examples: what the command does around learning, and the readers that it leaves."""

import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

from reader import InputError, Reader
from reader.model.fields import Field
from tests.reader.extraction.conftest import FERRIES, WHEN, WHO, rows_of

ROOT = Path(__file__).parents[3]
LEARN = "docs", "--examples", "docs/examples.csv", "--save-model", "kept", "--out", "table.csv"


@pytest.fixture
def lessons(ferries, monkeypatch):
    """The examples of each time that it learned. That takes seconds, so here a reader learns only the questions."""
    taught = []

    def learn(self, examples):
        taught.append(examples)
        return Reader(self._scorer, fields=tuple(map(Field, examples.questions))), "the report"

    monkeypatch.setattr(Reader, "_learn", learn)
    (ferries / "examples.csv").write_text(
        f"file,{WHO},checked\nalder.txt,LIND,x\nbirch.txt,Nobody Ltd,x\ncedar.txt,,x\nelm.txt,Wrong,\n"
    )
    return taught


def test_corrected_rows_keep_the_users_values_and_their_marks(run, lessons, capsys):
    run(*LEARN, "-q", WHEN, "-q", WHO, "--out", "table.html")
    titles, *rows = rows_of("table.csv")
    assert titles[1:3] == [WHO, WHEN] and len(rows) == len(FERRIES)
    assert [row[1:4] for row in rows[:4]] == [
        ["Lind", "2004", "yes"],
        ["Nobody Ltd", "1998", "yes"],
        ["", "2011", "yes"],
        ["Quay Works", "1987", ""],
    ]
    said = capsys.readouterr().err
    assert "the 3 marked rows, and not from the other 1" in said and "the report" in said
    assert "not found in the file" in Path("table.html").read_text("utf-8")
    run("docs/fir.txt", "--model", "kept", "--out", "later.csv")
    assert [row[1] for row in rows_of("later.csv")] == [WHO, "Norden Docks"]
    with pytest.warns(UserWarning, match="learned other questions"):
        run("docs/fir.txt", "--model", "kept", "-q", WHEN)
    with pytest.raises(InputError, match="kept already holds a model"):
        run(*LEARN[:-1], "other.csv")
    assert len(lessons) == 1


def test_a_stopped_run_learns_again_only_if_the_examples_changed(run, stop, read, lessons, ferries, capsys):
    stop(*LEARN)
    if os.name == "posix":
        assert {path.stat().st_mode & 0o077 for path in Path(".table.csv.work").rglob("*")} == {0}
    (ferries / "cedar.txt").write_text("The ferry was sold.")
    stop(*LEARN)
    assert len(lessons) == 2
    capsys.readouterr()
    run(*LEARN)
    assert len(lessons) == 2 and "the report" in capsys.readouterr().err
    assert read[3:] == ["elm.txt", "fir.txt", "hazel.txt"]  # after the three examples
    assert sorted(os.listdir()) == ["docs", "kept", "table.csv"]


def test_a_reader_that_has_just_learned_can_be_pickled_and_saved(qa, read, ferries, capsys, monkeypatch):
    monkeypatch.setattr("reader.extraction.learning._MOST_STEPS", 10)
    rows = [f"docs/{name}.txt,{yard.split()[0].lower()}" for name, (yard, _) in list(FERRIES.items())[:5]]
    Path("examples.csv").write_text("\n".join([f"file,{WHO}", *rows]))
    before = list(qa.extract(WHO, "docs"))
    tuned = qa.learn("examples.csv")
    assert WHO in capsys.readouterr().err and list(qa.extract(WHO, "docs")) == before
    after = list(tuned.extract(None, "docs"))
    assert after[-1]["fields"][WHO][0]["answer"] == "Fenwyke" != before[-1]["fields"][WHO][0]["answer"]
    tuned.save_pretrained("kept")
    for copy in pickle.loads(pickle.dumps(tuned)), Reader.from_pretrained("kept"):
        assert list(copy.extract(None, "docs")) == after


def test_the_dask_example_of_the_docs_runs_on_a_local_cluster(qa, ferries):
    pytest.importorskip("distributed")
    ferries.rename("invoices")
    Reader(qa._scorer, fields=(Field(WHO),)).save_pretrained("invoice-model")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "tables.md").read_text("utf-8"), re.S)
    Path("example.py").write_text(next(block for block in blocks if "dask" in block))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "kernels")])}
    done = subprocess.run([sys.executable, "example.py"], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    found = [json.loads(line)["fields"][WHO][0]["answer"] for line in done.stdout.splitlines()]
    assert found == [yard for yard, _ in FERRIES.values()]
