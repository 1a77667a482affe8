"""A file's text leaves every index that held it, on Windows too."""

import json
import threading

import pytest
import tantivy
from filelock import FileLock

from reader import Documents, InputError
from reader.documents import index
from reader.documents.place import cached_indexes
from tests import windows
from tests.reader.documents import files
from tests.reader.documents.files import found, held

SECRET = b"zqxjvkwpfh"
MARKER = "fused-reader-index.json"

pytestmark = pytest.mark.usefixtures("no_workers")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def secret(folder):
    return files.text(folder / "deep" / "code.txt", f"The code is {SECRET.decode()}.")


@pytest.fixture
def faq(tmp_path):
    return files.text(tmp_path / "faq" / "pool.txt", "The pool opens late.").parent


def test_opening_erases_a_deleted_file_from_every_cached_index(folder, secret, faq, cache, tmp_path, read):
    (faq / "link.txt").symlink_to(secret)
    Documents([folder, faq])
    Documents(faq, follow_links=True)
    assert held(cache).count(SECRET) >= 2
    secret.unlink()
    (faq / "link.txt").unlink()
    Documents(folder / "deep", tmp_path / "index")
    assert SECRET not in held(cache)
    read.clear()
    assert len(found(Documents([folder, faq]), "opens")) == 4 and len(Documents(faq)) == 1 and not read


def test_an_update_erases_an_edited_file_from_other_indexes_but_not_one_that_it_only_excludes(
    folder, secret, cache, read
):
    Documents(folder / "deep")
    documents = Documents(folder, exclude="library.txt")
    files.text(secret, "The code is gone.")
    documents.update()
    assert SECRET not in held(cache)
    read.clear()
    assert len(Documents(folder / "deep")) == 2 and read == ["code.txt"]


def test_naming_the_deleted_file_erases_it_too_after_waiting_for_a_writer(folder, secret, cache):
    Documents(folder)
    secret.unlink()
    (lock := FileLock(next(cached_indexes().iterdir()) / "lock", thread_local=False)).acquire()
    threading.Timer(0.2, lock.release).start()
    with pytest.raises(InputError, match="No such file"):
        Documents(secret)
    assert SECRET not in held(cache)


def test_what_a_killed_writer_left_is_erased(folder, faq, cache):
    for paths in ([folder, faq], folder):
        Documents(paths)
    for place in cached_indexes().iterdir():
        (place / "search" / ".0123.part.77.partial").write_bytes(SECRET)
    Documents(folder)
    assert SECRET not in held(cache)


def released_index(place, version, roots):
    """As the releases laid it out: a marker, a lock, and tantivy's files."""
    (place / "search").mkdir(parents=True)
    (place / "lock").touch()
    more = {"terms": "tantivy 0.27.0, Unicode 14.0.0", "roots": [str(root) for root in roots]} if version > 1 else {}
    (place / MARKER).write_text(json.dumps({"format_version": version} | more))
    schema = tantivy.SchemaBuilder().add_text_field("words", stored=True).build()
    writer = tantivy.Index(schema, str(place / "search")).writer(15_000_000, 1)
    writer.add_document(tantivy.Document(words=SECRET.decode()))
    writer.commit()
    writer.wait_merging_threads()
    assert SECRET in held(place)


@pytest.mark.parametrize("version", [1, 4])
def test_a_released_format_is_built_again_and_its_text_is_erased(folder, faq, tmp_path, version):
    released_index(place := tmp_path / "index", version, [folder])
    released_index(cached_indexes() / "other", version, [folder, faq])
    assert len(found(Documents(folder, place), "opens")) == 3
    assert json.loads((place / MARKER).read_text())["format_version"] == index.FORMAT_VERSION > 4
    assert SECRET not in held(place) and not list(cached_indexes().iterdir())


def test_a_cached_index_with_a_damaged_marker_is_removed_and_a_newer_one_is_left(folder, faq):
    Documents(folder)
    (damaged := next(cached_indexes().iterdir()) / MARKER).write_text('{"format_version": 5, "roots": 3}')
    newer = files.text(cached_indexes() / "newer" / MARKER, json.dumps({"format_version": 99, "roots": [str(faq)]}))
    Documents(faq)
    assert not damaged.parent.exists() and list(newer.parent.iterdir()) == [newer]


def test_on_windows_an_update_deletes_the_old_files(folder, secret, cache, monkeypatch):
    documents = Documents(folder)
    before = set(cache.glob("indexes/*/search/*"))
    refused = windows.imitate(monkeypatch)
    secret.unlink()
    documents.update()
    assert refused and SECRET not in held(cache) and not any(path.exists() for path in before)


def test_on_windows_text_is_erased_while_another_has_the_index_open(folder, secret, faq, cache, monkeypatch):
    same, other = Documents(folder), Documents([folder, faq])
    refused = windows.imitate(monkeypatch)
    secret.unlink()
    Documents(folder)
    assert refused and SECRET not in held(cache)
    for documents in (same, other):
        assert not documents.search("code") and documents.search("library")
    assert len(list(cache.glob("indexes/*/search/*"))) == 2


def test_on_windows_an_index_that_is_built_again_keeps_no_old_text(folder, secret, tmp_path, monkeypatch):
    documents = Documents(folder, place := tmp_path / "index")
    refused = windows.imitate(monkeypatch)
    secret.unlink()
    monkeypatch.setattr(index, "FORMAT_VERSION", index.FORMAT_VERSION + 1)
    assert len(Documents(folder, place)) == len(documents) - 1
    assert refused and SECRET not in held(place)


def test_on_windows_an_abandoned_index_is_erased_at_once_and_removed_when_it_is_closed(
    folder, secret, tmp_path, cache, monkeypatch
):
    Documents(folder / "ferry.txt", place := tmp_path / "index")
    documents = Documents(secret)
    windows.imitate(monkeypatch)
    secret.unlink()
    Documents(folder / "ferry.txt", place)
    assert SECRET not in held(cache)
    del documents
    Documents(folder / "ferry.txt", place)
    assert not list(cached_indexes().iterdir())


def test_a_page_is_read_again_when_its_style_sheet_changes_or_comes_within_reach(folder, tmp_path, cache, read):
    page = f'<link rel="stylesheet" href="../site.css"><p>The gate opens.</p><p class="x">{SECRET.decode()}</p>'
    files.text(folder / "deep" / "gate.html", page)
    Documents([folder, folder / "deep"])
    documents = Documents(folder)
    assert found(documents, SECRET.decode()) == ["gate.html"]
    files.text(folder / "site.css", ".x { display: none }")
    read.clear()
    documents.update()
    documents.update()
    assert read == ["gate.html"] and SECRET not in held(cache)
    assert found(Documents(folder / "deep", place := tmp_path / "index"), SECRET.decode()) == ["gate.html"]
    assert "gate.html" in found(Documents(folder, place), "opens") and SECRET not in held(place)
