"""The style sheets that a page links to. Only files within the paths that the user named are opened."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from reader.formats import limits
from reader.formats.storage import stamp_of


def linked_stamp(path: str) -> str:
    """It changes whenever the file does, and when it appears or goes."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return "missing"


class LinkedFiles:
    """It reads style sheets by their URLs, and keeps the stamp of each, so that an index can notice a change."""

    def __init__(self, roots: Sequence[Path]) -> None:
        """A root that is a file stands for its folder, as a page is saved with its sheets beside it."""
        self._roots = roots
        self.stamps: dict[str, str] = {}

    def read(self, url: str) -> bytes:
        from urllib.request import url2pathname

        address = urlsplit(url)
        name = url2pathname(address.path)
        if address.scheme != "file" or address.netloc or "\0" in name or name.startswith(("//", "\\\\")):
            return b""
        folders = [root.parent if root.is_file() else root for root in self._roots]
        path = Path(os.path.realpath(name))
        if not any(path.is_relative_to(os.path.realpath(folder)) for folder in folders):
            return b""
        self.stamps[name] = linked_stamp(name)
        try:
            return path.read_bytes() if path.is_file() and path.stat().st_size <= limits.STYLE_SHEET_BYTES else b""
        except OSError:
            return b""
