"""The files that a .docx file holds in place of its own text. Web programs export their pages so."""

from reader.documents import sizes
from reader.documents.blocks import LINE_END, Block, Line
from reader.formats import limits
from reader.formats.files import ZIP_SIGNATURE, decode_bytes
from reader.formats.packages import Package


def inserted_blocks(package: Package, name: str) -> list[Block]:
    """Read a part by its suffix. Each reader is imported only when it is needed."""
    content, suffix = package.read(name, limits.DOCUMENT_TEXT_BYTES), name.lower().rpartition(".")[2]
    if suffix in ("htm", "html", "xhtml"):
        from reader.documents.markup import html_blocks

        return html_blocks(content, with_title=False)
    if suffix in ("mht", "mhtml"):
        from reader.documents.mail import mhtml_blocks

        return mhtml_blocks(content)
    if suffix == "txt":
        return [Block([Line(text, 0)]) for text in LINE_END.split(decode_bytes(content)[0])]
    from reader.documents.office import office_blocks

    if content.startswith(ZIP_SIGNATURE):
        sizes.check_archive(content)
    return list(office_blocks(content))
