"""SQuAD and GloVe, fetched once into the cache and checked against their SHA-256."""

import hashlib
import os
import re
import sys
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from threading import Thread
from typing import NamedTuple, TypeVar
from urllib.error import HTTPError, URLError

from tqdm import tqdm

from reader.errors import InputError
from reader.formats.storage import atomic_write, cache_folder

_T = TypeVar("_T")


class _Source(NamedTuple):
    url: str
    sha256: str


_SQUAD_SITE = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
_SQUAD = {
    "train": _Source(
        f"{_SQUAD_SITE}/train-v1.1.json", "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955"
    ),
    "dev": _Source(f"{_SQUAD_SITE}/dev-v1.1.json", "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"),
}
_GLOVE_REPOSITORY = "stanfordnlp/glove"
_NAMES = {"train": "train-v1.1.json", "dev": "dev-v1.1.json", "vectors": "glove.6B.zip"}

_CONNECT_SECONDS = 6.0
_STALL_SECONDS = 30.0
_BLOCK_BYTES = 1 << 18


class _DownloadFailed(Exception):
    """The network or the server is at fault, as opposed to the disk."""


def fetch_defaults(*, squad: bool, glove: bool) -> dict[str, Path]:
    """Paths to SQuAD v1.1 ("train", "dev") and to GloVe 6B's zip ("vectors"). What is cached needs no network."""
    paths = {key: cache_folder() / name for key, name in _NAMES.items() if (squad if key in _SQUAD else glove)}
    missing = [key for key, path in paths.items() if not _is_cached(key, path)]
    for index, key in enumerate(missing):
        try:
            _refuse_if_offline()
            _download(_SQUAD.get(key) or _glove_source(), paths[key])
        except _DownloadFailed as error:
            wanted = ", ".join(_where_to_get(key) for key in missing[index:])
            raise InputError(
                f"cannot download {_NAMES[key]} ({error}). Fetch {wanted}, and pass "
                "--train FILE --dev FILE --vectors FILE; or pass --sample, which needs no network"
            ) from None
    return paths


def _is_cached(key: str, path: Path) -> bool:
    if not path.is_file():
        return False
    # Only the hub knows GloVe's checksum. The zip's own CRC finds later damage when it is read.
    return key not in _SQUAD or hashlib.sha256(path.read_bytes()).hexdigest() == _SQUAD[key].sha256


def _where_to_get(key: str) -> str:
    return _SQUAD[key].url if key in _SQUAD else f"{_NAMES[key]} from the Hugging Face repository {_GLOVE_REPOSITORY}"


def _refuse_if_offline() -> None:
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        raise _DownloadFailed("HF_HUB_OFFLINE is set")


def _glove_source() -> _Source:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(
        _GLOVE_REPOSITORY, _NAMES["vectors"], endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    )
    # The hub's tag for a large file is its SHA-256.
    tag = _connect(lambda: get_hf_file_metadata(url, token=False)).etag
    if tag is None or not re.fullmatch("[0-9a-f]{64}", tag):
        raise _DownloadFailed("the hub reports no SHA-256 for it")
    return _Source(url, tag)


def _connect(request: Callable[[], _T]) -> _T:
    """Make a request under a deadline. A socket's timeout does not cover a name look-up, so it runs in a thread."""
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:  # the hub's releases use different HTTP libraries, with no base error in common
            if isinstance(error, HTTPError):
                error.close()
            cause = error.reason if type(error) is URLError else error
            outcome.set_exception(_DownloadFailed(" ".join(str(cause).split())))

    Thread(target=run, daemon=True).start()  # a daemon, so that a hung look-up cannot delay the exit
    try:
        return outcome.result(_CONNECT_SECONDS)
    except TimeoutError:
        raise _DownloadFailed(f"no answer in {_CONNECT_SECONDS:g} seconds") from None


def _download(source: _Source, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    response = _connect(lambda: urllib.request.urlopen(source.url, timeout=_STALL_SECONDS))
    with response, atomic_write(path) as file, _progress(path, response.length) as advance:
        while block := _read_block(response):
            file.write(block)
            digest.update(block)
            advance(len(block))
        if response.length:
            raise _DownloadFailed(f"the connection closed with {response.length:,} bytes to go")
        if digest.hexdigest() != source.sha256:
            raise _DownloadFailed(f"its SHA-256 is {digest.hexdigest()}, not {source.sha256}")


def _read_block(response: HTTPResponse) -> bytes:
    try:
        return response.read(_BLOCK_BYTES)
    except (OSError, HTTPException) as error:
        raise _DownloadFailed(f"the connection failed: {error}") from None


@contextmanager
def _progress(path: Path, total: int | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts bytes: a bar on a terminal, and a line for each tenth in a log."""
    print(f"downloading {path.name} to {path.parent}", file=sys.stderr)
    if sys.stderr.isatty():
        with tqdm(total=total, unit="B", unit_scale=True) as bar:
            yield bar.update
        return
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if total and 10 * done // total > 10 * (done - count) // total:
            print(f"{path.name}: {done / total:.0%} of {total / 1e6:.1f} MB", file=sys.stderr)

    yield advance
