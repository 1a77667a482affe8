"""The control words of RTF for what is inserted into a paragraph: notes, text boxes, fields and forms."""

from functools import partial

from reader.documents.office.fields import DEFAULT_RESULT, form_state
from reader.documents.office.rtf_paragraphs import finish_story
from reader.documents.office.rtf_state import Action, Form, Group, Story
from reader.documents.office.runs import text_of_runs
from reader.formats.looks import PLAIN


def _start_aside(group: Group, _: int | None) -> None:
    """Start a note or a text box. One whose anchor is hidden is read too, and then dropped."""
    if not (group.look.is_hidden or group.look.is_deleted):
        group.on_close = partial(_end_aside, group.story)
    group.story, group.depth, group.look = Story(), 0, PLAIN


def _end_aside(outer: Story, group: Group) -> None:
    outer.draft.add_aside(finish_story(group))


def _add_note_mark(group: Group, _: int | None) -> None:
    """Add a note's number. One word stands for it both in the body, where it is counted, and in the note."""
    document = group.document
    if group.story is not document.body:
        group.story.draft.start_note(document.note_mark)
        return
    document.note_mark = document.footnotes.next_mark()
    if group.look.is_seen():
        group.story.draft.add_note_mark(document.note_mark)


def _make_endnote(group: Group, _: int | None) -> None:
    """Write the mark in the body again, because it comes before the word that makes its note an endnote."""
    document, draft = group.document, group.document.body.draft
    if draft.runs and document.note_mark and draft.runs[-1][0].endswith(document.note_mark):
        draft.runs.pop()
        document.footnotes.count -= 1
        document.note_mark = document.endnotes.next_mark()
        draft.add_note_mark(document.note_mark)


def _start_field(group: Group, _: int | None) -> None:
    group.story.fields.begin()
    group.on_close = _end_field


def _end_field(group: Group) -> None:
    group.story.fields.end(group.story.draft, group.look)


def _start_code(group: Group, _: int | None) -> None:
    group.on_close = _end_code


def _end_code(group: Group) -> None:
    group.story.fields.separate()


def _start_form(group: Group, _: int | None) -> None:
    group.document.form, group.on_close = Form(), _end_form


def _set_form(word: str, group: Group, number: int | None) -> None:
    group.document.form.numbers[word] = number


def _start_choice(group: Group, _: int | None) -> None:
    group.sink = []
    group.document.form.choices.append(group.sink)


def _end_form(group: Group) -> None:
    numbers, choices = group.document.form.numbers, map(text_of_runs, group.document.form.choices)
    result, default = numbers.get("ffres", DEFAULT_RESULT) or 0, numbers.get("ffdefres") or 0
    group.story.fields.show(form_state(numbers.get("fftype") or 0, result, default, choices))


ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("footnote", "shptxt", "dptxbxtext"), _start_aside),
    "chftn": _add_note_mark,
    "ftnalt": _make_endnote,
    "field": _start_field,
    "fldinst": _start_code,
    "formfield": _start_form,
    **{word: partial(_set_form, word) for word in ("fftype", "ffres", "ffdefres")},
    "ffl": _start_choice,
}
