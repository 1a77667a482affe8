"""An equation as one line of text, from Office's markup for mathematics or from MathML."""

import re
from collections.abc import Iterable

from reader.documents.blocks import raised
from reader.formats.packages import TRUE, Element, local_name

_TERM = re.compile(r"[\w.]*|\([^()]*\)")
_THOUSANDS = re.compile(r"\d{3}(?!\d)")
_LEFT_OUT = {"del", "moveFrom", "annotation", "annotation-xml", "mphantom"}
# After one of these, a letter or a digit would be read as a part of its last term.
_OPEN_ENDED = {"f", "sSub", "sSup", "sSubSup", "rad", "limLow", "limUpp", "func"}
_OPEN_ENDED |= {"mfrac", "msub", "msup", "msubsup", "msqrt", "mroot", "munder", "mover", "munderover"}
_RELATIONS = "=≠<>≤≥≈∼~≡∝"
_CIRCUMFLEX, _OVERLINE = "\u0302", "\u0305"
# MathML sets a sign over a letter where text has a combining accent.
_ACCENTS = {
    **dict.fromkeys("^ˆ", _CIRCUMFLEX), **dict.fromkeys("¯‾―", _OVERLINE), **dict.fromkeys("~˜", "\u0303"),
    "˙": "\u0307", "¨": "\u0308", "→": "\u20d7",
}  # fmt: skip


def equation(element: Element) -> str:
    """Write an element of Office's markup, as "(a+1)/2" or "x²"."""
    name = local_name(element)
    if name == "t":
        return str(element.text or "")
    if name.endswith("Pr") or name in _LEFT_OUT:
        return ""
    written = [(local_name(child), equation(child)) for child in element.iterchildren("*")]
    parts = dict(written)
    items = [text for tag, text in written if tag in ("e", "mr", "oMath")]
    base = parts.get("e", "")
    scripts = _scripts(parts.get("sub", ""), parts.get("sup", ""))
    match name:
        case "f":
            return _fraction(parts.get("num", ""), parts.get("den", ""))
        case "sSup" | "sSub" | "sSubSup":
            return base + scripts
        case "sPre":
            return scripts + base
        case "rad":
            return _root(base, parts.get("deg", ""))
        case "nary":
            return f"{_setting(element, 'chr', '∫')}{scripts} {base}"
        case "d":
            inside = _setting(element, "sepChr", "|").join(items)
            return _setting(element, "begChr", "(") + inside + _setting(element, "endChr", ")")
        case "func":
            return f"{parts.get('fName', '')} {base}"
        case "limLow":
            return base + _scripts(parts.get("lim", ""), "")
        case "limUpp":
            return base + _scripts("", parts.get("lim", ""))
        case "acc":
            return base + _setting(element, "chr", _CIRCUMFLEX)
        case "bar":
            return base + _OVERLINE
        case "phant" if _setting(element, "show", "1") not in TRUE:
            return ""
        case "mr":
            return ", ".join(items)
        case "m" | "eqArr" | "oMathPara":
            return "; ".join(items)
    return _in_a_row(written)


def mathml(element: Element) -> str:
    """Write an element of MathML, in the same form as `equation` gives."""
    name = local_name(element)
    if name in _LEFT_OUT:
        return ""
    written = [(local_name(child), mathml(child)) for child in element]
    parts = [text for _, text in written]
    first, second, third = [*parts, "", "", ""][:3]
    match name:
        case "mfrac" if element.get("linethickness") == "0":  # A binomial coefficient has no line.
            return f"{first}; {second}"
        case "mfrac":
            return _fraction(first, second)
        case "msub" | "munder" | "msubsup" | "munderover":
            return first + _scripts(second, third)
        case "mover" if second in _ACCENTS:
            return _term(first) + _ACCENTS[second]
        case "msup" | "mover":
            return first + _scripts("", second)
        case "msqrt":
            return _root(_in_a_row(written), "")
        case "mroot":
            return _root(first, second)
        case "mtable":
            return "; ".join(filter(None, parts))
        case "mtr":
            return _table_row(parts)
        case "mspace":
            return " "
        case "mtext":
            return str(element.text or "")
    return _in_a_row(written) or str(element.text or "").strip()


def _in_a_row(written: Iterable[tuple[str, str]]) -> str:
    """Join the texts of elements, each given after its tag. A space parts two that would read as one term."""
    row, is_open, is_after_comma = "", False, False
    for tag, text in written:
        if not text:
            continue
        is_word = tag in ("mi", "mo", "mtext") and len(text) > 1
        runs_together = (is_open or is_word) and row[-1:].isalnum() and text[0].isalnum()
        makes_decimal = is_after_comma and row[-2:-1].isdigit() and text[0].isdigit() and not _THOUSANDS.match(text)
        row += f" {text}" if runs_together or makes_decimal else text
        is_open, is_after_comma = is_word or tag in _OPEN_ENDED, (tag, text) == ("mo", ",")
    return row


def _table_row(cells: list[str]) -> str:
    """Commas part the cells of a matrix, but not the two sides of an equation that is aligned at its sign."""
    row = ""
    for cell in filter(None, map(str.strip, cells)):
        is_sign_between = not row or row[-1] in _RELATIONS or cell[0] in _RELATIONS
        row += cell if is_sign_between else f", {cell}"
    return row


def _setting(element: Element, name: str, default: str) -> str:
    """Read one of an element's properties. A .docx file has its value in an attribute, and an RTF file as text."""
    found = element.find(f"{{*}}{local_name(element)}Pr/{{*}}{name}")
    return default if found is None else str(next(iter(found.values()), found.text or ""))


def _term(text: str) -> str:
    return text if _TERM.fullmatch(text) else f"({text})"


def _fraction(above: str, below: str) -> str:
    """Write a fraction. One that starts with a digit follows a space, which parts it from any whole number."""
    fraction = f"{_term(above)}/{_term(below)}"
    return f" {fraction}" if above[:1].isdigit() else fraction


def _scripts(lower: str, upper: str) -> str:
    return (f"_{_term(lower)}" if lower else "") + raised(upper)


def _root(inside: str, degree: str) -> str:
    return f"{raised(degree)}√{_term(inside)}"
