"""The text that Excel shows for a number in a given format, with English names and separators."""

import datetime
import math
import operator
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from reader.formats.cells import Number

# A file names these formats only by number. Those that follow the viewer's locale are taken as ISO dates.
BUILT_IN = {
    0: "General", 1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 5: "$#,##0;($#,##0)", 6: "$#,##0;($#,##0)",
    7: "$#,##0.00;($#,##0.00)", 8: "$#,##0.00;($#,##0.00)", 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?",
    13: "# ??/??", 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm",
    21: "h:mm:ss", 22: "yyyy-mm-dd h:mm", 32: "h:mm", 33: "h:mm:ss", 37: "#,##0;(#,##0)", 38: "#,##0;(#,##0)",
    39: "#,##0.00;(#,##0.00)", 40: "#,##0.00;(#,##0.00)", 41: "#,##0;(#,##0);-", 42: "$#,##0;$(#,##0);$-",
    43: "#,##0.00;(#,##0.00);-", 44: "$#,##0.00;$(#,##0.00);$-", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0",
    48: "##0.0E+0", 49: "@",
    **dict.fromkeys((14, 27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58, 71, 72, 73, 74, 81), "yyyy-mm-dd"),
    **dict.fromkeys((34, 35, 52, 53, 55, 56), "[<1]h:mm:ss;yyyy-mm-dd"),  # The locale makes each a time or a date.
}  # fmt: skip

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|e+|g+|a{3,4}|.', re.I | re.S)
_DATE_CODE = re.compile(r"[ymdhs]+|\[(?:h+|m+|s+)\]|am/pm|a/p|e+|g+|a{3,4}")
_CALENDAR_CODE = re.compile(r"y+|m+|d+")
_ISO_DATE = ["yyyy", "-", "mm", "-", "dd"]
_WHOLE_NUMBER = re.compile(r"-?[1-9]\d*")
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d*\.?\d+)\]")
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne,
}  # fmt: skip
_PLACES = ("0", "#", "?")  # Each stands for a digit. Only the first shows a zero that the number does not need.
_DENOMINATOR_STARTS = set("#?123456789")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_ROUNDING, _FIFTEEN_DIGITS = (Context(prec=digits, rounding=ROUND_HALF_UP) for digits in (1000, 15))
# Beyond these, a number with no format gets an exponent, unless it is written in few characters.
_SMALLEST_PLAIN, _LARGEST_ID, _WIDEST_GENERAL = 1e-4, 1e17, 11
_LONGEST_FORMAT = 255  # This is Excel's own limit.
_EPOCH, _DAYS_TO_1904, _DAYS_TO_10000, _SECONDS_A_DAY = datetime.datetime(1899, 12, 30), 1462, 2_958_465, 86_400
_FALSE_LEAP_DAY = 60  # Excel counts a 29 February 1900.
_DAY_ZERO = {"d": '"0"', "dd": '"00"'}


class _Section(NamedTuple):
    """One of the parts of a format that semicolons divide."""

    tokens: list[str]
    condition: tuple[str, float] | None
    is_date: bool


def number(stored: str, pattern: str | None, from_1904: bool = False) -> Number:
    """Read a number as a file stores it, and show it in the format."""
    amount = float(stored)
    value = stored if _WHOLE_NUMBER.fullmatch(stored) else general(amount)
    if pattern is None or len(pattern) > _LONGEST_FORMAT or not math.isfinite(amount):
        return Number(value, None)
    if pattern.lower() in ("general", "@", ""):
        return Number(value, value)
    section, is_signed = _section_for(amount, _sections(pattern))
    if section.is_date:
        shown = _date(amount, section.tokens, from_1904)
        has_day = (
            shown is not None and amount >= _first_day(from_1904) and any(map(_CALENDAR_CODE.fullmatch, section.tokens))
        )
        return Number(value, shown, _date(amount, _ISO_DATE, from_1904) if has_day else None)
    shown = _figure(value.removeprefix("-"), section.tokens).strip()
    return Number(value, f"-{shown}" if is_signed and re.search("[1-9]", shown) else shown)


def text_in(text: str, pattern: str | None) -> str:
    """Show a cell's text in a format, which may add words to it or hide it."""
    if pattern is None or len(pattern) > _LONGEST_FORMAT:
        return text
    sections = _sections(pattern)
    if len(sections) < 4 and "@" not in sections[-1].tokens:
        return text
    return "".join(text if token in ("@", "general") else _literal(token) for token in sections[-1].tokens)


def general(value: float) -> str:
    """Show a number with no format. A whole one keeps all of its digits, as it may be an id, and another has 15."""
    if not math.isfinite(value):
        return str(value)
    if value.is_integer() and abs(value) < _LARGEST_ID:
        return f"{Decimal(repr(value)):f}".removesuffix(".0")
    rounded = Decimal(repr(value)).normalize(_FIFTEEN_DIGITS)
    if _SMALLEST_PLAIN <= abs(value) < _LARGEST_ID or len(f"{rounded:f}") <= _WIDEST_GENERAL:
        return f"{rounded:f}"
    return f"{float(rounded.scaleb(-rounded.adjusted())):.15g}E{rounded.adjusted():+03}"


def serial(text: str) -> str:
    """Give the number that stands for a date or a time that is written in ISO 8601."""
    when = datetime.datetime.fromisoformat(text if "-" in text[:5] else f"{_EPOCH:%Y-%m-%d}T{text.lstrip('T')}")
    return repr((when.replace(tzinfo=None) - _EPOCH) / datetime.timedelta(days=1))


@lru_cache(maxsize=1024)
def _sections(pattern: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            parts.append([])
        else:
            is_code = token.lower() == "general" or _DATE_CODE.fullmatch(token.lower())
            parts[-1].append(token.lower() if is_code else token)
    sections = []
    for tokens in parts:
        conditions = [(found[1], float(found[2])) for found in map(_CONDITION.fullmatch, tokens) if found]
        is_date = any(_DATE_CODE.fullmatch(token) and token[0] not in "eg" for token in tokens)
        sections.append(_Section(_with_minutes(tokens) if is_date else tokens, next(iter(conditions), None), is_date))
    return sections


def _with_minutes(tokens: list[str]) -> list[str]:
    """Tell minutes from months. An m after hours or before seconds becomes "min", and mm becomes "mmin"."""
    tokens = list(tokens)
    codes = [(at, token.lstrip("[")[0]) for at, token in enumerate(tokens) if _DATE_CODE.fullmatch(token)]
    for (first, first_letter), (second, second_letter) in pairwise(codes):
        at = {"hm": second, "ms": first}.get(first_letter + second_letter)
        if at is not None and tokens[at] in ("m", "mm"):
            tokens[at] += "in"
    return tokens


def _section_for(amount: float, sections: list[_Section]) -> tuple[_Section, bool]:
    """Choose the section that shows an amount, and say whether a minus sign must be put before it."""
    sections = [one for one in sections[:3] if "@" not in one.tokens] or _sections("General")
    if any(one.condition for one in sections):
        for one in sections:
            if one.condition is None:
                return one, amount < 0
            comparison, bound = one.condition
            if _COMPARISONS[comparison](amount, bound):
                return one, amount < 0 and not (comparison.startswith("<") and bound <= 0)
        return _sections("General")[0], amount < 0
    if amount < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if amount == 0 and len(sections) > 2 else 0], amount < 0


def _literal(token: str) -> str:
    """Give what a token that is no code shows. Padding, colours and conditions show nothing."""
    if token[0] == '"':
        return token.strip('"')
    if token[0] == "\\":
        return token[1:]
    if token.startswith("[$"):  # It names a currency and a locale.
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "_*[" else token


def _figure(value: str, tokens: list[str]) -> str:
    """Show a number that has no sign, in a section that is not for dates."""
    if "general" in tokens or not any(token in _PLACES for token in tokens):
        return "".join(value if token == "general" else _literal(token) for token in tokens)
    amount = Decimal(value).scaleb(2 * tokens.count("%"), _ROUNDING)
    for at, token in enumerate(tokens):
        if token.lower() in ("e+", "e-"):
            return _scientific(amount, tokens[:at], token, tokens[at + 1 :])
        if token == "/" and _is_fraction_bar(tokens, at):
            return _fraction(amount, tokens[:at], tokens[at + 1 :])
    return _decimal(amount, tokens)


def _is_fraction_bar(tokens: list[str], at: int) -> bool:
    """Whether a slash stands between a numerator's place and a denominator's place or first digit."""
    return 0 < at < len(tokens) - 1 and tokens[at - 1] in _PLACES and tokens[at + 1] in _DENOMINATOR_STARTS


def _rounded(amount: Decimal, decimals: int) -> Decimal:
    return amount.quantize(Decimal(1).scaleb(-decimals), context=_ROUNDING)


def _split_at_point(tokens: list[str]) -> tuple[list[str], list[str]]:
    point = tokens.index(".") if "." in tokens else len(tokens)
    return tokens[:point], tokens[point:]


def _count_places(tokens: list[str]) -> int:
    return sum(token in _PLACES for token in tokens)


def _decimal(amount: Decimal, tokens: list[str]) -> str:
    kept: list[str] = []
    is_grouped = False
    for at, token in enumerate(tokens):
        if token != "," or not kept or kept[-1] not in _PLACES:
            kept.append(token)
        elif "".join(tokens[at + 1 : at + 2]) in _PLACES:
            is_grouped = True
        else:
            amount = amount.scaleb(-3, _ROUNDING)  # A comma after the digits counts in thousands.
    left, right = _split_at_point(kept)
    whole, _, decimals = f"{_rounded(amount, _count_places(right)):f}".partition(".")
    digits = list(decimals.rstrip("0"))
    shown = _whole(whole, left, is_grouped)
    for token in right:
        if token not in _PLACES:
            shown += _literal(token)
        elif digits:
            shown += digits.pop(0)
        elif token == "0":
            shown += "0"
    return shown


def _whole(digits: str, tokens: list[str], is_grouped: bool = False) -> str:
    """Fill the places from the right, around any text between them. The first place takes the digits that are left."""
    digits = digits.lstrip("0").zfill(tokens.count("0"))
    places = [at for at, token in enumerate(tokens) if token in _PLACES]
    parts = ["" if token in _PLACES else _literal(token) for token in tokens]
    if not places:
        return "".join(parts) + digits
    if is_grouped:
        digits = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", digits)
    else:
        for at in reversed(places[1:]):
            digits, parts[at] = digits[:-1], digits[-1:]
    parts[places[0]] = digits
    return "".join(parts)


def _scientific(amount: Decimal, mantissa: list[str], mark: str, exponent: list[str]) -> str:
    left, right = _split_at_point(mantissa)
    step = max(1, _count_places(left))  # With three places, the exponent is a multiple of three.
    power = amount.adjusted() // step * step if amount else 0
    if _rounded(amount.scaleb(-power), _count_places(right)) >= 10**step:
        power += step
    sign = "-" if power < 0 else mark[1].strip("-")
    return _decimal(amount.scaleb(-power), mantissa) + mark[0] + sign + _whole(str(abs(power)), exponent)


def _fraction(amount: Decimal, before: list[str], after: list[str]) -> str:
    while before and before[-1] in _PLACES:  # These are the numerator's places.
        before = before[:-1]
    length = next((at for at, token in enumerate(after) if token not in _PLACES and not token.isdecimal()), len(after))
    code, ending = "".join(after[:length]), "".join(map(_literal, after[length:]))
    if code.isdecimal():
        numerator, denominator = int(_rounded(amount * int(code), 0)), int(code)
    else:
        numerator, denominator = Fraction(amount).limit_denominator(10**length - 1).as_integer_ratio()
    if not _count_places(before):
        return f"{''.join(map(_literal, before))}{numerator}/{denominator}{ending}"
    whole, numerator = divmod(numerator, denominator)
    shown = _decimal(Decimal(whole), before)
    return f"{shown}{numerator}/{denominator}{ending}" if numerator else (shown.strip() or "0") + ending


def _first_day(from_1904: bool) -> int:
    """Give the number of the first real day. Excel's usual calendar starts with a "0 January 1900"."""
    return 0 if from_1904 else 1


def _date(days: float, tokens: list[str], from_1904: bool) -> str | None:
    """Show a date, a time or a duration, or give None where Excel would fill the cell with # signs."""
    start = _DAYS_TO_1904 if from_1904 else 0
    if days < _FALSE_LEAP_DAY and not from_1904:
        start = 1
    is_duration = any(token[:2] in ("[h", "[m", "[s") and _DATE_CODE.fullmatch(token) for token in tokens)
    if start + abs(days) >= _DAYS_TO_10000 or (days < 0 and not (is_duration or from_1904)):
        return None
    decimals = tokens.count("0")
    seconds, fraction = divmod(round(abs(days) * _SECONDS_A_DAY * 10**decimals), 10**decimals)
    if seconds < _first_day(from_1904) * _SECONDS_A_DAY:
        start, tokens = start + 1, [_DAY_ZERO.get(token, token) for token in tokens]
    when = _EPOCH + datetime.timedelta(days=start, seconds=seconds)
    is_twelve_hours = "am/pm" in tokens or "a/p" in tokens
    digits = iter(str(fraction).zfill(decimals))
    parts = [next(digits) if token == "0" else _date_part(token, when, seconds, is_twelve_hours) for token in tokens]
    return ("-" if days < 0 else "") + "".join(parts).strip()


def _date_part(token: str, when: datetime.datetime, seconds: int, is_twelve_hours: bool) -> str:
    """Show one token of a date. A duration is counted from `seconds`, which is the whole of the value."""
    if token in ("min", "mmin"):
        return str(when.minute).zfill(len(token) - 2)
    if not _DATE_CODE.fullmatch(token):
        return _literal(token)
    letter, length = token[0], len(token)
    if letter == "[":
        return str(seconds // {"h": 3600, "m": 60, "s": 1}[token[1]]).zfill(length - 2)
    if "/" in token:
        return token.upper().split("/")[when.hour // 12]
    if letter in "ye":
        return f"{when.year % 100:02}" if letter == "y" and length <= 2 else str(when.year)
    if letter == "g":  # It names an era, and the year that follows it is given whole.
        return ""
    if letter in "mda" and length > 2:
        name = _MONTHS[when.month - 1] if letter == "m" else _DAYS[when.weekday()]
        if token == "mmmmm":
            return name[0]
        return name[:3] if length == 3 else name
    hour = (when.hour - 1) % 12 + 1 if is_twelve_hours else when.hour
    return str({"m": when.month, "d": when.day, "h": hour, "s": when.second}[letter]).zfill(min(length, 2))
