"""An equation as one line of text, from Office's markup for mathematics or from MathML."""

import re

from reader.documents.blocks import raised
from reader.formats.packages import TRUE, Element, local_name

_TERM = re.compile(r"[\w.]*|\([^()]*\)")
_LEFT_OUT = {"del", "moveFrom", "annotation", "annotation-xml", "mphantom"}


def equation(element: Element) -> str:
    """Write an element of Office's markup, as "(a+1)/2" or "x²"."""
    name = local_name(element)
    if name == "t":
        return str(element.text or "")
    if name.endswith("Pr") or name in _LEFT_OUT:
        return ""
    written = [(local_name(child), equation(child)) for child in element.iterchildren("*")]
    parts, items = dict(written), [text for tag, text in written if tag in ("e", "mr", "oMath")]
    base, scripts = parts.get("e", ""), _scripts(parts.get("sub", ""), parts.get("sup", ""))
    if name == "f":
        return _fraction(parts.get("num", ""), parts.get("den", ""))
    if name in ("sSup", "sSub", "sSubSup"):
        return base + scripts
    if name == "sPre":
        return scripts + base
    if name == "rad":
        return _root(base, parts.get("deg", ""))
    if name == "nary":
        return f"{_setting(element, 'chr', '∫')}{scripts} {base}"
    if name == "d":
        inside = _setting(element, "sepChr", "|").join(items)
        return _setting(element, "begChr", "(") + inside + _setting(element, "endChr", ")")
    if name == "func":
        return f"{parts.get('fName', '')} {base}"
    if name in ("limLow", "limUpp"):
        limit = parts.get("lim", "")
        return base + (_scripts(limit, "") if name == "limLow" else _scripts("", limit))
    if name in ("acc", "bar"):
        return base + _setting(element, "chr", "\u0302" if name == "acc" else "\u0305")
    if name == "phant" and _setting(element, "show", "1") not in TRUE:
        return ""
    if name in ("m", "mr", "eqArr", "oMathPara"):
        return (", " if name == "mr" else "; ").join(items)
    return "".join(text for _, text in written)


def mathml(element: Element) -> str:
    name = local_name(element)
    if name in _LEFT_OUT:
        return ""
    parts = [mathml(child) for child in element.iterchildren("*")]
    first, second, third = [*parts, "", "", ""][:3]
    if name == "mfrac":
        return _fraction(first, second)
    if name in ("msub", "munder", "msubsup", "munderover"):
        return first + _scripts(second, third)
    if name in ("msup", "mover"):
        return first + _scripts("", second)
    if name in ("msqrt", "mroot"):
        return _root("".join(parts), "") if name == "msqrt" else _root(first, second)
    return {"mtable": "; ", "mtr": ", "}.get(name, "").join(parts) or str(element.text or "").strip()


def _setting(element: Element, name: str, default: str) -> str:
    found = element.find(f"{{*}}{local_name(element)}Pr/{{*}}{name}")
    return default if found is None else str(next(iter(found.values()), found.text or ""))


def _term(text: str) -> str:
    return text if _TERM.fullmatch(text) else f"({text})"


def _fraction(above: str, below: str) -> str:
    """The space keeps a whole number apart from the fraction that follows it."""
    return f"{' ' if above[:1].isdigit() else ''}{_term(above)}/{_term(below)}"


def _scripts(lower: str, upper: str) -> str:
    return (f"_{_term(lower)}" if lower else "") + raised(upper)


def _root(inside: str, degree: str) -> str:
    return f"{raised(degree)}√{_term(inside)}"
