"""Thorough asking, with tiny random transformers in the place of the hub's."""

import json
import shutil

import pytest

from reader import Documents, ask
from reader.encoder import pairs
from reader.inference import thorough
from tests.reader.encoder import tiny


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    tiny.stand_in(monkeypatch, tmp_path)
    bert, roberta = (tiny.write_model(tmp_path / family, family) for family in ("bert", "roberta"))
    for name, source in {"SIFTER": bert, "RANKER": bert, "READER": roberta}.items():
        monkeypatch.setattr(thorough, name, source)


def test_it_quotes_whole_words_from_the_passages_that_rank_best(stand_ins, qa, monkeypatch):
    counts = []

    def counted(function):
        return lambda *given: counts.append(len(given[2])) or function(*given)

    monkeypatch.setattr(pairs, "rank", counted(pairs.rank))
    monkeypatch.setattr(pairs, "read", counted(pairs.read))
    texts = {f"log{number}": f"Zoë{number} rowed 🚣 boat{number} home" for number in range(120)}
    documents = Documents.from_texts(texts)
    found, nothing = qa.ask(["Who rows?\ud800", "???"], documents, threshold=0, thorough=True)
    assert counts[:3] == [thorough.SIFTED, thorough.RANKED, thorough.READ] and (len(found), nothing) == (3, [])
    for one in found:
        assert one["answer"] == texts[one["file"]][one["start"] : one["end"]] and 0 <= one["score"] <= 1
        assert set(one["answer"].split()) <= set(one["passage"].split())


def test_a_named_model_is_the_reader(stand_ins, model, tmp_path, capsys):
    shutil.rmtree(tmp_path / "roberta")
    (notes := tmp_path / "notes.txt").write_text("the old wall stood near some green road")
    ask.main([str(notes), "--model", str(model), "--thorough", "--question=Which wall?", "--threshold=0", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["answer"] == "green"


def test_a_name_that_heads_a_section_is_not_taken_for_its_words(stand_ins, qa):
    documents = Documents.from_texts({"a.md": "# db-host\nIt is Holm.", "b.md": "# Port\nThe db host has Aske."})
    found = qa.ask(["db-host", "db host"], documents, threshold=0, thorough=True)
    assert [{one["file"] for one in each} for each in found] == [{"a.md"}, {"a.md", "b.md"}]
