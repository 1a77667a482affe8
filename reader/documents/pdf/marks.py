"""All of a PDF's page that is not its text: rules, what covers or strikes out words, pictures, and filled fields."""

import ctypes
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from pypdfium2 import raw

_THIN, _COVER = 2.5, 40  # points: the most that a rule is thick, and that a patch over words is high
_DRAWING, _SEGMENTS = 3000, 400  # more rules than this are a drawing, as is a path of more segments
_PIXELS, _CONTRAST = 2000, 8


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    order: float = 0


class Marks:
    def __init__(self, page: Any) -> None:
        self._page, self.turn, self._edges = page, page.get_rotation() // 90, page.get_bbox()
        self.width, self.height = page.get_size()
        self.order: dict[bytes, int] = {}  # of each text object, by its address
        self.across: list[Box] = []
        self.down: list[Box] = []
        self._patches: list[Box] = []
        self._crossing, self.pictured = cache(self._boxes_crossing), 0.0  # the share of the page that pictures take
        for index in range(raw.FPDFPage_CountObjects(page)):
            kind = raw.FPDFPageObj_GetType(drawn := raw.FPDFPage_GetObject(page, index))
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self.order[bytes(drawn)] = index
            elif kind == raw.FPDF_PAGEOBJ_PATH and len(self.across) + len(self.down) + len(self._patches) < _DRAWING:
                self._add_path(drawn, self._bounds(drawn)._replace(order=index))
            elif _holds_picture(drawn):
                left, top, right, bottom, _ = self._bounds(drawn)
                self.pictured += (right - left) * (bottom - top) / (self.width * self.height)
        self._notes = [raw.FPDFPage_GetAnnot(page, index) for index in range(raw.FPDFPage_GetAnnotCount(page))]
        self._struck = [box for note in self._notes_of(raw.FPDF_ANNOT_STRIKEOUT) for box in self._quads(note)]

    def close(self) -> None:
        for note in self._notes:
            raw.FPDFPage_CloseAnnot(note)
        self._crossing.cache_clear()
        vars(self).pop("_picture", None)

    def upright(self, x: float, y: float) -> tuple[float, float]:
        left, bottom, right, top = self._edges
        if not self.turn:
            return x - left, top - y
        return ((y - bottom, x - left), (right - x, y - bottom), (top - y, right - x))[self.turn - 1]

    def parts(self, left: float, right: float, y: float) -> bool:
        """Whether a rule runs down between two places."""
        return any(left - 1 <= x.left and x.right <= right + 1 and x.top <= y <= x.bottom for x in self.down)

    def shows(self, left: float, right: float, top: float, size: float, order: float) -> bool:
        """Whether a word is on the page, is neither covered nor struck out, and differs from what is behind it."""
        if not (0 < (middle := (left + right) / 2) < self.width and 0 < top - size / 2 < self.height):
            return False
        for box in self._crossing(top, size):
            if box.left < middle < box.right and (box.order > order or box.bottom - box.top < _THIN):
                return False
        if self.pictured > 0.3:  # slow to draw, and its words may be the unseen ones of OCR
            return True
        pixels, stride, scale = self._picture
        start, end = max(0, int(left * scale) + 1), int(right * scale)
        for share in (0.3, 0.15, 0.5):
            row = int((top - share * size) * scale) * stride
            if len(ink := pixels[row + start : row + end]) < 4 or max(ink) - min(ink) > _CONTRAST:
                return True
        return False

    def fields(self, forms: Any) -> Iterator[tuple[str, Box]]:
        """What was typed on the page, or into its form."""
        for note in self._notes_of(raw.FPDF_ANNOT_FREETEXT, *[raw.FPDF_ANNOT_WIDGET] * bool(forms)):
            raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
            value, kind = (ctypes.c_ushort * 10_000)(), raw.FPDFAnnot_GetFormFieldType(forms, note) if forms else -1
            if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
                value[0] = ord("☒" if raw.FPDFAnnot_IsChecked(forms, note) else "☐")
            elif kind < 0:
                raw.FPDFAnnot_GetStringValue(note, b"Contents", value, ctypes.sizeof(value))
            elif not raw.FPDFAnnot_GetFormFieldFlags(forms, note) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
                raw.FPDFAnnot_GetFormFieldValue(forms, note, value, ctypes.sizeof(value))
            if text := " ".join(bytes(value).decode("utf-16-le", "replace").partition("\0")[0].split()):
                yield text, self._box(rect.left, rect.top, rect.right, rect.bottom)

    @cached_property
    def _picture(self) -> tuple[bytes, int, float]:
        scale = min(1, _PIXELS / max(self.width, self.height))
        bitmap = self._page.render(scale, grayscale=True, may_draw_forms=False)
        return bytes(bitmap.buffer), bitmap.stride, scale

    def _boxes_crossing(self, top: float, size: float) -> list[Box]:
        through = [box for box in self.across if top - 0.45 * size < (box.top + box.bottom) / 2 < top - 0.15 * size]
        return through + [box for box in self._patches + self._struck if box.top < top - 0.3 * size < box.bottom]

    def _notes_of(self, *kinds: int) -> Iterator[Any]:
        chosen = (note for note in self._notes if raw.FPDFAnnot_GetSubtype(note) in kinds)
        return (note for note in chosen if not raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN)

    def _quads(self, note: Any) -> Iterator[Box]:
        for index in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
            raw.FPDFAnnot_GetAttachmentPoints(note, index, quad := raw.FS_QUADPOINTSF())
            yield self._box(quad.x1, quad.y1, quad.x4, quad.y4)._replace(order=float("inf"))

    def _box(self, *corners: float) -> Box:
        (left, right), (top, bottom) = map(
            sorted, zip(self.upright(*corners[:2]), self.upright(*corners[2:]), strict=True)
        )
        return Box(left, top, right, bottom)

    def _bounds(self, drawn: Any) -> Box:
        raw.FPDFPageObj_GetBounds(drawn, *(sides := [ctypes.c_float() for _ in range(4)]))
        return self._box(*(side.value for side in sides))

    def _add_path(self, path: Any, whole: Box) -> None:
        fills, strokes, boxes, count = ctypes.c_int(), ctypes.c_int(), [whole], raw.FPDFPath_CountSegments(path)
        raw.FPDFPath_GetDrawMode(path, fills, strokes)
        is_patch = fills.value and count <= 5 and _THIN <= whole.bottom - whole.top < _COVER
        self._patches += [whole] * bool(is_patch and not raw.FPDFPageObj_HasTransparency(path))
        if (strokes.value or count > 5) and count < _SEGMENTS:
            raw.FPDFPageObj_GetMatrix(path, m := raw.FS_MATRIX())
            x, y, boxes, last = ctypes.c_float(), ctypes.c_float(), [], (0.0, 0.0)
            for segment in (raw.FPDFPath_GetPathSegment(path, index) for index in range(count)):
                raw.FPDFPathSegment_GetPoint(segment, x, y)
                point = m.a * x.value + m.c * y.value + m.e, m.b * x.value + m.d * y.value + m.f
                boxes += [self._box(*last, *point)] * (raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO)
                last = point
        self.across += [box for box in boxes if box.bottom - box.top < _THIN < (box.right - box.left) / 2]
        self.down += [box for box in boxes if box.right - box.left < _THIN < (box.bottom - box.top) / 2]


def _holds_picture(drawn: Any) -> bool:
    """A scan may be wrapped in a form of few objects."""
    count = raw.FPDFFormObj_CountObjects(drawn)
    inner = (raw.FPDFFormObj_GetObject(drawn, index) for index in range(count if count < 4 else 0))
    return raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_IMAGE or any(map(_holds_picture, inner))
