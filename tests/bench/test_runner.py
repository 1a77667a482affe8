import json
import shutil
import subprocess

import pytest

from bench.__main__ import BENCHMARKS, main
from bench.harness import checkouts, results
from reader import InputError
from tests.reader import toy


def test_with_no_name_it_lists_what_there_is(capsys):
    assert main([]) == 0
    assert {line.split()[0] for line in capsys.readouterr().out.splitlines() if line[:2] == "  "} == BENCHMARKS.keys()
    with pytest.raises(InputError, match="no benchmark coatn"):
        main(["coatn"])


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_benchmark_explains_its_flags(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert BENCHMARKS[name][1] in (printed := capsys.readouterr().out) and "--base REF" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("rival", "required: --dev"), ("spans --rounds 2", "unrecognized"), ("step --rounds 0", "must be above 0")],
)
def test_a_wrong_flag_is_refused_before_any_work(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert message in capsys.readouterr().err


def test_committed_profiles_are_written_only_when_asked(monkeypatch):
    monkeypatch.setattr(results, "record", lambda name, rows, out: out.parts[0])
    assert [main(["spans", *x]) for x in ([], ["--update-profiles"], ["--out", "x"])] == ["runs", "profiles", "x"]


def test_several_get_a_process_and_their_own_flags_and_a_failure_stops_none(monkeypatch):
    commands = []

    def run(command):
        commands.append(" ".join(command[2:]))
        return subprocess.CompletedProcess(command, len(commands) == 1)

    monkeypatch.setattr(subprocess, "run", run)
    assert main(["spans", "lstm", "--batch", "1", "2", "--compile", "--base", "v1"]) == 1
    assert commands == ["bench spans --compile --base v1", "bench lstm --batch 1 2 --base v1"]


def test_the_users_command_is_the_runners():
    assert "two SDPA calls" in toy.command("bench.coattn", "--help").stdout


BENCHMARK = """
import json, pathlib, sys
rows = [{"input": "dense", "batch": batch, "ms": %s * batch, "spread": 0.1} for batch in map(int, sys.argv[-4:-2])]
pathlib.Path(sys.argv[-1], "lstm.json").write_text(json.dumps({"rows": rows}))
"""


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_base_runs_its_own_benchmark_and_rows_are_paired(tmp_path, monkeypatch):
    """The commit has a module for each benchmark, as the last release does."""
    (tmp_path / "bench").mkdir()
    (tmp_path / "bench" / "__init__.py").touch()
    (tmp_path / "bench" / "lstm.py").write_text(BENCHMARK % 4.0)
    for command in ("init", "add .", "-c user.name=t -c user.email=t -c commit.gpgsign=false commit -m first"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "bench" / "__main__.py").write_text(BENCHMARK % 1.0)
    monkeypatch.setattr(checkouts, "HERE", tmp_path)
    assert main(["lstm", "--batch", "1", "8", "--base", "HEAD", "--out", str(tmp_path)]) == 0
    assert json.loads((tmp_path / "lstm-against-base.json").read_text())["rows"] == [
        {"input": "dense", "batch": B, "column": "ms", "HEAD": 4 * B, "this": B, "this_over_base": 0.25} for B in (1, 8)
    ]
    with pytest.raises(InputError, match="git has no commit absent"):
        main(["lstm", "--base", "absent", "--out", str(tmp_path)])
