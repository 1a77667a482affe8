"""SQuAD and GloVe, fetched once into the cache and checked against their SHA-256."""

import os
import re
import sys
import zipfile
from pathlib import Path

from reader.data.hub import SILENT_SECONDS
from reader.data.prepared import fingerprint
from reader.errors import InputError, one_line
from reader.formats.storage import cache_folder
from reader.telemetry import turn_off_telemetry

_SQUAD_SITE = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
_SQUAD = {  # each file's URL and SHA-256
    "train": (f"{_SQUAD_SITE}/train-v1.1.json", "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955"),
    "dev": (f"{_SQUAD_SITE}/dev-v1.1.json", "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"),
}
_GLOVE_REPOSITORY = "stanfordnlp/glove"
_NAMES = {"train": "train-v1.1.json", "dev": "dev-v1.1.json", "vectors": "glove.6B.zip"}


def fetch_defaults(*, squad: bool, glove: bool) -> dict[str, Path]:
    """Paths to SQuAD v1.1 ("train", "dev") and to GloVe 6B's zip ("vectors"). What is cached needs no network."""
    paths = {key: cache_folder() / name for key, name in _NAMES.items() if (squad if key in _SQUAD else glove)}
    missing = [key for key, path in paths.items() if not _is_whole(key, path)]
    for index, key in enumerate(missing):
        try:
            _download(key, paths[key])
        except Exception as error:  # the HTTP libraries have no base error in common
            glove_zip = f"{_NAMES['vectors']} from the Hugging Face repository {_GLOVE_REPOSITORY}"
            wanted = ", ".join(_SQUAD[key][0] if key in _SQUAD else glove_zip for key in missing[index:])
            raise InputError(
                f"cannot download {_NAMES[key]} ({one_line(error)}). Fetch {wanted}, and pass "
                "--train FILE --dev FILE --vectors FILE; or pass --sample, which needs no network"
            ) from None
    return paths


def _is_whole(key: str, path: Path) -> bool:
    """Whether a downloaded file is present and complete.

    Only the hub knows GloVe's checksum, so its zip is checked only for truncation. The zip's own CRC finds any other
    damage when it is read.
    """
    return path.is_file() and (fingerprint(path) == _SQUAD[key][1] if key in _SQUAD else zipfile.is_zipfile(path))


def _download(key: str, path: Path) -> None:
    turn_off_telemetry()
    import pooch
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        raise ValueError("HF_HUB_OFFLINE is set")
    url, sha256 = _SQUAD.get(key) or _glove_source()
    pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, progressbar=sys.stderr.isatty())


def _glove_source() -> tuple[str, str]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    url = hf_hub_url(_GLOVE_REPOSITORY, _NAMES["vectors"], endpoint=endpoint)
    # The hub's ETag for a large file is its SHA-256.
    tag = get_hf_file_metadata(url, token=False, timeout=SILENT_SECONDS).etag
    if tag is None or not re.fullmatch("[0-9a-f]{64}", tag):
        raise ValueError("the hub reports no SHA-256 for it")
    return url, tag
