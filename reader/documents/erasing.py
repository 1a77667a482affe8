"""Erasing old text from the cache's other indexes, which may never be opened again."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from reader.documents import index
from reader.documents.parts import Part
from reader.documents.place import Marker, Place, cached_indexes, read_marker
from reader.documents.updating import is_current
from reader.documents.walk import current_stamp
from reader.documents.writing import Writer
from reader.errors import InputError, one_line


def erase_from_cache(roots: Sequence[str], own: Path) -> None:
    """Erase the documents under the resolved `roots` that are gone or changed, and remove each abandoned index.

    The caller keeps the index in `own` up to date, and holds no lock on it.
    """
    for folder in cached_indexes().glob("*"):
        if (marker := read_marker(folder)) is None:
            continue
        is_older = marker.format_version < index.FORMAT_VERSION  # or damaged. Either way it would be built again
        try:
            if not all(map(os.path.exists, marker.roots)) or (is_older and folder != own):
                Place(folder, marker).remove()
            elif folder != own and marker.format_version == index.FORMAT_VERSION and _may_hold(marker, roots):
                _erase_stale(Place(folder, marker), roots)
        except TimeoutError:
            pass  # the process that is writing it erases what is not current
        except (OSError, InputError) as error:
            warnings.warn(f"old text may stay in the index in {folder}: {one_line(error)}", stacklevel=2)


def _may_hold(marker: Marker, roots: Sequence[str]) -> bool:
    theirs, ours = _as_folders(marker.roots), _as_folders(roots)
    return marker.has_links or any(x.startswith(ours) for x in theirs) or any(x.startswith(theirs) for x in ours)


def _erase_stale(place: Place, roots: Sequence[str]) -> None:
    parts = place.open_parts()
    has_stale, is_tidy = bool(_stale_keys(parts, roots)), place.is_tidy(parts)
    del parts  # Windows deletes no file that is mapped
    if has_stale or not is_tidy:
        with place.writing(wait=has_stale):
            Writer(place, place.open_parts()).remove(_stale_keys(place.open_parts(), roots))


def _stale_keys(parts: Sequence[Part], roots: Sequence[str]) -> set[str]:
    folders, keys = _as_folders(roots), set()
    for record in (record for part in parts for record in part.records):
        is_under_roots = any(path.startswith(folders) for path in _as_folders([record.key, record.target]))
        if is_under_roots and not is_current(record, current_stamp(record.key)):
            keys.add(record.key)
    return keys


def _as_folders(paths: Sequence[str]) -> tuple[str, ...]:
    """In this form, one path starts with another exactly if it is that path or lies under it."""
    return tuple(os.path.normcase(path).rstrip(os.sep) + os.sep for path in paths if path)
