"""The hyphens at the ends of a PDF's lines, settled by how the file spells the same words elsewhere."""

import re

from reader.documents.pdf.parts import Paragraph, Part

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_FIRST_HALF = re.compile(r"([^\W\d_]+)-$")
_SECOND_HALF = re.compile(r"[^\W\d_]+")
_LONGEST_WORD = 40


def settle_hyphens(parts: list[Part]) -> None:
    """A hyphen that only breaks a word becomes a soft one, and a compound is put on one line. Others stay in doubt."""
    paragraphs = [part.lines for part in parts if isinstance(part, Paragraph) and not part.is_code]
    words = set(_WORD.findall("\n".join(line.text for lines in paragraphs for line in lines).lower()))
    for lines in paragraphs:
        for at in range(len(lines) - 1):
            line, below = lines[at], lines[at + 1]
            first = _FIRST_HALF.search(line.text[-_LONGEST_WORD:]) if line.text.endswith("-") else None
            if not first or not (second := _SECOND_HALF.match(below.text)):
                continue
            is_word, is_compound = (f"{first[1]}{sign}{second[0]}".lower() in words for sign in ("", "-"))
            if is_word and not is_compound:
                lines[at] = line._replace(text=line.text[:-1] + "\xad")
            elif is_compound and not is_word and line.page == below.page:
                end, _, rest = below.text.partition(" ")
                lines[at], lines[at + 1] = line._replace(text=line.text + end), below._replace(text=rest)
