"""Files from a Hugging Face repository."""

import atexit
import errno
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from reader.errors import InputError
from reader.telemetry import turn_off_telemetry

SILENT_SECONDS = 30  # how long to wait for a server that does not respond


def fetch(name: str, files: Sequence[str], what: str, revision: str | None = None, afresh: bool = False) -> Path:
    """Download those of `files` that a repository has, and return their folder in the hub's cache."""
    try:
        return Path(_snapshot(name, revision, list(files), afresh))
    except Exception as error:  # the hub's releases use different HTTP libraries, with no base error in common
        cause = type(error).__name__ + (f" for revision {revision}" if revision else "")
        raise InputError(f"{name}: no such {what}, and Hugging Face gave no such model ({cause})") from error


def _snapshot(name: str, revision: str | None, files: list[str], afresh: bool) -> str:
    turn_off_telemetry()
    from huggingface_hub import HfApi, snapshot_download

    download = partial(snapshot_download, name, revision=revision, allow_patterns=files, force_download=afresh)
    try:
        # Probe first, because the download has no timeout.
        HfApi().model_info(name, revision=revision, timeout=SILENT_SECONDS)
    except Exception:
        with suppress(Exception):
            return download(local_files_only=True)
        raise
    try:
        return download()
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
    atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(), ignore_errors=True)
    return download(cache_dir=scratch)  # the hub's cache is read-only
