"""The control words of RTF that set and end paragraphs, and the cells and rows that hold them."""

from functools import partial

from reader.documents.office.rtf_lists import UNLISTED
from reader.documents.office.rtf_rows import RowDefinition
from reader.documents.office.rtf_state import Action, Group
from reader.documents.office.rtf_text import PATTERN
from reader.documents.office.runs import seen, text_of_runs
from reader.documents.office.story import BODY, Piece, role_of_outline
from reader.formats.looks import Run


def finish_story(group: Group) -> list[Piece]:
    """End the last paragraph of the group's story, and give all that the story holds."""
    _add_paragraph(group, 0)
    return group.story.nesting.finish()


def _reset(group: Group, _: int | None) -> None:
    group.role, group.depth, group.fill, group.membership = BODY, 0, None, UNLISTED


def _set_style(group: Group, number: int | None) -> None:
    group.role = group.document.head.roles.get(number, BODY)


def _set_outline_level(group: Group, level: int | None) -> None:
    if not group.role.level:
        group.role = role_of_outline(level or 0)


def _set_membership(name: str, group: Group, number: int | None) -> None:
    group.membership = group.membership._replace(**{name: number or 0})  # type: ignore[arg-type]


def _set_pattern(group: Group, share: int | None) -> None:
    if share:
        group.fill = PATTERN


def _set_fill(group: Group, index: int | None) -> None:
    if group.fill != PATTERN:
        group.fill = group.document.head.colours.get(index)


def _put_in_table(group: Group, _: int | None) -> None:
    group.depth = max(group.depth, 1)


def _set_depth(group: Group, depth: int | None) -> None:
    group.depth = 1 if depth is None else depth


def _start_stored_label(group: Group, _: int | None) -> None:
    group.sink = group.story.stored_label = []


def _end_paragraph(group: Group, _: int | None) -> None:
    if group.sink is None and not group.look.is_deleted:
        _add_paragraph(group, group.depth)


def _end_section(group: Group, _: int | None) -> None:
    if group.sink is None:
        _add_paragraph(group, group.depth)


def _add_paragraph(group: Group, depth: int) -> None:
    """Number the paragraph, and add it to its story, within so many tables."""
    document, story = group.document, group.story
    _number(group)
    is_on_paper = story is document.body and not depth
    story.nesting.add(story.draft, group.fill or (document.paper if is_on_paper else None), group.role, depth)


def _number(group: Group) -> None:
    """Give a paragraph its label, as that is stored or else by counting, and fill in its number fields."""
    document, story, draft = group.document, group.story, group.story.draft
    is_listed = group.membership is not UNLISTED
    if story.stored_label:
        document.lists.add(group.membership)
        draft.label, story.stored_label = _number_in(story.stored_label), []
    elif not is_listed:
        document.lists.add(UNLISTED)
    elif draft.has_text:
        document.lists.add(group.membership)
        draft.label = document.lists.count(document.head.encoding)
    if draft.number_fields:
        document.lists.count(document.head.encoding)
        document.number_fields.fill(draft, group.role, is_listed)


def _number_in(label: list[Run]) -> str:
    """Give the label of a list's item, unless it is a bullet, for which Word also uses the letter o."""
    text = text_of_runs(seen(label)).strip()
    return text if text != "o" and any(map(str.isalnum, text)) else ""


def _table_depth(group: Group, is_nested: bool) -> int:
    return max(group.depth, 2) if is_nested else 1


def _end_cell(is_nested: bool, group: Group, _: int | None) -> None:
    if group.sink is None:
        depth = _table_depth(group, is_nested)
        _add_paragraph(group, depth)
        group.story.nesting.end_cell(depth)


def _end_row(is_nested: bool, group: Group, _: int | None) -> None:
    if group.sink is None:
        group.story.nesting.end_row(_table_depth(group, is_nested), group.story.rows[is_nested].slots)


def _row(group: Group) -> RowDefinition:
    return group.story.rows[group.is_nested_row]


def _turn_to_nested_row(group: Group, _: int | None) -> None:
    group.is_nested_row = True


def _start_row(group: Group, _: int | None) -> None:
    group.story.rows[group.is_nested_row] = RowDefinition()


def _set_left_border(group: Group, twips: int | None) -> None:
    _row(group).left = twips or 0


def _set_title_row(group: Group, number: int | None) -> None:
    _row(group).is_title = number != 0


def _set_cell(word: str, group: Group, number: int | None) -> None:
    _row(group).next_cell[word] = number


def _add_border(group: Group, twips: int | None) -> None:
    _row(group).end_cell(twips or 0, group.document.head.colours)


ACTIONS: dict[str, Action] = {
    "pard": _reset,
    "s": _set_style,
    "outlinelevel": _set_outline_level,
    "ls": partial(_set_membership, "list_id"),
    "ilvl": partial(_set_membership, "depth"),
    "shading": _set_pattern,
    "cbpat": _set_fill,
    "intbl": _put_in_table,
    "itap": _set_depth,
    **dict.fromkeys(("listtext", "pntext"), _start_stored_label),
    **dict.fromkeys(("par", "\n", "\r"), _end_paragraph),
    "sect": _end_section,
    "cell": partial(_end_cell, False),
    "nestcell": partial(_end_cell, True),
    "row": partial(_end_row, False),
    "nestrow": partial(_end_row, True),
    "nesttableprops": _turn_to_nested_row,
    "trowd": _start_row,
    "trleft": _set_left_border,
    "trhdr": _set_title_row,
    **{word: partial(_set_cell, word) for word in ("clvmrg", "clmrg", "clcbpat", "clshdng")},
    "cellx": _add_border,
}
