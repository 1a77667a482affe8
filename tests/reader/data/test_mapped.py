"""Arrays that are kept in the cache and mapped."""

import mmap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from reader.data.mapped import mapped

ARRAYS = {"long": np.arange(200_000, dtype=np.float32), "turned": np.arange(6).reshape(2, 3).T, "empty": np.zeros(0)}


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path))
    return []


def check(builds, seconds=0):
    found = mapped("some", lambda: builds.append(time.sleep(seconds)) or ARRAYS)
    np.testing.assert_equal(found, ARRAYS)
    return found


def test_they_are_built_once_and_mapped(builds):
    for array in [*check(builds).values(), *check(builds).values()]:
        assert isinstance(array.base, mmap.mmap) and not array.flags.writeable and array.ctypes.data % 64 == 0
    assert len(builds) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda x: b"",
        lambda x: x[:-1],
        lambda x: x[:-4096],
        lambda x: x + bytes(4096),
        lambda x: x.replace(b"200000", b"900000"),
        lambda x: x[:500_001] + b"?" + x[500_002:],
        lambda x: x[:4096] + x[8192:12288] + x[4096:8192] + x[12288:],
    ],
)
def test_a_damaged_file_is_replaced(builds, tmp_path, damage):
    check(builds)
    (path,) = tmp_path.rglob("*.arrays")
    path.write_bytes(damage(path.read_bytes()))
    (partial := path.with_name(".some.arrays.1.partial")).write_bytes(b"of a writer that was killed")
    check(builds)
    check(builds)
    assert len(builds) == 2 and not partial.exists()


def test_one_builds_while_the_others_wait(builds):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: check(builds, 0.1), range(3)))
    assert len(builds) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(builds, tmp_path):
    (tmp_path / "prepared").write_text("a file in the folder's place")
    with pytest.warns(UserWarning, match="cannot write the cache"):
        check(builds)
