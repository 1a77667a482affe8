"""`ask` never searches a file that it takes its questions from, or writes."""

import json
import os
from contextlib import contextmanager

import pytest

from reader import ask
from tests.reader.documents import files

QUESTION = "Who refitted the ferry?"


@contextmanager
def redirected(descriptor, path, mode):
    """As a shell's `<` or `>>` would."""
    saved = os.dup(descriptor)
    with open(path, mode) as file:
        os.dup2(file.fileno(), descriptor)
        try:
            yield file
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)


@pytest.mark.parametrize("way", ["in the folder", "named", "linked"])
def test_the_answer_key_is_not_searched(qa, folder, capsys, way):
    import openpyxl

    book, key = openpyxl.Workbook(), (folder.parent if way == "linked" else folder) / "key [1].xlsx"
    for row in (["question", "answer"], [QUESTION, "Lind Marine"]):
        book.active.append(row)
    book.save(key)
    if way == "linked":
        os.link(key, folder / "same.xlsx")
    paths = [*folder.iterdir()] if way == "named" else [folder]
    ask.main([*map(str, paths), "--check", str(key), "--json"])
    assert json.loads(capsys.readouterr().out)["passage_given"] == {"count": 0, "of": 1}


@pytest.mark.parametrize(("descriptor", "mode"), [(0, "r"), (1, "a"), (2, "a")])
def test_a_redirected_file_is_not_searched(qa, folder, capsys, monkeypatch, descriptor, mode):
    own = files.text(folder / "own.txt", f"{QUESTION}\nLind Marine refitted the ferry.")
    with redirected(descriptor, own, mode) as file:
        monkeypatch.setattr("sys.stdin", file)
        ask.main([str(folder), "--json", "--threshold", "0", *(["--question", QUESTION] if descriptor else [])])
    first, *_ = capsys.readouterr().out.splitlines()
    assert {one["file"] for one in json.loads(first)} == {str(folder / "ferry.txt")}
