"""The zip of XML parts that an Office Open XML or OpenDocument file is."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lxml import etree

from reader.formats.files import check_size
from reader.formats.limits import DOCUMENT_XML_BYTES

Element = Any

TRUE = ("1", "true", "on")
RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"

_SAFE = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
# A file that is saved as "Strict Open XML" has the same elements in other namespaces.
_STRICT, _TRANSITIONAL = "{http://purl.oclc.org/ooxml/", "{http://schemas.openxmlformats.org/"


class Package:
    """A part's name is looked up without regard to case or to the kind of slash, as Office does."""

    def __init__(self, content: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._members = {_key(member.filename): member for member in self._archive.infolist()}
        self._parser = etree.XMLParser(collect_ids=False, **_SAFE)

    def __contains__(self, name: str | None) -> bool:
        return name is not None and _key(name) in self._members

    @property
    def unpacked_size(self) -> int:
        return sum(member.file_size for member in self._members.values())

    def read(self, name: str, most_bytes: int) -> bytes:
        member = self._members[_key(name)]
        check_size(member.file_size, most_bytes)
        return self._archive.read(member)

    def parse(self, name: str | None) -> Element:
        """Give the root of a part. For a part that the file lacks, it is an empty element."""
        if name is None or name not in self:
            return etree.Element("absent")
        root = etree.fromstring(self.read(name, DOCUMENT_XML_BYTES), self._parser)
        if root.tag.startswith(_STRICT):
            for element in root.iter("*"):
                element.tag = _transitional(element.tag)
                for key, value in element.items():
                    element.set(_transitional(key), value)
        return root

    def stream(self, name: str | None, *tags: str) -> Iterator[Element]:
        """Give each element with one of the tags once it is whole, and then forget it, so that memory stays small."""
        if name is None or name not in self:
            return
        with self._archive.open(self._members[_key(name)]) as part:
            for _, element in etree.iterparse(part, tag=tags, **_SAFE):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def related(self, name: str) -> dict[str, str]:
        """Give the parts that a part refers to, each by its id and by its kind. The package itself has the name ""."""
        folder, file = posixpath.split(name)
        found: dict[str, str] = {}
        for link in self.parse(posixpath.join(folder, "_rels", f"{file}.rels")).iterchildren("{*}Relationship"):
            target = posixpath.normpath(posixpath.join(folder, link.get("Target", "").replace("\\", "/"))).lstrip("/")
            found[link.get("Id")] = found[posixpath.basename(link.get("Type", ""))] = target
        return found


def local_name(element: Element) -> str:
    """Give an element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def child(element: Element, *tags: str) -> Element:
    """Go down through the first child with each tag in turn, or give None. It is several times as fast as `find`."""
    for tag in tags:
        if element is None:
            break
        for one in element:
            if one.tag == tag:
                element = one
                break
        else:
            return None
    return element


def holds(element: Element, *tags: str) -> bool:
    """Whether an element, or any within it, has one of the tags."""
    return next(element.iter(*tags), None) is not None


def integer(text: str | None, default: int = 0) -> int:
    """Read an attribute as a whole number. Office opens files in which one is missing, empty or has a fraction."""
    try:
        return int(float(text)) if text else default
    except (ValueError, OverflowError):
        return default


def _key(name: str) -> str:
    return unquote(name).replace("\\", "/").lower()


def _transitional(name: str) -> str:
    if not name.startswith(_STRICT):
        return name
    return _TRANSITIONAL + name.removeprefix(_STRICT).replace("/", "/2006/", 1)
