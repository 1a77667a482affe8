"""A run that is stopped goes on from where it was, and never leaves a part of a table."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from reader import InputError
from reader.extraction import outputs
from reader.extraction.work import open_work
from tests.reader.extraction.conftest import WHEN, WHO, rows_of
from tests.reader.extraction.test_extract import ASK, TABLE

COMMAND = "docs", *ASK, "--out", "table.csv"
WORK = Path(".table.csv.work")
KILLED = f"""
import os, signal
from reader import extract
from reader.extraction import rows, work

def keep_and_die(self, batch, keep=work.Work.keep):
    keep(self, batch)
    if batch[0].source.name.endswith("birch.txt"):
        os.kill(os.getpid(), signal.SIGKILL)

rows._BATCH_SECONDS, work.Work.keep = -1, keep_and_die
extract.main({list(COMMAND)!r})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signal or rights")
def test_a_killed_run_leaves_only_private_work_and_the_next_goes_on(run, read, ferries):
    # The pipes close only when the workers have ended too.
    done = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert sorted(os.listdir()) == [WORK.name, "docs"]
    assert {path.stat().st_mode & 0o077 for path in (WORK, *WORK.iterdir())} == {0}
    Path(".table.csv.123.partial").write_text("of a run that was killed while it wrote")
    run(*COMMAND)
    assert read == ["cedar.txt", "elm.txt", "fir.txt", "hazel.txt"]
    assert rows_of("table.csv") == TABLE and sorted(os.listdir()) == ["docs", "table.csv"]


def test_files_that_changed_meanwhile_are_read_again(run, read, stop, ferries):
    (ferries / "aspen.html").write_text('<link rel="stylesheet" href="a.css"><p>It was refitted by Gal Yards.')
    stop(*COMMAND)
    (ferries / "a.css").write_text("p { display: none }")
    (ferries / "alder.txt").unlink()
    (ferries / "birch.txt").write_text("The ferry was refitted in 1999 by Osk Shipyards.")
    run(*COMMAND)
    assert read == ["aspen.html", "birch.txt", "elm.txt", "fir.txt", "hazel.txt"]
    assert [row[2] for row in rows_of("table.csv")] == [WHEN, "", "1999", "2011", "1987", "2016", "1975"]


@pytest.mark.parametrize("change", ["questions", "model", "damage"])
def test_rows_that_no_longer_hold_are_made_again(run, read, stop, change):
    stop(*COMMAND)
    if change == "damage":
        (WORK / "rows.sqlite").write_bytes(b"not a database" * 100)
    other_model = "--model", Path(__file__).parents[2] / "stored" / "presets" / "fast"
    run(*COMMAND, *{"questions": ("-q", "Where?"), "model": other_model, "damage": ()}[change])
    assert len(read) == 6 and len(rows_of("table.csv")) == 7


def test_a_table_that_is_saved_during_the_run_is_kept_and_so_is_the_work(run, read, ferries, monkeypatch):
    def save_meanwhile(table):
        Path("table.csv").write_text("corrections")
        yield "ours"

    with monkeypatch.context() as patch, pytest.raises(InputError, match="was saved while this ran"):
        patch.setitem(outputs._WRITERS, ".csv", save_meanwhile)
        run(*COMMAND, "--overwrite")
    assert Path("table.csv").read_text() == "corrections"
    run(*COMMAND, "--overwrite")
    assert len(read) == 6 and rows_of("table.csv") == TABLE


def test_a_failure_in_one_output_writes_none(run, ferries, monkeypatch):
    def fail(table):
        yield "half"
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(outputs._WRITERS, ".html", fail)
    with pytest.raises(OSError, match="No space"):
        run(*COMMAND, "--out", "table.html")
    assert sorted(os.listdir()) == [WORK.name, "docs"]


def test_two_runs_do_not_share_a_table(run, ferries):
    with open_work(Path("table.csv")):
        with pytest.raises(InputError, match="another run is writing table.csv"):
            run("docs", "-q", WHO, "--out", "table.csv")
        assert WORK.is_dir()


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_work_is_not_put_where_a_link_leads(run, ferries):
    WORK.symlink_to("docs")
    with pytest.raises(InputError, match="is in the way"):
        run(*COMMAND)
    assert len(os.listdir("docs")) == 6
