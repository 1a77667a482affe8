"""The styles and the runs of text that OpenDocument's texts and spreadsheets share."""

import re
from collections.abc import Callable

from reader.errors import InputError
from reader.formats.looks import LOWERED, PLAIN, RAISED, Changes, Look, Run, is_tiny, lineage, script_of, symbol_font
from reader.formats.packages import Element, Package, integer
from reader.formats.refusals import encrypted

_NAMESPACE = "{{urn:oasis:names:tc:opendocument:xmlns:{}:1.0}}".format
OFFICE, TABLE, TEXT, STYLE = map(_NAMESPACE, ("office", "table", "text", "style"))
DRAW, FO = map(_NAMESPACE, ("drawing", "xsl-fo-compatible"))

REPEATED_SPACES = 100_000_000  # The most spaces that a file's counts may stand for.

_POINTS = re.compile(r"(\d*\.?\d+)pt")
_SCRIPTS = {"super": RAISED, "sub": LOWERED}
_LEAST_SCRIPT_OFFSET = 20  # Text that was pasted from a PDF is often off its line by a few percent.
_TEXT_BACKGROUND = "text-background"
_EDGES = f"{STYLE}text-outline", f"{STYLE}font-relief", f"{FO}text-shadow"
_BREAKS = {f"{TEXT}tab": "\t", f"{TEXT}line-break": "\n"}
# These hold text that is not on the page, such as a script, or the reading aid over a character.
_UNSEEN = {f"{TEXT}{name}" for name in ("script", "ruby-text", "hidden-paragraph", "number", "execute-macro")}


class Styles:
    """Each style, with what it inherits, by its family and name."""

    def __init__(self) -> None:
        self._elements: dict[tuple[str, str | None], Element] = {}
        self._properties: dict[tuple[str, str | None], dict[str, str]] = {}
        self._looks: dict[tuple[str, str | None, Look], Look] = {}
        self._spaces = 0

    def add(self, root: Element) -> None:
        """Take in the styles under an element."""
        for style in root.iter(f"{STYLE}style"):
            self._elements[style.get(f"{STYLE}family"), style.get(f"{STYLE}name")] = style

    def lineage(self, family: str, name: str | None) -> list[Element]:
        """List the styles that one inherits from, the farthest first, and then the style itself."""
        if name is None:
            return []
        return lineage((family, name), self._elements, lambda style: (family, style.get(f"{STYLE}parent-style-name")))

    def properties(self, family: str, name: str | None) -> dict[str, str]:
        """Give all that a style sets or inherits, by the names of the attributes."""
        if (family, name) not in self._properties:
            found = self._properties[family, name] = {}
            for style in self.lineage(family, name):
                found |= _own_properties(style)
        return self._properties[family, name]

    def look(self, family: str, name: str | None, outer: Look = PLAIN) -> Look:
        """Give the look of text in a style, where the text around it has the look `outer`."""
        key = family, name, outer
        if key not in self._looks:
            self._looks[key] = outer._replace(**_changes(self.properties(family, name)))
        return self._looks[key]

    def runs(
        self, element: Element, look: Look, other: Callable[[Element, Look], list[Run]] | None = None
    ) -> list[Run]:
        """Give the text of a paragraph. `other` is called for each note, drawing or comment that is anchored in it."""
        found = [(_collapsed(element.text), look)] if element.text else []
        for child in element:
            tag = child.tag
            if tag == f"{TEXT}span":
                found += self.runs(child, self.look("text", child.get(f"{TEXT}style-name"), look), other)
            elif tag == f"{TEXT}s":
                spaces = count(child, f"{TEXT}c")
                self._spaces += spaces
                check_repeats(self._spaces, REPEATED_SPACES, "spaces")
                found.append((" " * spaces, look))
            elif tag in _BREAKS:
                found.append((_BREAKS[tag], look))
            elif tag == f"{TEXT}note" or not str(tag).startswith(TEXT):
                found += other(child, look) if other else []
            elif tag not in _UNSEEN and not _is_hidden_field(child):
                found += self.runs(child, look, other)
            if child.tail:
                found.append((_collapsed(child.tail), look))
        return found


def check_unlocked(package: Package) -> None:
    """Refuse a file that is encrypted."""
    if package.parse("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise encrypted()


def count(element: Element, name: str) -> int:
    """Read how many times an element is repeated, or how many places it spans."""
    return max(1, integer(element.get(name), 1))


def check_repeats(repeats: int, limit: int, what: str) -> None:
    """Refuse a file whose counts of repeats stand for more than a limit."""
    if repeats > limit:
        raise InputError(f"it repeats {repeats:,} {what} or more; the limit is {limit:,}")


def _collapsed(text: str) -> str:
    """Make a space of each line break in the XML, which is only white space."""
    return text.replace("\n", " ")


def _is_hidden_field(element: Element) -> bool:
    if element.tag == f"{TEXT}hidden-text":
        return bool(element.get(f"{TEXT}is-hidden") != "false")
    return bool(element.get(f"{TEXT}display") == "none")


def _own_properties(style: Element) -> dict[str, str]:
    found = dict(style.items())
    for group in style:
        properties = dict(group.items())
        # A background behind the text alone is told apart from that of its paragraph or cell.
        if group.tag == f"{STYLE}text-properties" and f"{FO}background-color" in properties:
            properties[_TEXT_BACKGROUND] = properties.pop(f"{FO}background-color")
        found |= properties
    return found


def _changes(properties: dict[str, str]) -> Changes:
    changes: Changes = {}
    if display := properties.get(f"{TEXT}display"):
        changes["is_hidden"] = display == "none"
    if line := properties.get(f"{STYLE}text-line-through-style"):
        changes["is_struck"] = line != "none"
    if any(properties.get(key, "none") not in ("none", "false") for key in _EDGES):
        changes["has_edge"] = True
    if weight := properties.get(f"{FO}font-weight"):
        changes["is_bold"] = weight == "bold" or integer(weight) >= 600
    if size := properties.get(f"{FO}font-size"):
        points = _POINTS.fullmatch(size)
        changes["is_tiny"] = points is not None and is_tiny(float(points[1]))
    if position := properties.get(f"{STYLE}text-position", "").split():
        changes["script"] = _script(position[0].removesuffix("%"))
    if font := properties.get(f"{STYLE}font-name") or properties.get(f"{FO}font-family"):
        changes["font"] = symbol_font(font.strip("'").removesuffix("1"))  # A font that is declared twice gets a 1.
    if properties.get(f"{STYLE}use-window-font-color") == "true":
        changes["colour"] = None
    elif colour := properties.get(f"{FO}color"):
        changes["colour"] = colour.lstrip("#").upper()
    for key in (f"{FO}background-color", _TEXT_BACKGROUND):
        if properties.get(key, "").startswith("#"):
            changes["fill"] = properties[key][1:].upper()
    return changes


def _script(offset: str) -> int:
    """Tell the script from a text's position, which is a word or a percentage of its height."""
    if offset in _SCRIPTS:
        return _SCRIPTS[offset]
    return script_of(integer(offset)) if abs(integer(offset)) >= _LEAST_SCRIPT_OFFSET else 0
