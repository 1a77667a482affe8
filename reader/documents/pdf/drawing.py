"""What a PDF's page draws beside its text: rules, filled shapes, pictures and annotations."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, raw

_THIN = 2.5  # points: the most that a rule is thick
_MOST_PATHS, _MOST_SEGMENTS = 3000, 400  # more paths on a page, or more segments in one, are an illustration
_DEEPEST_FORM = 16
_OPAQUE = 200  # of 255
_WHITE = 250
_COVERING_NOTES = {
    *(raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_CIRCLE, raw.FPDF_ANNOT_POLYGON, raw.FPDF_ANNOT_LINE, raw.FPDF_ANNOT_INK),
    *(raw.FPDF_ANNOT_HIGHLIGHT, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_REDACT),
}


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    order: float = 0  # in which the page draws it
    shade: float = math.nan  # from 0 for black to 255 for white, if it has one colour

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


class Frame:
    """Turns a page's own coordinates into points from its top left corner, as it is shown."""

    def __init__(self, page: Any) -> None:
        self.turn, self._edges = page.get_rotation() // 90, page.get_bbox()
        self.width, self.height = page.get_size()

    def point(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Where a point is shown. It takes numbers or arrays."""
        left, bottom, right, top = self._edges
        if not self.turn:
            return x - left, top - y
        return ((y - bottom, x - left), (right - x, y - bottom), (top - y, right - x))[self.turn - 1]

    def box(self, *corners: float) -> Box:
        (x, y), (u, v) = self.point(*corners[:2]), self.point(*corners[2:])
        return Box(min(x, u), min(y, v), max(x, u), max(y, v))


class Ruling(NamedTuple):
    """What sets a table's cells apart."""

    across: list[Box]
    down: list[Box]
    shading: list[Box]

    def parts(self, left: float, right: float, y: float) -> bool:
        """Whether a rule runs down between two places."""
        return any(left - 1 <= x.left and x.right <= right + 1 and x.top <= y <= x.bottom for x in self.down)

    def shade_at(self, x: float, y: float) -> float:
        under = (box.shade for box in reversed(self.shading) if box.left < x < box.right and box.top < y < box.bottom)
        return next(under, 255)


class Drawing:
    """A page's objects by kind. It holds pointers into the page, so it is of use only while that is open."""

    def __init__(self, page: Any, frame: Frame) -> None:
        self._frame, self._paths = frame, 0
        self.ruling = Ruling([], [], [])
        self.texts: dict[int, tuple[int, Any]] = {}  # by its address, each text object's order and the object
        self.pictures: list[tuple[Box, Any]] = []
        self.covers: list[Box] = []  # the bounds of all but pictures that could hide text
        self.strikes: list[Box] = []  # the annotations that strike text out
        top = (raw.FPDFPage_GetObject(page, index) for index in range(raw.FPDFPage_CountObjects(page)))
        for order, (drawn, kind, matrix) in enumerate(_flattened(top, None, 0)):
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self.texts[ctypes.addressof(drawn.contents)] = order, drawn
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self.pictures.append((self._bounds(drawn, matrix)._replace(order=order), drawn))
            elif kind == raw.FPDF_PAGEOBJ_SHADING:
                self.covers.append(self._bounds(drawn, matrix)._replace(order=order))
            elif kind == raw.FPDF_PAGEOBJ_PATH and self._paths < _MOST_PATHS:
                self._add_path(drawn, matrix, order)
        for note in annotations(page):
            self._add_annotation(note)

    @property
    def pictured(self) -> float:
        """The share of the page that pictures take."""
        return sum(box.area for box, _ in self.pictures) / (self._frame.width * self._frame.height)

    def _bounds(self, drawn: Any, matrix: PdfMatrix | None) -> Box:
        sides = [ctypes.c_float() for _ in range(4)]
        raw.FPDFPageObj_GetBounds(drawn, *sides)
        corners = [side.value for side in sides]
        return self._frame.box(*(matrix.on_rect(*corners) if matrix else corners))

    def _add_path(self, path: Any, matrix: PdfMatrix | None, order: int) -> None:
        self._paths += 1
        is_filled, is_stroked = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(path, is_filled, is_stroked)
        shade, alpha = colour(raw.FPDFPageObj_GetFillColor if is_filled else raw.FPDFPageObj_GetStrokeColor, path)
        whole, count = self._bounds(path, matrix)._replace(order=order, shade=shade), raw.FPDFPath_CountSegments(path)
        is_thick = min(whole.bottom - whole.top, whole.right - whole.left) >= _THIN
        is_rectangle = is_filled and count <= 5
        if is_thick and alpha >= _OPAQUE and (is_filled or _stroke_width(path) >= _THIN):
            self.covers.append(whole)
        if is_thick and is_rectangle and shade < _WHITE:
            self.ruling.shading.append(whole)
        if is_rectangle and not is_stroked:
            self._add_rule(whole)
        elif count < _MOST_SEGMENTS:
            for segment in self._segments(path, matrix, count, bool(is_stroked)):
                self._add_rule(segment._replace(order=order, shade=shade))

    def _segments(self, path: Any, outer: PdfMatrix | None, count: int, is_stroked: bool) -> Iterator[Box]:
        """The bounds of each of a path's straight lines. A filled shape with curves has no rules."""
        matrix, x, y, last = _matrix(path, outer), ctypes.c_float(), ctypes.c_float(), (0.0, 0.0)
        for index in range(count):
            segment = raw.FPDFPath_GetPathSegment(path, index)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            point = matrix.on_point(x.value, y.value)
            kind = raw.FPDFPathSegment_GetType(segment)
            if kind == raw.FPDF_SEGMENT_BEZIERTO and not is_stroked:
                return
            is_level = min(abs(point[0] - last[0]), abs(point[1] - last[1])) < _THIN
            if kind == raw.FPDF_SEGMENT_LINETO and is_level:
                yield self._frame.box(*last, *point)
            last = point

    def _add_rule(self, box: Box) -> None:
        width, height = box.right - box.left, box.bottom - box.top
        if height < _THIN < width / 2:
            self.ruling.across.append(box)
        elif width < _THIN < height / 2:
            self.ruling.down.append(box)

    def _add_annotation(self, note: Any) -> None:
        kind = raw.FPDFAnnot_GetSubtype(note)
        if kind in _COVERING_NOTES:
            self.covers.append(annotation_box(note, self._frame)._replace(order=math.inf))
        elif kind == raw.FPDF_ANNOT_STRIKEOUT:
            for index in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
                raw.FPDFAnnot_GetAttachmentPoints(note, index, quad := raw.FS_QUADPOINTSF())
                xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
                self.strikes.append(self._frame.box(min(xs), min(ys), max(xs), max(ys)))


def annotations(page: Any) -> Iterator[Any]:
    """Each one that is shown. It is open only until the next is asked for."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            if not raw.FPDFAnnot_GetFlags(note) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
                yield note
        finally:
            raw.FPDFPage_CloseAnnot(note)


def annotation_box(note: Any, frame: Frame) -> Box:
    raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
    return frame.box(rect.left, rect.top, rect.right, rect.bottom)


def colour(getter: Any, drawn: Any) -> tuple[float, int]:
    """The shade and the opacity of an object's fill or stroke, each from 0 to 255."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    if not getter(drawn, red, green, blue, alpha):
        return math.nan, 255
    return 0.3 * red.value + 0.59 * green.value + 0.11 * blue.value, alpha.value


def _stroke_width(path: Any) -> float:
    raw.FPDFPageObj_GetStrokeWidth(path, width := ctypes.c_float())
    matrix = _matrix(path, None)
    return width.value * math.hypot(matrix.a, matrix.b)


def _matrix(drawn: Any, outer: PdfMatrix | None) -> PdfMatrix:
    raw.FPDFPageObj_GetMatrix(drawn, own := raw.FS_MATRIX())
    return PdfMatrix.from_raw(own).multiply(outer) if outer else PdfMatrix.from_raw(own)


def _flattened(objects: Iterator[Any], matrix: PdfMatrix | None, depth: int) -> Iterator[tuple[Any, int, Any]]:
    """Each object with its kind and the matrix of the forms around it. A form is a group of objects."""
    for drawn in objects:
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield drawn, kind, matrix
        elif depth < _DEEPEST_FORM:
            inner = [raw.FPDFFormObj_GetObject(drawn, index) for index in range(raw.FPDFFormObj_CountObjects(drawn))]
            yield from _flattened(iter(inner), _matrix(drawn, matrix), depth + 1)
