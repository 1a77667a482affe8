"""A folder, or a Hugging Face repository in place of one."""

import re
from collections.abc import Sequence
from pathlib import Path

from reader.errors import InputError
from reader.formats.files import StrPath

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def is_repository(name: StrPath, base: Path = Path()) -> bool:
    """A name such as "runs/v8" beside an existing "runs" is a slip, not a repository to ask the network for."""
    return isinstance(name, str) and bool(_HUB_ID.fullmatch(name)) and not (base / name).parent.exists()


def fetch(name: str, files: Sequence[str], what: str, revision: str | None = None) -> Path:
    """The folder in the hub's cache that holds those of the files that the repository has."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(files)))
    except Exception as error:  # the hub's releases use different HTTP libraries, with no base error in common
        cause = type(error).__name__ + (f" for revision {revision}" if revision else "")
        raise InputError(f"{name}: no such {what}, and Hugging Face gave no such model ({cause})") from None
