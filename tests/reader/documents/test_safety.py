"""Private text stays private, and damage and accidents heal."""

import gzip
import json
import multiprocessing
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from reader import Documents, InputError, Reader, ask
from reader.documents import index, updating, workers
from reader.documents.place import cached_indexes
from reader.documents.reading import read_document
from reader.formats import limits
from tests.reader.documents import files
from tests.reader.documents.files import found, held

SECRET = "zqxjvkwpfh"


def test_an_index_is_its_owners_alone_and_forgets_what_was_deleted_or_edited(folder, tmp_path, read):
    (place := tmp_path / "index").mkdir(0o755)
    secrets = [files.text(folder / name, f"The code is {SECRET}{name[0]}.") for name in ("a.txt", "b.txt")]
    documents = Documents(folder, place)
    assert SECRET.encode() in held(place)
    secrets[0].unlink()
    files.text(secrets[1], "The code is gone.")
    read.clear()
    documents.update()
    assert SECRET.encode() not in held(place) and read == ["b.txt"]
    assert found(documents, "opens") == found(Documents(folder, place), "opens") and len(found(documents, "opens")) == 3
    assert not any(path.stat().st_mode & 0o077 for path in (place, *place.rglob("*")))


def test_the_cached_index_of_a_folder_that_is_gone_is_removed(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    Documents(folder / "ferry.txt")
    kept = list(cached_indexes().iterdir())
    Documents(folder / "deep")
    files.text(cached_indexes() / "older" / "fused-reader-index.json", '{"format_version": 1}')
    shutil.rmtree(folder / "deep")
    with pytest.raises(InputError, match="No such file"):
        Documents(folder / "deep")
    assert list(cached_indexes().iterdir()) == kept


def test_a_link_that_leads_outside_is_followed_only_if_it_is_named_or_asked_for(folder, tmp_path):
    outside = files.text(tmp_path / "docs-private" / "diary.txt", "It opens.")
    (folder / "file.txt").symlink_to(outside)
    (folder / "more").symlink_to(outside.parent)
    (folder / "inner.txt").symlink_to(files.text(folder / ".data" / "inner", "It opens."))
    with pytest.warns(UserWarning, match="leads outside"):
        documents = Documents(folder)
    assert sorted(map(os.path.basename, documents.skipped)) == ["file.txt", "more"]
    assert found(documents, "opens") == ["bakery.txt", "ferry.txt", "inner.txt", "library.txt"]
    assert len(Documents(folder, follow_links=True)) == len(Documents([folder, folder / "more"])) == 5


def test_the_prompt_takes_in_changes(model, tmp_path, monkeypatch, capsys):
    def typed(_):
        notes = files.text(tmp_path / "notes.txt", "a green wall")
        yield "Which colour is the wall?"
        notes.unlink()
        yield "Which colour is the wall?"

    monkeypatch.setattr(ask, "typed_questions", typed)
    with pytest.warns(UserWarning, match="notes.txt: No such file"):
        ask.main([str(files.text(tmp_path / "notes.txt", "a red wall")), f"--model={model}", "--json", "--threshold=0"])
    edited, deleted = map(json.loads, capsys.readouterr().out.splitlines())
    assert (edited[0]["passage"], deleted) == ("a green wall", [])


def flip(path, at):
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1]))


def test_a_flipped_bit_is_never_quoted_or_missed(model, tmp_path, read):
    notes, place = files.text(tmp_path / "notes.txt", text := f"a red wall {SECRET}"), tmp_path / "index"
    documents = Documents(notes, place)
    (part,) = place.glob("search/*")
    flip(part, part.read_bytes().index(SECRET.encode()))
    assert Reader.from_pretrained(model).ask("Which wall?", documents, threshold=0)[0]["passage"] == text
    (part,) = place.glob("search/*")
    flip(part, part.stat().st_size - 1)  # in the postings
    assert Documents(notes, place).search(SECRET)[0]["passage"] == text and len(read) == 3


def test_an_index_is_built_again_for_another_tantivy(folder, read, monkeypatch):
    Documents(folder)
    monkeypatch.setattr(index, "ANALYSER", "tantivy v9.9")
    assert len(Documents(folder)) == len(Documents(folder)) == 3 and len(read) == 6


def test_an_index_or_cache_that_cannot_be_written_still_serves(folder, tmp_path, read, monkeypatch):
    Documents(folder, place := tmp_path / "index")
    (place / "lock").unlink(missing_ok=True)
    (place / "lock").mkdir()  # which even root cannot open
    assert len(Documents(folder, place)) == 3  # it is up to date, so nothing needs writing
    (folder / "bakery.txt").unlink()
    monkeypatch.setenv("FUSED_READER_CACHE", str(folder / "ferry.txt" / ".cache"))
    for arguments, count in ((folder, place), 2), ((folder / "deep",), 1):
        with pytest.warns(UserWarning, match="cannot write the index"):
            documents = Documents(*arguments)
        assert len(found(documents, "opens")) == count
    files.text(folder / "deep" / "pool.txt", "It opens.")
    documents.update()
    assert found(documents, "opens") == ["library.txt", "pool.txt"] and len(read) == 5


def test_a_killed_worker_costs_no_file_for_good(folder, monkeypatch):
    def dying(folders, path):
        """Once for each mark beside the file."""
        if mark := next(path.parent.glob(f".{path.stem}-*"), None):
            mark.unlink()
            os.kill(os.getpid(), 9)
        return updating._read_one(folders, path)  # which in the worker is the real one

    for name in (".bakery-1", ".ferry-1", ".ferry-2"):
        (folder / name).touch()
    monkeypatch.setattr(workers, "cores", lambda: 1)
    monkeypatch.setattr(updating, "_read_one", dying)
    monkeypatch.setattr(sys, "path", [*sys.path, Path("elsewhere")])
    with pytest.warns(UserWarning, match="ferry.txt: reading it crashed twice"):
        assert len(documents := Documents(folder)) == 2
    documents.update()
    assert len(documents) == 3 and not documents.skipped


def test_a_daemon_may_index_and_no_module_among_the_documents_runs(folder, monkeypatch):
    monkeypatch.chdir(folder)
    files.text(folder / "random.py", "raise SystemExit(1)")
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert len(Documents(".")) == 3 and "PYTHONSAFEPATH" not in os.environ


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to the limit")
def test_reading_a_file_has_a_limit_on_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_MEMORY_BYTES", 150_000_000)
    (content,) = workers.read_all([files.text(tmp_path / "a.txt", "ab\n" * 6_000_000)], read_document)
    assert content.problem.startswith("reading it ran out of memory")


def test_a_small_file_that_stands_for_a_huge_one_is_refused_by_a_named_limit(tmp_path):
    (tmp_path / "packed.txt").write_bytes(gzip.compress(b"word " * 200_000) * 870)
    files.text(tmp_path / "cells.md", "|a" * 1000 + "\n" + "|-" * 1000 + "\n" + "b\n" * 100)
    files.text(tmp_path / "table.md", "a|b\n-|-\n" + ("word " * 20 + "|word\n") * 20_000)
    with zipfile.ZipFile(tmp_path / "empty.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", "<w:p/>" * 3_000_000)
    files.text(tmp_path / "merged.html", "<table><tr>" + "<td rowspan=0>a" * 2000 + "<tr><td>x<td>y" * 2000)
    reasons = {
        "merged.html": "merged cells cover in one table; the limit is 500,000",
        "packed.txt": "limit of 20,000,000 bytes", "cells.md": "cells in its tables; the limit is 100,000",
        "table.md": "in one table; the limit is 1,000,000", "empty.docx": "elements; the limit is 2,000,000",
    }  # fmt: skip
    for name, reason in reasons.items():
        assert reason in read_document(tmp_path / name).problem
