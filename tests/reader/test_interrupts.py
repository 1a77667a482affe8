"""Ctrl-C at any moment after our first import."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it sends signals")

# Each of these is run as Python starts, and presses Ctrl-C at one moment.
PRESS = """
import atexit, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # which tests that run in the background do not inherit
press = lambda: signal.raise_signal(signal.SIGINT)
"""
ON_IMPORT = """
def hear(event, arguments):
    if event == "import" and "reader" in sys.modules and {}:
        press()
sys.addaudithook(hear)
"""
ON_OPEN = """
class Pressing:
    __del__ = lambda self: press()
def disguised():
    try:
        press()
    except KeyboardInterrupt:
        raise RuntimeError("a library's own error")
sys.addaudithook(lambda event, arguments: event == "open" and str(arguments[0]) == "absent.json" and {}())
"""


def run(tmp_path, moment, *arguments):
    (tmp_path / "sitecustomize.py").write_text(PRESS + moment)
    path = os.pathsep.join([str(tmp_path), os.getcwd(), os.environ["PYTHONPATH"]])
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["reader", "reader.ask", "reader.predict", "reader.train", "reader.analyze"])
@pytest.mark.parametrize("when", ["True", "arguments[0] == 'argparse'"])
def test_while_a_command_is_imported(tmp_path, command, when):
    done = run(tmp_path, ON_IMPORT.format(when), "-m", command, "--help")
    assert (done.returncode, done.stderr) == (130, "")


def test_while_the_installed_command_is_imported(tmp_path):
    (tmp_path / "fused-reader").write_text("from reader.__main__ import main\nmain()")
    done = run(tmp_path, ON_IMPORT.format("arguments[0] == 'argparse'"), tmp_path / "fused-reader", "--help")
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize("way", ["press", "Pressing", "disguised"])
def test_while_it_works(tmp_path, way):
    done = run(tmp_path, ON_OPEN.format(way), "-m", "reader.evaluate", "absent.json", "absent.json")
    assert (done.returncode, done.stderr) == (130, "")


def test_while_it_exits(tmp_path):
    done = run(tmp_path, "atexit.register(press)", "-m", "reader", "--version")
    assert (done.returncode, done.stderr) == (130, "")


def test_a_program_that_imports_us_keeps_its_own_handling(tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "__init__.py").write_text("import reader")
    (tmp_path / "theirs" / "__main__.py").write_text("import signal; print(signal.getsignal(signal.SIGINT).__name__)")
    assert run(tmp_path, "", "-m", "theirs", "reader").stdout == "default_int_handler\n"
