"""The files that get a row each. They are found as `ask` finds them."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from reader.documents.reading import KINDS
from reader.documents.walk import check_roots, checked_patterns, checked_roots, folders_of, walk
from reader.errors import InputError
from reader.extraction.columns import CHECKED, FILE, NOT_READ
from reader.reports.outputs import is_page

_OWN_TITLES = re.compile(rf'\W*{FILE}"?[,;\t].*[,;\t]"?{CHECKED}"?[,;\t]"?{NOT_READ}\b'.encode())
_HEAD_BYTES = 8192


class Source(NamedTuple):
    name: str  # as the user would write it
    path: str  # absolute
    stamp: str  # changes whenever the file does
    problem: str = ""  # why it may not even be opened


class Sources(NamedTuple):
    files: list[Source]
    folders: list[str]  # from which a page's style sheets may be read


def find_sources(
    paths: object, exclude: object = None, follow_links: bool = False, leave_out: Collection[os.stat_result] = ()
) -> Sources:
    """The documents under the paths, and then what could not be looked at.

    A table or a page that an earlier run left among them is no document, unless it is named.
    """
    roots, patterns, home = checked_roots(paths), checked_patterns(exclude), os.getcwd()
    check_roots(roots)
    found, problems = walk(roots, follow_links, patterns, leave_out)
    named = {os.path.realpath(root) for root in roots}
    files = [
        Source(name, os.path.join(home, name), stamp)
        for whole, (name, stamp) in found.items()
        if whole in named or not _is_our_output(name)
    ]
    files += [Source(name, os.path.join(home, name), "", problem) for name, problem in problems.items()]
    if not files:
        names, outside = ", ".join(map(str, roots[:5])), " outside what is excluded" if patterns else ""
        raise InputError(f"{names}: no document was found{outside}. These are read: {' '.join(KINDS)}")
    return Sources(files, folders_of(named))


def _is_our_output(path: str) -> bool:
    if not path.lower().endswith((".csv", ".html", ".htm")):
        return False
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False  # its row will say why
    return is_page(head) or bool(_OWN_TITLES.match(head))
