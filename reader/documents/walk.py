"""The documents under the paths that a user names."""

import os
import stat
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from reader.documents.reading import KINDS, OTHERS
from reader.errors import InputError
from reader.formats.storage import stamp_of

# A walk passes over hidden names, the lock beside a file that Word has open, and folders that tools make.
_UNSEEN = (".", "~$", "__MACOSX", "node_modules")


class Found(NamedTuple):
    path: str  # as the user would write it
    stamp: str  # changes whenever the file does, or our right to read it


def current_stamp(path: str) -> str | None:
    """The stamp that a walk would give the file, or None if it is gone."""
    try:
        return _stamp(path, os.stat(path))
    except OSError:
        return None


def _stamp(path: str, status: os.stat_result) -> str:
    return f"{stamp_of(status)} {os.access(path, os.R_OK)}"


def checked_roots(paths: object) -> list[Path]:
    """The files and folders that a caller gave, as one path or several. They need not exist."""
    given = _listed(paths)
    if not given or not all(path and isinstance(path, str | os.PathLike) for path in given):
        raise InputError("paths must name one or more files or folders")
    return [Path(path).expanduser() for path in given]


def checked_patterns(exclude: object) -> list[str]:
    """The globs that a caller gave: none, one or several."""
    patterns = [] if exclude is None else _listed(exclude)
    if not all(pattern and isinstance(pattern, str | os.PathLike) for pattern in patterns):
        raise InputError(f'exclude must be globs such as "*.draft.md", got {exclude!r:.80}')
    return [os.path.expanduser(pattern) for pattern in patterns]


def _listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def folders_of(roots: Iterable[str]) -> list[str]:
    """The folders from which a page's style sheets may be read. A file stands for the folder that holds it."""
    return sorted({os.path.dirname(root) if os.path.isfile(root) else root for root in roots})


def check_roots(roots: Sequence[Path]) -> None:
    for root in roots:
        try:
            mode = root.stat().st_mode
        except OSError as error:
            raise InputError(f"{root}: {error.strerror}") from None
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise InputError(f"{root}: expected a file or a folder, got a pipe or device")


def walk(
    roots: Sequence[Path], follow_links: bool, exclude: Sequence[str] = (), leave_out: Collection[os.stat_result] = ()
) -> tuple[dict[str, Found], dict[str, str]]:
    """Each file by its absolute path, and why other paths could not be looked at.

    What several links lead to is found once.
    """
    files: dict[str, Found] = {}
    problems: dict[str, str] = {}
    seen = {(status.st_dev, status.st_ino) for status in leave_out if status.st_ino}
    waiting = [(str(root), os.path.realpath(root), True) for root in reversed(roots)]
    allowed = {Path(whole) for _, whole, _ in waiting}
    links: list[tuple[str, str, bool]] = []  # taken last, so that a file is cited by its own name
    while waiting or links:
        is_link, (path, whole, named) = not waiting, (waiting or links).pop()
        if exclude and _is_excluded(path, whole, allowed, exclude):
            continue
        try:
            status = os.stat(path)
            suffix, identity = os.path.splitext(path)[1].lower(), (status.st_dev, status.st_ino)
            is_document = stat.S_ISREG(status.st_mode) and (named or suffix in KINDS or suffix in OTHERS)
            if identity in seen or not (is_document or stat.S_ISDIR(status.st_mode)):
                continue
            if is_link and not follow_links and allowed.isdisjoint(((target := Path(path).resolve()), *target.parents)):
                problems[path] = "it is a link that leads outside; to read it, name it or pass --follow-links"
                continue
            if status.st_ino:  # some file systems have no such numbers
                seen.add(identity)
            if is_document:
                files[whole] = Found(path, _stamp(path, status))
                continue
            for entry in sorted(os.scandir(path), key=lambda entry: entry.name, reverse=True):
                if not entry.name.startswith(_UNSEEN):
                    child = entry.path.removeprefix(f".{os.sep}"), os.path.join(whole, entry.name), False
                    (links if entry.is_symlink() else waiting).append(child)
        except OSError as error:
            problems[path] = error.strerror or str(error)
    return files, problems


def _is_excluded(path: str, whole: str, roots: set[Path], patterns: Sequence[str]) -> bool:
    """A glob may match the path as it is cited, the absolute path, or any run of names from a root's own down.

    A link is also excluded if what it leads to is.
    """
    runs = {os.path.normpath(path), os.path.abspath(path)}
    for place in {Path(whole), Path(os.path.realpath(path))}:
        for root in roots.intersection((place, *place.parents)):
            names = place.parts[len(root.parts) - 1 :]
            runs |= {"/".join(names[first:end]) for end in range(len(names) + 1) for first in range(end)}
            runs |= {str(root.parent.joinpath(*names[: end + 1])) for end in range(len(names))}
    globs = {os.path.normpath(form) for one in patterns for form in (one, one.replace("**/", ""))}
    return any(
        fnmatch(run, glob) for glob in globs for run in runs - {".", ".."} if os.path.isabs(run) == os.path.isabs(glob)
    )


def check_apart(written: Path, roots: Sequence[Path], what: str) -> None:
    """Refuse to write a file or a folder where a walk of the roots would find it."""
    whole = written.resolve()
    for root in roots:
        if whole.is_relative_to(root.resolve()):
            *folders, _ = whole.relative_to(root.resolve()).parts or ("",)
            if not any(folder.startswith(".") for folder in folders):
                raise InputError(f"{what} {written} would be among the documents in {root}: put it elsewhere")
