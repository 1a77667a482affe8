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
    from reader.documents import workers

    names, read_all = [], workers.read_all

    def noting(paths, *more):
        names.extend(path.name for path in paths)
        return read_all(paths, *more)

    monkeypatch.setattr(workers, "read_all", noting)
    return names


@pytest.fixture
def no_workers(monkeypatch):
    """Files are read in this process, as starting workers would take most of a test's time."""
    from reader.documents import workers

    monkeypatch.setattr(workers, "read_all", lambda paths, read: (read(path) for path in paths))


@pytest.fixture
def noting(monkeypatch):
    from reader.documents import embedding
    from tests.reader.documents.noting import Noting

    embedder = Noting()
    monkeypatch.setattr(embedding, "open_embedder", lambda: embedder)
    return embedder
