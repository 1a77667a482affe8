"""The text of an RTF file. Its writer has spelled out every style, so none is worked out here.

This module walks the file's groups. What each control word does is in rtf_text, rtf_paragraphs and rtf_inserts.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.office import rtf_inserts, rtf_paragraphs, rtf_text
from reader.documents.office.rtf_head import HEAD_TABLES
from reader.documents.office.rtf_lists import LIST_TABLES
from reader.documents.office.rtf_state import Action, Document, Group
from reader.documents.office.rtf_tokens import Tokens, words_in
from reader.documents.office.story import Piece
from reader.formats.looks import WHITE

_ACTIONS = rtf_text.ACTIONS | rtf_paragraphs.ACTIONS | rtf_inserts.ACTIONS
_UNSEEN_GROUPS = {
    "info", "pict", "header", "headerl", "headerr", "headerf", "footer", "footerl", "footerr", "footerf", "annotation",
    "sp", "shprslt", "nonshppict", "nonesttables", "xe", "tc", "revtbl",
    "ftnsep", "ftnsepc", "aftnsep", "aftnsepc", "objdata", "mmathPict", "template", "colorschememapping", "filetbl",
}  # fmt: skip
# A group that starts with \* is optional, and is passed over unless it is one of these.
_SEEN_OPTIONAL_GROUPS = {
    "fldinst", "shpinst", "do", "footnote", "nesttableprops", "formfield", "ffl", "moMath", "moMathPara", "listtext",
}  # fmt: skip
_DEFINITIONS = {*HEAD_TABLES, *LIST_TABLES, "pn"}  # These groups hold no text, and have parsers of their own.
_BEHIND_TEXT = re.compile(rb"\\(?:shp|background|do)(?![a-z])")
_DEEPEST = 2000


class _Words(NamedTuple):
    """What a run of control words does, and what it makes of a group that it opens."""

    steps: list[tuple[Action, int | None]]
    group_name: str
    is_unseen: bool


def rtf_pieces(content: bytes) -> list[Piece]:
    """Read a file. Its pages are known to be white only if no shape or colour can lie behind the text."""
    tokens, document = Tokens(content), Document(None if _BEHIND_TEXT.search(content) else WHITE)
    group = Group(document, document.body)
    outer: list[Group] = []
    for brace, stored_words, text in tokens:
        steps, name, is_unseen = _parsed(stored_words)
        if brace == b"{":
            if name in _DEFINITIONS:
                _define(group, name, tokens.take_group())
                continue
            if is_unseen:
                tokens.skip_group()
                group.to_skip = 0
                continue
            sizes.check(len(outer), _DEEPEST, "groups within each other")
            outer.append(group)
            group = group.inner()
            if name.startswith("moMath" if group.math is None else "m"):
                rtf_text.start_math(group, name[1:])
        elif brace and len(outer) > 1:
            group.close()
            group = outer.pop()
        elif brace and tokens.is_past_last_brace:  # Some programs write a closing brace too many before the last.
            break
        for action, number in steps:
            action(group, number)
        if text:
            rtf_text.add_stored_text(group, text)
    while len(outer) > 1:
        group.close()
        group = outer.pop()
    group.story = document.body
    return rtf_paragraphs.finish_story(group)


@lru_cache(maxsize=4096)
def _parsed(stored: bytes) -> _Words:
    words = words_in(stored)
    first, second = [*(name for name, _ in words[:2]), "", ""][:2]
    is_unseen = second not in _SEEN_OPTIONAL_GROUPS if first == "*" else first in _UNSEEN_GROUPS
    steps = [(_ACTIONS[name], number) for name, number in words if name in _ACTIONS]
    return _Words(steps, second if first == "*" else first, is_unseen)


def _define(group: Group, name: str, stored: bytes) -> None:
    """Take in a definition that stands within a group."""
    document = group.document
    if name in HEAD_TABLES:
        document.head.add_table(name, stored)
        if name == "fonttbl":
            group.encoding = document.head.font(document.head.default_font).encoding
    elif name in LIST_TABLES:
        document.lists.tables[name] = stored
    else:
        group.membership = group.membership._replace(old_definition=stored)
