"""A Jupyter notebook: its text, its code and the outputs that were saved. A place is a cell."""

from collections.abc import Iterator
from typing import Any

from reader.documents import sizes
from reader.documents.blocks import LINE_END, Block, Kind, Line
from reader.documents.latex import with_plain_formulas
from reader.documents.markdown import markdown_blocks
from reader.documents.markup import generated_blocks
from reader.errors import InputError
from reader.formats import limits
from reader.formats.files import parse_json

_PICTURES = "image/png", "image/jpeg", "image/svg+xml"


def notebook_blocks(text: str) -> Iterator[Block]:
    """Read a notebook's JSON, in format 4."""
    notebook: Any = parse_json(text)
    if "worksheets" in notebook:
        raise InputError("it is in notebook format 3 or older; open it in Jupyter and save it again")
    parts = [(place, *part) for place, cell in enumerate(notebook["cells"], 1) for part in _parts(cell)]
    sizes.check(sum(len(source) for *_, source in parts), limits.DOCUMENT_TEXT_BYTES, "characters of text")
    sizes.check_markdown("\n\n".join(source for _, media_type, source in parts if media_type == "text/markdown"))
    for place, media_type, source in parts:
        for block in _blocks(media_type, source):
            yield block._replace(lines=[Line(line.text, place) for line in block.lines], anchor=None)


def _parts(cell: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Give the media type and the text of a cell's source and of each output. Text may come as a list of lines."""
    yield "text/markdown" if cell["cell_type"] == "markdown" else "text/plain", "".join(cell.get("source", ""))
    for output in cell.get("outputs", ()):
        forms = output.get("data", {})
        if output.get("output_type") == "error":
            yield "text/plain", "\n".join(output.get("traceback", ()))
        elif "text" in output:
            yield "text/plain", "".join(output["text"])
        elif rich := next((name for name in ("text/html", "text/markdown", "text/latex") if name in forms), None):
            yield rich, "".join(forms[rich])
        elif not any(name in forms for name in _PICTURES):  # A picture's plain form is only "<Figure size ...>".
            yield "text/plain", "".join(forms.get("text/plain", ""))


def _blocks(media_type: str, source: str) -> list[Block]:
    if media_type in ("text/markdown", "text/latex"):
        return markdown_blocks(with_plain_formulas(source))
    if media_type == "text/html":
        return generated_blocks(source)
    return [Block([Line(line, 0) for line in LINE_END.split(source)], Kind.CODE)]
