"""The cache of object code: what it gives is run, so it gives only what this user compiled for this machine."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.kernels.parity import needs_numba

pytestmark = needs_numba
posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs owners and modes")

KERNEL = """
from fused_kernels.cpu.compiler import Kernel, shared
from fused_kernels.cpu.vectors import Floats

@shared
def put(target: Floats, value: float) -> None:
    target[0] = value

@Kernel
def number(task: int, scratch: Floats, result: Floats, step: float) -> None:
    put(result + task, task * step + {})
"""
LAUNCH = """
import sys, numpy
from fused_kernels.cpu import launch, loader
result = numpy.zeros(3, numpy.float32)
launch.run(loader.Launchable("mine", "number"), 3, 0, result, 0.5)
print(*result, *(name for name in ("numba", "torch") if name in sys.modules))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The module, with one entry for `mine.number`, in a folder of its own."""
    from fused_kernels.cpu import cache

    (tmp_path / "mine.py").write_text(KERNEL.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    cache.write("mine.number", code := cache.ObjectCode(["int"], ["mine.put"], [b"one\n", b"", b"two"]))
    assert cache.read("mine.number") == code
    yield cache
    cache._toolchain_hash.cache_clear()


def entry(cache):
    (path,) = cache.folder().iterdir()
    return path


def test_a_kernel_starts_without_numba_and_is_compiled_again_when_it_must_be(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run([sys.executable, "-c", LAUNCH], cwd=tmp_path, env=environment, capture_output=True)
        return done.stdout.decode().strip(), done.stderr.count(b"compiling")

    (tmp_path / "mine.py").write_text(KERNEL.format(1))
    assert [run(), run()] == [("1.0 1.5 2.0 numba", 1), ("1.0 1.5 2.0", 0)]
    (needed,) = tmp_path.glob("cache/*/put-*")
    needed.write_bytes(needed.read_bytes()[:-1])
    assert [run(), run()] == [("1.0 1.5 2.0 numba", 1), ("1.0 1.5 2.0", 0)]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:40], lambda x: x[:-1] + b"!", lambda x: x + b"\0"])
def test_a_damaged_entry_is_passed_over(cache, damage):
    entry(cache).write_bytes(damage(entry(cache).read_bytes()))
    assert cache.read("mine.number") is None


def test_another_functions_entry_is_passed_over(cache):
    first = entry(cache)
    cache.write("mine.put", cache.ObjectCode([], [], [b"other"]))
    shutil.copy(next(cache.folder().glob("put-*")), first)
    assert cache.read("mine.number") is None


@pytest.mark.parametrize("change", ["source", "neighbour", "library", "llvmlite", "numba", "setting", "processor"])
def test_the_key_covers_the_sources_the_versions_and_the_processor(cache, change, tmp_path, monkeypatch):
    from fused_kernels.cpu.processor import Processor

    if change in ("source", "neighbour"):
        (tmp_path / ("mine.py" if change == "source" else "constants.py")).write_text(KERNEL.format(2))
    elif change == "library":
        copy = shutil.copytree(cache._PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
        (copy / "cpu" / "routines" / "lstm.py").write_text("")
        monkeypatch.setattr(cache, "_PACKAGE", copy)
    elif change == "llvmlite":
        monkeypatch.setattr("llvmlite.__version__", "0.1")
    elif change == "numba":
        (tmp_path / "other").mkdir()
        (tmp_path / "other" / "_version.py").write_text("0.1")
        find = cache._source_of
        monkeypatch.setattr(cache, "_source_of", lambda name: tmp_path / "other/x" if name == "numba" else find(name))
    elif change == "setting":
        monkeypatch.setenv("NUMBA_OPT", "1")
    else:
        monkeypatch.setattr(cache, "target", lambda: Processor("x86_64", "nocona", ""))
    cache._folder_hash.cache_clear(), cache._toolchain_hash.cache_clear()
    assert cache.read("mine.number") is None


@posix_only
def test_only_the_owner_can_write_whatever_the_umask(cache):
    shutil.rmtree(cache.folder())
    before = os.umask(0)
    try:
        cache.write("mine.number", cache.ObjectCode([], [], []))
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o022 for path in (cache.folder(), entry(cache))] == [0, 0]


@posix_only
@pytest.mark.parametrize("place", ["file", "folder"])
@pytest.mark.parametrize("way", ["group", "everyone", "owner"])
def test_what_another_user_could_have_written_is_passed_over(cache, place, way, monkeypatch):
    path = entry(cache) if place == "file" else cache.folder()
    if way != "owner":
        path.chmod(path.stat().st_mode | (0o020 if way == "group" else 0o002))
    elif os.geteuid() == 0:
        os.chown(path, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    assert cache.read("mine.number") is None
    if place == "folder":
        with pytest.raises(PermissionError, match="other users"):
            cache.write("mine.number", cache.ObjectCode([], [], []))
