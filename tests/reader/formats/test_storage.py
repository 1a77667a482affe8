import pytest

from reader.formats import storage


@pytest.fixture
def mac(tmp_path, monkeypatch):
    """A home folder on a system whose caches are not in Linux's place."""
    for name in ("FUSED_READER_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr("platformdirs.PlatformDirs", pytest.importorskip("platformdirs.macos").MacOS)
    return tmp_path


def test_a_new_cache_is_in_the_systems_place(mac):
    assert storage.cache_folder() == mac / "Library" / "Caches" / "fused-reader"


def test_a_cache_that_exists_stays_in_use_unless_another_is_named(mac, monkeypatch):
    (kept := mac / ".cache" / "fused-reader").mkdir(parents=True)
    assert storage.cache_folder() == kept
    monkeypatch.setenv("FUSED_READER_CACHE", str(mac / "named"))
    assert storage.cache_folder() == mac / "named"
