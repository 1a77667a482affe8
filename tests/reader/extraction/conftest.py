import csv
from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if all(map(find_spec, ("loky", "openpyxl", "xlwt", "odf"))) else ["test_*.py"]

FERRIES = {
    "alder": ("Lind Marine", "2004"),
    "birch": ("Osk Shipyards", "1998"),
    "cedar": ("Tarn Engineering", "2011"),
    "elm": ("Quay Works", "1987"),
    "fir": ("Norden Docks", "2016"),
    "hazel": ("Fenwyke Boats", "1975"),
}
WHO, WHEN = "Who refitted the ferry?", "When was the ferry refitted?"


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def ferries(tmp_path, monkeypatch):
    """The current folder has `docs`, with a short text about each ferry."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    for name, (yard, year) in FERRIES.items():
        (tmp_path / "docs" / f"{name}.txt").write_text(f"Notes\n\nThe ferry was refitted in {year} by {yard}.\n")
    return tmp_path / "docs"


@pytest.fixture
def read(monkeypatch):
    """The names of the files that get read. That is done in this process, as workers take long to start."""
    from pathlib import Path

    from reader.documents import workers

    names = []

    def read_all(paths, read_one, most_workers):
        for path in map(Path, paths):
            names.append(path.name)
            yield read_one(path.absolute())

    monkeypatch.setattr(workers, "read_all", read_all)
    return names


@pytest.fixture
def run(qa, read, monkeypatch):
    """The command, in this process. The bundled model is not opened anew each time."""
    from reader import Reader, extract

    opened = Reader.from_pretrained
    monkeypatch.setattr(Reader, "from_pretrained", lambda model=None, **more: opened(model, **more) if model else qa)
    return lambda *arguments: extract.main(list(map(str, arguments)))


@pytest.fixture
def stop(run, read, ferries, monkeypatch):
    """Runs the command, with Ctrl-C after the file about the ferry Cedar."""
    from reader.extraction import rows
    from reader.extraction.work import Work

    def keep_and_stop(self, batch, keep=Work.keep):
        keep(self, batch)
        if batch[0].source.name.endswith("cedar.txt"):
            raise KeyboardInterrupt

    def stopped(*arguments):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(rows, "_BATCH_SECONDS", -1)
            patch.setattr(Work, "keep", keep_and_stop)
            run(*arguments)
        read.clear()

    return stopped
