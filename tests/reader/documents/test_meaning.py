"""The search by meaning: what it finds, which passages are embedded, and what becomes of their vectors."""

import stat
import sys

import numpy as np
import pytest

from reader import Documents, InputError, ask
from reader.documents import embedding, writing
from reader.documents.encoding import VECTOR
from reader.documents.index import ANALYSER
from reader.encoder.embedding import DIMENSIONS, VERSION
from tests.reader.documents import files
from tests.reader.documents.files import held
from tests.reader.documents.noting import Noting

pytestmark = pytest.mark.usefixtures("no_workers")


def sections(path, *bodies):
    return files.text(path, "".join(f"# Entry\n\n{body}\n\n" for body in bodies))


def entry(body):
    return f"Entry.\n{body}"


def stored(body):
    return embedding._quantised(Noting.vector(entry(body))).tobytes()


def check_vectors(documents):
    for part in documents._index.parts:
        bodies = [part.passage(number).lines[0].text for number in range(len(part))]
        assert list(map(bytes, part.vectors)) == list(map(stored, bodies))


def test_an_index_names_the_encoder_that_made_its_vectors():
    assert VERSION in ANALYSER and VECTOR.itemsize == DIMENSIONS


def test_a_passage_is_found_by_other_words_than_its_own(qa):
    texts = {"a": "Staff get 28 days of annual leave.", "b": "The printer is in the basement.", "c": "Ada bakes bread."}
    question = "How much vacation do employees have?"
    assert Documents.from_texts(texts, words_only=True).search(question) == []
    documents = Documents.from_texts(texts)
    assert [one["file"] for one in documents.search(question)] == ["a"]
    assert "28" in qa.ask(question, documents, threshold=0)[0]["answer"]


def test_the_nearest_passages_are_those_of_an_exact_search_however_the_index_is_cut(tmp_path, noting, monkeypatch):
    monkeypatch.setattr(writing, "_PART_BYTES", 500)
    monkeypatch.setattr("reader.documents.index._LEAST_COSINE", 0)
    for number in range(20):
        sections(tmp_path / "docs" / f"{number}.md", *range(5 * number, 5 * number + 5))
    index = Documents(tmp_path / "docs", tmp_path / "index")._index
    exact = np.array([Noting.vector(entry(number)) @ Noting.vector("Who?") for number in range(100)])
    hits = index.search([], 10, embedding.question_vector(noting, "Who?"))
    assert len(index.parts) > 5 and [hit.cosine for hit in hits] == pytest.approx(np.sort(exact)[:-11:-1], abs=0.003)
    assert [hit.cosine for hit in hits] == pytest.approx([exact[int(x.passage.lines[0].text)] for x in hits], abs=0.003)


def test_only_new_text_is_embedded_and_an_erased_passage_leaves_no_vector(tmp_path, noting):
    first, second = (
        sections(tmp_path / "docs" / "a.md", "one", "two", "two"),
        sections(tmp_path / "docs" / "b.md", "six"),
    )
    documents = Documents(first.parent, place := tmp_path / "index")
    assert noting.taken() == [entry("one"), entry("six"), entry("two")] and stored("one") in held(place)
    sections(first, "ten", "two")
    second.rename(second.with_name("moved.md"))
    documents.update()
    assert noting.taken() == [entry("ten")] and stored("one") not in held(place)
    sections(first.with_name("copy.md"), "ten", "six")
    check_vectors(Documents(first.parent, place))
    assert noting.taken() == []
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [place, *place.rglob("*")])


def test_a_deleted_files_vectors_leave_every_cached_index(tmp_path, noting, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(cache := tmp_path / "cache"))
    secret, kept = sections(tmp_path / "docs" / "deep" / "a.md", "one"), sections(tmp_path / "docs" / "b.md", "two")
    Documents(kept.parent)
    sections(secret, "six")
    Documents(secret.parent, words_only=True)
    assert stored("one") not in held(cache) and stored("two") in held(cache)


def test_switching_to_words_only_and_back_reads_nothing_again_and_keeps_only_current_vectors(tmp_path, noting, read):
    path, place = sections(tmp_path / "docs" / "a.md", "one", "two"), tmp_path / "index"
    Documents(path.parent, place, words_only=True)
    assert noting.taken() == []
    Documents(path.parent, place)
    assert noting.taken() == [entry("one"), entry("two")] and read == ["a.md"]
    before = held(place)
    assert Documents(path.parent, place, words_only=True).search("one") and held(place) == before
    sections(path, "six", "two")
    Documents(path.parent, place, words_only=True)
    assert noting.taken() == [] and stored("one") not in held(place)
    check_vectors(Documents(path.parent, place))
    assert noting.taken() == [entry("six")] and read == ["a.md"] * 2


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_a_stopped_run_keeps_its_work_within_one_file(tmp_path, noting, monkeypatch, ending):
    """A kill runs no clean-up, so what it leaves is what was on disk while the last batch was being embedded."""
    monkeypatch.setattr(embedding, "_BATCH", 4)
    path, place = sections(tmp_path / "docs" / "a.md", *range(20)), tmp_path / "index"
    if ending == "kill":
        monkeypatch.setattr(writing, "COMMIT_SECONDS", -1)
        add = writing.Writer.add_vectors
        monkeypatch.setattr(writing.Writer, "add_vectors", lambda *given: sys.exception() or add(*given))
    noting.most = 12
    with pytest.raises(KeyboardInterrupt):
        Documents(path, place)
    done, noting.most = noting.taken(), 20
    check_vectors(Documents(path, place))
    assert len(done) == 12 and sorted(done + noting.taken()) == sorted(map(entry, range(20)))


def test_a_long_wait_is_announced_once_and_a_short_one_is_not(tmp_path, noting, monkeypatch, capsys):
    monkeypatch.setattr(embedding, "_BATCH", 4)
    Documents(sections(tmp_path / "a.md", *range(20)), tmp_path / "first")
    assert capsys.readouterr().err == ""
    noting.taken()
    monkeypatch.setattr(embedding, "monotonic", lambda: 30 * len(noting.texts))
    Documents(tmp_path / "a.md", tmp_path / "second")
    (line,) = capsys.readouterr().err.splitlines()
    assert "20 passages" in line and "about 10 minutes" in line and "--words-only" in line


def test_damaged_vectors_are_made_again(tmp_path, noting):
    Documents(path := sections(tmp_path / "a.md", *range(200)), place := tmp_path / "index")
    (part,) = place.glob("search/*")
    part.write_bytes(part.read_bytes().replace(stored(150), bytes(384)))
    documents = Documents(path, place)
    assert documents.search("7")[0]["passage"] == entry(7)
    check_vectors(documents)


def test_without_the_model_it_warns_and_searches_by_words(folder, tmp_path, monkeypatch):
    def offline():
        raise InputError("cannot download it")

    monkeypatch.setattr(embedding, "_shared_embedder", offline)
    with pytest.warns(UserWarning, match="words only.*cannot download it"):
        documents = Documents(folder, tmp_path / "index")
    assert documents.words_only and documents.search("ferry")


def test_words_only_opens_no_encoder(model, folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(embedding, "open_embedder", pytest.fail)
    ask.main([str(folder), "--words-only", "-q", "Which ferry?", "--model", str(model), "--index", f"{tmp_path}/index"])
    assert "ferry.txt" in capsys.readouterr().out
