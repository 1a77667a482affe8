"""From runs of text, each in its own look, to the characters that a person sees."""

from collections.abc import Iterable
from itertools import groupby

from reader.documents.blocks import lowered, raised
from reader.formats.looks import LOWERED, PLAIN, RAISED, Run, symbol_font

RAISED_HALF_POINTS = 5  # Text that Word lifts by this much or more is a superscript.

# A file stores a character of a symbol font as its code in that font, either plainly or moved to this private area.
_PRIVATE = 0xF000
_SYMBOL = {
    **dict(enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾", 0x20)),
    **dict(enumerate("αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x61)),
    **dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑", 0xA0)),
    0xF1: "〉",
    0xF2: "∫",
}
# These fonts hold pictures. Those that say something are kept, and any other is a space.
_PICTURES = {
    "wingdings": {
        **dict(zip(b"\x6f\x70\x71\x72\xa8\x78\xfd\xfe\xfb\xfc\x4a\x4c\x28\x2a", "☐☐☐☐☐☒☒☒✗✓☺☹☎✉", strict=True)),
        **dict(zip(b"\xdf\xe0\xe1\xe2\xe7\xe8\xe9\xea\xef\xf0\xf3", "←→↑↓←→↑↓⇦⇨⬄", strict=True)),
    },
    "wingdings 2": dict(zip(b"\x4f\x50\x51\x52\x53\x54\x2a\xa3", "✗✓☒☒☒☒☐☐", strict=True)),
    "wingdings 3": {},
    "webdings": {0x61: "✓", 0x63: "☐", 0x72: "✗"},
}
_FONTS = {"symbol": _SYMBOL} | {name: dict.fromkeys(range(0x21, 0x100), " ") | kept for name, kept in _PICTURES.items()}
_TRANSLATIONS = {name: table | {_PRIVATE + code: x for code, x in table.items()} for name, table in _FONTS.items()}
_ALL_BYTES = bytes(range(0x100))
# Windows shows the five codes that Windows-1252 leaves out as control characters, where Python's codec refuses them.
_WINDOWS_1252 = "".join(bytes([code]).decode("cp1252", "ignore") or chr(code) for code in _ALL_BYTES)
# Before Unicode, a font could draw the characters of another code page in the places of Windows-1252's.
CODE_PAGES = "cp1250", "cp1251", "cp1253", "cp1254", "cp1257"
_TRANSLATIONS |= {
    page: dict(zip(map(ord, _WINDOWS_1252), _ALL_BYTES.decode(page, "replace"), strict=True)) for page in CODE_PAGES
}


def western_text(stored: bytes) -> str:
    """Decode Windows-1252 so that no byte is lost, since `in_font` may yet take the text to another code page."""
    return stored.decode("latin-1").translate(_WINDOWS_1252)


def in_font(text: str, font: str) -> str:
    """Give the characters that a font draws for a text: in Symbol, an m is a μ."""
    table = _TRANSLATIONS.get(font.lower())
    return text.translate(table) if table else text


def symbol(code: int, font: str) -> str:
    """Give a character that was inserted by its code in a font."""
    if font in CODE_PAGES:
        return bytes([code & 0xFF]).decode(font, "replace")
    if symbol_font(font):
        return in_font(chr(code), font)
    return chr(code - _PRIVATE) if _PRIVATE <= code <= _PRIVATE + 0xFF else chr(code)


def whole_characters(units: str) -> str:
    """Join each surrogate pair into the character that it stands for."""
    return units if units.isascii() else units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")


def seen(runs: Iterable[Run], background: str | None = None) -> list[Run]:
    """Give the runs that are read. One that is too faint or too small still parts two words, if it has a space."""
    found = []
    for run in runs:
        text, look = run
        if look is PLAIN or look.is_seen(background):
            found.append(run)
        elif not look.is_removed and any(map(str.isspace, text)):
            found.append((" ", PLAIN))
    return found


def is_bold(runs: Iterable[Run]) -> bool:
    """Whether all but the spaces is bold."""
    return not [text for text, look in runs if not look.is_bold and text.strip()]


def text_of_runs(runs: list[Run]) -> str:
    """Join runs, so that a superscript or a subscript cannot be read as a part of the number before it."""
    if not [look for _, look in runs if look.script or look.font]:
        return _plain("".join([text for text, _ in runs]))
    parts: list[str] = []
    for script, group in groupby(runs, lambda run: run[1].script):
        text = "".join([in_font(text, look.font) if look.font else text for text, look in group])
        if script == RAISED and not _is_prose(text):
            text = raised(text)
        elif script == LOWERED and parts and parts[-1][-1:].isdigit():
            text = lowered(text)
        parts.append(text)
    return _plain("".join(parts))


def _plain(text: str) -> str:
    """Turn a non-breaking hyphen into the one that people type, and drop an optional hyphen."""
    return text if text.isascii() else text.replace("\u2011", "-").replace("\xad", "")


def _is_prose(text: str) -> bool:
    """Whether raised text is a whole phrase, which people raise only to make it small."""
    return len(text.split()) > 2 and any(map(str.isalpha, text))
