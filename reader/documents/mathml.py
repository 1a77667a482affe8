"""A MathML formula as one line of text, written as Word's equations are."""

from reader.documents.blocks import grouped, lowered, raised

TOKENS = "mi", "mn", "mo", "ms", "mtext"  # the elements whose own text is shown
_SPACED = set("=≠≈≡∼<>≤≥+−±×÷→∈")
_INVISIBLE = str.maketrans({"\u2061": " ", "\u2062": "", "\u2063": " ", "\u2064": " "})  # the second is "times"


def formula(tag: str, parts: list[str]) -> str:
    """The text of an element of a formula, from that of each of its children."""
    if tag in TOKENS:
        text = "".join(parts)
        return (text if tag == "mtext" else text.strip()).translate(_INVISIBLE)
    match tag, parts:
        case "msup", [base, upper]:
            return base + raised(upper)
        case "msub" | "munder", [base, lower]:
            return _subscripted(base, lower)
        case "msubsup" | "munderover", [base, lower, upper]:
            return _subscripted(base, lower) + raised(upper)
        case "mfrac", [_, _]:
            return "/".join(map(grouped, parts))
        case "mroot", [base, degree]:
            return f"{raised(degree)}√({base})"
        case "msqrt", _:
            return f"√({_row(parts)})"
        case "mspace", _:
            return " "
        case "mphantom", _:
            return ""
        case "mtr" | "mlabeledtr" | "msrow", _:
            return " ".join(parts)
        case "mtable" | "mstack" | "mlongdiv", _:
            return "; ".join(parts)
    return _row(parts)


def _subscripted(base: str, lower: str) -> str:
    return base + lowered(lower) if lower.isdecimal() else f"{base}_{grouped(lower)}"


def _row(parts: list[str]) -> str:
    """A space parts a number or a name from its neighbour, where the two would otherwise be read as one."""
    text, parts = "", list(filter(None, parts))
    for before, part in zip(["", *parts], parts, strict=False):
        would_merge = before[-1:].isalnum() and part[0].isalnum()
        is_product = part[0].isalpha() and (before.isdecimal() or len(before) == len(part) == 1)
        if part in _SPACED and before and before[-1] not in _SPACED and before[-1] not in "([,":
            text += f" {part} "
        elif would_merge and not is_product:
            text += f" {part}"
        else:
            text += part
    return text
