"""The index keeps in step with the files, and survives what happens to it."""

import json
import os
import subprocess
import sys

import pytest

from reader import Documents, InputError
from reader.documents import index
from reader.formats import limits
from tests.reader.documents import files
from tests.reader.documents.files import found


def test_only_what_changed_is_read_and_nothing_is_written_among_the_documents(folder, read):
    before = sorted(folder.rglob("*"))
    assert found(Documents(folder), "opening") == ["bakery.txt", "ferry.txt", "library.txt"]
    read.clear()
    documents = Documents([str(folder)])
    assert (len(documents), read, sorted(folder.rglob("*"))) == (3, [], before)

    status = (folder / "ferry.txt").stat()
    files.text(folder / "ferry.txt", "The ferry sails at noon.")  # of the same size, and below of the same date
    os.utime(folder / "ferry.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    (folder / "bakery.txt").unlink()
    files.text(folder / "pool.md", "The pool opens late.")
    documents.update()
    assert sorted(read) == ["ferry.txt", "pool.md"] and len(documents) == 3
    assert (found(documents, "opens"), found(documents, "noon")) == (["library.txt", "pool.md"], ["ferry.txt"])


def test_bad_files_are_named_each_time_and_links_loops_and_clutter_do_no_harm(folder, read):
    for name in ("cut.pdf", "old.doc", "photo.jpg", "~$open.docx", ".git/notes.txt", os.fsdecode(b"caf\xe9.txt")):
        files.text(folder / name, "It opens.")
    (folder / "deep" / "up").symlink_to(folder)
    (folder / "again.txt").symlink_to(folder / "ferry.txt")
    (folder / "self.txt").symlink_to(folder / "self.txt")
    os.mkfifo(folder / "pipe.txt")
    for _ in range(2):
        with pytest.warns(UserWarning, match="not read: ") as caught:
            documents = Documents([folder, folder / "deep"])
        assert (
            sorted(map(os.path.basename, documents.skipped)) == ["cut.pdf", "old.doc", "self.txt"] and len(caught) == 3
        )
        assert found(documents, "opens") == ["bakery.txt", "caf\udce9.txt", "ferry.txt", "library.txt"]
    assert len(read) == 6


def test_a_file_that_takes_too_long_is_skipped(folder, monkeypatch):
    Documents(folder)
    files.text(folder / "slow.txt", "It opens.")
    monkeypatch.setattr(limits, "DOCUMENT_SECONDS", 0)
    with pytest.warns(UserWarning, match="slow.txt: reading it took over"):
        assert len(Documents(folder)) == 3


def test_a_place_that_is_not_ours_is_refused_and_left_alone(folder, tmp_path):
    mine = files.text(tmp_path / "mine" / "search" / "keep.txt", "kept")
    (tmp_path / "none").mkdir()
    for arguments, message in [
        ((folder, tmp_path / "mine"), "holds other files"),
        ((folder, files.text(tmp_path / "home" / ".profile", "kept").parent), "holds other files"),
        ((folder, files.text(tmp_path / "door" / "lock", "kept").parent), "holds other files"),
        ((folder, mine), "this is a file"),
        ((folder, folder / "index"), "among the documents"),
        ((tmp_path / "absent",), "No such file"),
        ((tmp_path / "none",), "no document with text"),
        (([],), "one or more"),
        (("",), "one or more"),
    ]:
        with pytest.raises(InputError, match=message):
            Documents(*arguments)
    assert mine.read_text() == "kept" and not (folder / "index").exists()


def test_a_damaged_index_is_built_again_and_a_newer_is_refused(folder, tmp_path, read, monkeypatch):
    Documents(folder, place := tmp_path / "index")
    (place / "fused-reader-index.json").write_text("{")
    Documents(folder, place)
    (part,) = place.glob("search/*")
    part.write_bytes(part.read_bytes()[:10])
    Documents(folder, place)
    with monkeypatch.context() as patch:
        patch.setattr(index, "FORMAT_VERSION", index.FORMAT_VERSION + 1)
        assert len(found(Documents(folder, place), "opens")) == 3 and len(read) == 12
    with pytest.raises(InputError, match="is newer than this release"):
        Documents(folder, place)
    assert json.loads((place / "fused-reader-index.json").read_text())["format_version"] == index.FORMAT_VERSION + 1


KILLED = """
import os, sys
from reader.documents import collection, writing
writing.COMMIT_SECONDS, pack = 0, writing.packed_part
writing.packed_part = lambda records, x: os.kill(os.getpid(), 9) if "library" in records[0].key else pack(records, x)
collection.Documents(*sys.argv[1:])
"""


def test_a_kill_keeps_the_files_that_were_finished(folder, tmp_path, read):
    done = subprocess.run([sys.executable, "-c", KILLED, folder, tmp_path / "index"], capture_output=True, timeout=120)
    assert (
        done.returncode == -9 and b"Traceback" not in done.stderr
    )  # its workers have ended too, or the pipes would be open
    assert len(found(Documents(folder, tmp_path / "index"), "opens")) == 3 and read == ["library.txt", "ferry.txt"]


def test_two_scripts_with_no_main_guard_may_index_at_once(folder, tmp_path):
    script = files.text(tmp_path / "ask.py", "import sys, reader\nprint(len(reader.Documents(*sys.argv[1:])))")
    command, env = (
        [sys.executable, script, folder, tmp_path / "index"],
        os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, env=env) for _ in range(2)]
    assert [one.communicate()[0] for one in both] == [b"3\n"] * 2
    assert len(found(Documents(folder, tmp_path / "index"), "opens")) == 3
