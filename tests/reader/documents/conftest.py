from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if all(map(find_spec, ("tantivy", "loky", "docx", "pptx", "reportlab"))) else ["test_*.py"]


@pytest.fixture
def folder(tmp_path):
    from tests.reader.documents import files

    for name in ("ferry", "bakery", "deep/library"):
        files.text(tmp_path / "docs" / f"{name}.txt", f"The {name} opens at nine.")
    return tmp_path / "docs"


@pytest.fixture
def read(monkeypatch):
    """The names of the files that get read."""
    from reader.documents import collection

    names, read_all = [], collection.read_all
    monkeypatch.setattr(collection, "read_all", lambda paths: names.extend(x.name for x in paths) or read_all(paths))
    return names
