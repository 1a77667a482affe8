"""Word, OpenDocument, RTF and PowerPoint files. A place is a slide, or else 0.

Each format is read by its own structure. The libraries that convert these files drop what changes a text's meaning: a
non-breaking hyphen, a symbol's font, a clause's number, or whether a run is hidden.
"""

from collections.abc import Iterator

from reader.documents.blocks import Block
from reader.documents.office.story import blocks
from reader.formats.files import OFFICE_SIGNATURE
from reader.formats.packages import Package, local_name
from reader.formats.refusals import misnamed, too_old

_RTF_SIGNATURE = b"{\\rt"
# Word 2 and 1 for Windows, Word for DOS, and Word 4 and 5 for the Mac have formats of their own, which are not read.
_OLD_WORD_SIGNATURES = b"\xdb\xa5", b"\x9b\xa5", b"\x31\xbe", b"\xfe\x37"


def office_blocks(content: bytes) -> Iterator[Block]:
    """Read a file as what its bytes say that it is, since a .doc is often RTF.

    Tracked changes are taken as accepted, and a note follows the paragraph that refers to it. Headers, footers and
    comments are left out.
    """
    if content.startswith(OFFICE_SIGNATURE):
        from reader.documents.office.doc import doc_pieces

        return blocks(doc_pieces(content))
    if _RTF_SIGNATURE in content[:16]:
        from reader.documents.office.rtf import rtf_pieces

        return blocks(rtf_pieces(content))
    if content.startswith(_OLD_WORD_SIGNATURES):
        raise too_old("it is from Word 5 or older")
    if content.startswith(b"%PDF-"):
        raise misnamed(".pdf")
    return _package_blocks(Package(content))


def _package_blocks(package: Package) -> Iterator[Block]:
    if "content.xml" in package:
        from reader.documents.office.odt import odt_pieces

        return blocks(odt_pieces(package))
    name = package.related("").get("officeDocument", "word/document.xml")
    root = package.parse(name)
    kind = local_name(root)
    if kind == "document":
        from reader.documents.office.docx import docx_pieces

        return blocks(docx_pieces(package, name, root))
    if kind == "presentation":
        from reader.documents.office.slides import slide_blocks

        return slide_blocks(package, name, root)
    if kind == "workbook":
        raise misnamed(".xlsx")
    raise ValueError("it has no main part")
