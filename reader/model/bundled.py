"""The model that ships in the package.

Its token table is large and is not ours, so the table is downloaded from the hub on first use.
"""

import sys
from pathlib import Path

from reader.data.hub import fetch
from reader.data.pieces import TABLE_FILES, TOKENIZER, WEIGHTS, Pieces, load_table
from reader.data.prepared import cached, fingerprint
from reader.data.vocabulary import unpack_strings
from reader.errors import InputError

NAME = "bundled"
FOLDER = Path(__file__).parents[1] / NAME

_REPOSITORY, _REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_SHA256 = {
    TOKENIZER: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    WEIGHTS: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
}


class NoTable(InputError):
    """The token table is not in the cache, and cannot be downloaded."""


def token_table() -> Pieces:
    """The bundled model's token table. It is downloaded once, and then read from the cache with no network."""
    arrays = cached(f"table-{_SHA256[WEIGHTS]}-v3", lambda: _download().arrays())
    return Pieces([], arrays["vectors"], unpack_strings(arrays["tokenizer"])[0])


def _download() -> Pieces:
    print(f"Fetching the bundled model's token table from {_REPOSITORY}: 91 MB, once.", file=sys.stderr)
    try:
        folder = fetch(_REPOSITORY, TABLE_FILES, "table", _REVISION)
        if _damaged(folder):
            folder = fetch(_REPOSITORY, TABLE_FILES, "table", _REVISION, afresh=True)
    except InputError as error:
        raise NoTable(
            f"cannot download the bundled model's token table from {_REPOSITORY} on Hugging Face "
            f"({type(error.__cause__).__name__}). Connect once, or use a folder that "
            "Reader.from_pretrained().save_pretrained(FOLDER) wrote on another machine"
        ) from None
    if path := _damaged(folder):
        raise InputError(f"{path.resolve()} does not have the expected SHA-256: delete it and try again")
    return load_table(folder)


def _damaged(folder: Path) -> Path | None:
    paths = (folder / name for name in TABLE_FILES)
    return next((path for path in paths if not path.is_file() or fingerprint(path) != _SHA256[path.name]), None)
