"""What was typed on a PDF's page, or into its form."""

import ctypes
import re
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from reader.documents.pdf.drawing import Box, Frame, annotation_box, annotations
from reader.documents.pdf.runs import Run, Style

_TICKED, _UNTICKED = "☒", "☐"
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_CONTROL = re.compile(r"[\x00-\x1f]")  # characters that a field shows as gaps
_USUAL = Style(10)


def filled_in(phrases: list[Run], page: Any, forms: Any, frame: Frame) -> list[Run]:
    """The page's phrases, and each field's value in the line of its label."""
    printed, values = list(phrases), []
    for value, box in _values(page, forms, frame):
        beside = [x for x in phrases if box.top < x.baseline <= box.bottom + 2 and not x.style.turn]
        left = max((x for x in beside if x.left < box.left - 1), key=lambda x: x.left, default=None)
        is_tick, is_led = value in (_TICKED, _UNTICKED), left is not None and left.text.endswith(":")
        above = None if is_tick or is_led else next((at for at, x in enumerate(phrases) if _is_over(x, box)), None)
        if above is None:
            nearest = min(beside, key=lambda x: abs(x.left - box.left), default=None)
            values.append(_value(value, box, nearest if is_tick else left or nearest))
        else:
            printed[above] = printed[above]._replace(text=f"{printed[above].text.rstrip(':')}: {value}")
    return printed + values


def _is_over(label: Run, box: Box) -> bool:
    """Whether a phrase stands just over a field's left corner."""
    size = label.style.size
    return abs(label.left - box.left) < size and box.top - size < label.baseline <= box.top + 2 and not label.style.turn


def _value(text: str, box: Box, label: Run | None) -> Run:
    style = Style(label.style.size) if label else _USUAL
    right = min(box.right, box.left + len(text) * style.size / 2)
    if label is None:
        return Run(text, box.left, right, min(box.bottom, box.top + style.size), style, float("inf"))
    order = label.order + (0.5 if label.left < box.left else -0.5)
    return Run(f" {text} ", box.left, right, label.baseline, style, order)  # The spaces part it from close neighbours.


def _values(page: Any, forms: Any, frame: Frame) -> Iterator[tuple[str, Box]]:
    for note in annotations(page):
        kind = raw.FPDFAnnot_GetSubtype(note)
        if kind == raw.FPDF_ANNOT_FREETEXT:
            text = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        else:
            text = _field_value(note, forms) if forms and kind == raw.FPDF_ANNOT_WIDGET else ""
        if text := " ".join(_CONTROL.sub(" ", text).split()):
            yield text, annotation_box(note, frame)


def _field_value(note: Any, forms: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(forms, note)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return _TICKED if raw.FPDFAnnot_IsChecked(forms, note) else _UNTICKED
    if kind in _CHOICES:  # Its value may be a code, where the page shows the option's label.
        options = range(raw.FPDFAnnot_GetOptionCount(forms, note))
        if chosen := [at for at in options if raw.FPDFAnnot_IsOptionSelected(forms, note, at)]:
            return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, forms, note, at) for at in chosen)
    elif raw.FPDFAnnot_GetFormFieldFlags(forms, note) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _string(raw.FPDFAnnot_GetFormFieldValue, forms, note)


def _string(getter: Any, *arguments: Any) -> str:
    """PDFium first says how many bytes a text takes, and then writes it."""
    buffer = (ctypes.c_ushort * (getter(*arguments, None, 0) // 2 + 1))()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").partition("\0")[0]
