"""A workbook's cells, and the text that a number's format shows. `None` stands for a format that is not followed."""

import datetime
import math
import re
from collections.abc import Container, Mapping
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]|general|am/pm|y+|m+|d+|h+|s+|.', re.I | re.S)
_DIGITS = re.compile(r"([#0,]*)(?:\.(0*)(#*))?(?<!,)")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)
_LONGEST_FORMAT = 255  # Excel's own limit
_EPOCH, _DAYS_TO_1904 = datetime.datetime(1899, 12, 30), 1462


class Number(NamedTuple):
    """A date is one too."""

    value: str  # with all of its digits
    shown: str | None


Cell = str | Number


class Sheet(NamedTuple):
    """Only the cells that hold something, by row and then by column, each counted from 0."""

    name: str
    rows: dict[int, dict[int, Cell]]
    merged: dict[tuple[int, int], int]  # the last row that the cell at a row and column reaches down to
    spread: Mapping[tuple[int, int], int] = {}  # and the last column that it reaches across to, in an .xlsx file
    hidden: Container[int] = ()  # the rows that were left out as hidden


def number(stored: str, pattern: str | None, from_1904: bool = False) -> Number:
    value = stored if re.fullmatch(r"-?\d+", stored) else general(float(stored))
    if pattern is None or len(pattern) > _LONGEST_FORMAT or not math.isfinite(amount := float(stored)):
        return Number(value, None)
    if pattern.lower() in ("general", "@", ""):
        return Number(value, value)
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    chosen = 1 if amount < 0 and len(sections) > 1 else 2 if amount == 0 and len(sections) > 2 else 0
    if re.search(r"\[[<=>]", pattern):  # conditions choose the section
        shown = None
    elif any(token[0] in "ymdhsYMDHS" for token in sections[chosen]):
        shown = _date(amount + _DAYS_TO_1904 * from_1904, sections[chosen])
    else:
        shown = _figure(value.removeprefix("-"), sections[chosen])
    return Number(value, shown and "-" * (amount < 0 and not chosen) + shown.strip())


def general(value: float) -> str:
    """A whole number keeps all of its digits, as it may be an id. Another has the 15 that a spreadsheet shows."""
    return f"{Decimal(repr(value)):f}".removesuffix(".0") if value.is_integer() else f"{value:.15g}"


def _figure(value: str, tokens: list[str]) -> str | None:
    places = [at for at, token in enumerate(tokens) if token in ("0", "#", "?", ".") or token.lower() == "general"]
    if not places:
        return _joined(tokens, {})
    last = places[-1] + (tokens[places[-1] + 1 : places[-1] + 2] == [","])  # which would count in thousands
    code = "".join(tokens[places[0] : last + 1])
    if digits := _DIGITS.fullmatch(code):
        whole, fixed, optional = digits.groups("")
        amount = Decimal(value).scaleb(2 * tokens.count("%"), _ROUNDING)
        rounded = amount.quantize(Decimal(1).scaleb(-len(fixed + optional)), context=_ROUNDING)
        left, _, right = f"{rounded:f}".partition(".")
        left = left.lstrip("0").zfill(whole.count("0"))
        left = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", left) if "," in whole else left
        value = left + "." * ("." in code) + right.rstrip("0").ljust(len(fixed), "0")
    elif code.lower() != "general":
        return None
    return _joined([*tokens[: places[0]], "0", *tokens[last + 1 :]], {"0": value})


def _date(days: float, tokens: list[str]) -> str | None:
    if not 0 <= days < 2_958_465:  # the year 10000
        return None
    when = _EPOCH + datetime.timedelta(days=days < 60, seconds=round(days * 86400))  # Excel has a 29 February 1900
    tokens = [token.lower() if token[0].isalpha() else token for token in tokens]
    hour = (when.hour - 1) % 12 + 1 if "am/pm" in tokens else when.hour
    fields = {"am/pm": "AM" if when.hour < 12 else "PM", "yy": f"{when.year % 100:02}", "yyyy": str(when.year)}
    for letter, count in {"m": when.month, "d": when.day, "h": hour, "n": when.minute, "s": when.second}.items():
        fields |= {letter: str(count), letter * 2: f"{count:02}"}
    for letter, name in {"m": _MONTHS[when.month - 1], "d": _DAYS[when.weekday()]}.items():
        fields |= {letter * 3: name[:3], letter * 4: name}
    codes = [at for at, token in enumerate(tokens) if token in fields]
    for first, second in zip(codes, codes[1:], strict=False):  # an m after hours or before seconds counts minutes
        if (pair := tokens[first][0] + tokens[second][0]) in ("hm", "ms"):
            at = second if pair == "hm" else first
            tokens[at] = "n" * len(tokens[at])
    return _joined(tokens, fields)


def _joined(tokens: list[str], fields: dict[str, str]) -> str | None:
    parts = []
    for token in tokens:
        if token in fields:
            parts.append(fields[token])
        elif token[0] in '"\\':
            parts.append(token[1:].removesuffix('"') if token[0] == '"' else token[1:])
        elif token.startswith("[$"):  # a currency, and a locale, which may stand for the system's own format
            symbol, _, locale = token[2:-1].partition("-")
            if locale.lower().startswith(("f", "x-")) and not symbol:
                return None
            parts.append(symbol)
        elif token[0] in "_*" or re.fullmatch(r"\[\w{3,}\]", token):  # padding, or a colour
            continue
        elif token[0] in "[#?@" or (token.isascii() and token.isalnum()):
            return None
        else:
            parts.append(token)
    return "".join(parts)
