"""Which words of an HTML page a person sees, and which of them belong to its content."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from turbohtml import Element, Text

from reader.documents.styles import BLOTTED, Style
from reader.formats.looks import symbol_font

_UNREAD = """head, title, script, style, template, noscript, noembed, svg, iframe, datalist, annotation, annotation-xml,
    rp, s, del, strike, dialog:not([open]), [hidden]:not([hidden=until-found]), .sr-only, .visually-hidden"""
_NAVIGATION = """nav, [role=navigation], [role=search], [role=banner], [role=contentinfo],
    body > footer:not(:has(h1)), body > header:not(:has(h1))"""
_TURNS_PAGE = "a[accesskey=n], a[accesskey=p], a[rel=next], a[rel=prev]"
_LONGEST_BAR = 400  # characters in a table that holds only the links to the previous and next pages
_SIGN_OF_LINK = re.compile(r"[¶↑#↩\ufe0e\ue000-\uf8ff]+")  # beside a heading, or leading back from a footnote
_ZERO = re.compile(r"(?:0+\.?0*|\.0+)[a-z%]*(?:[/ ].*)?")
_FAR_OFF = re.compile(r"-\d{3,}(?:r?em)|-\d{4,}(?:px|pt)|-999px")
_RELATIVE_SIZE = re.compile(r"[\d.]+(?:em|ex|%)|inherit|unset|smaller|larger")


class Hidden(NamedTuple):
    removed: set[Element]  # with all that they hold
    blank: set[Element]  # their own text is not seen, but they keep their place, and what they hold may be seen


def hidden(page: Any, styles: dict[Element, Style]) -> Hidden:
    def is_visible_again(element: Element) -> bool:
        return styles.get(element, {}).get("visibility") == "visible"

    def has_own_size(element: Element) -> bool:
        size = styles.get(element, {}).get("font-size")
        return not _RELATIVE_SIZE.fullmatch(size) if size else element.tag == "font" and bool(element.attr("size"))

    removed, blank = {*page.select(f"{_UNREAD}, {_NAVIGATION}"), *_page_turners(page)}, set[Element]()
    removed.update(link for link in page.iter_elements("a") if _SIGN_OF_LINK.fullmatch(link.text))
    for element, style in styles.items():
        if element.tag in ("html", "body"):
            continue  # A page that hides all of itself is waiting for a script.
        if style.get("display") == "none" or _is_out_of_sight(style):
            removed.add(element)
        elif "line-through" in style.get("text-decoration", "") or _is_transparent(style):
            blank.update(_inheriting(element, lambda _: False))
        elif style.get("visibility") in ("hidden", "collapse"):
            blank.update(_inheriting(element, is_visible_again))
        elif BLOTTED in style:
            blank.update(_inheriting(element, lambda inner: "color" in (inner.attr("style") or "")))
        elif _ZERO.fullmatch(style.get("font-size", "")):
            blank.update(_inheriting(element, has_own_size))
    return Hidden(removed, blank)


def draw_symbol_fonts(page: Any, styles: dict[Element, Style]) -> None:
    """Put in the characters that a font of symbols draws. In the pages and mails that Word saves, a μ may be an m."""
    families = {element: element.attr("face") for element in page.select("font[face]")}
    families |= {element: style["font-family"] for element, style in styles.items() if "font-family" in style}
    for top, family in families.items():
        if font := symbol_font(family.partition(",")[0].strip("'\" ")):
            from reader.documents.office.runs import in_font

            for node in (node for element in _inheriting(top, families.__contains__) for node in element):
                if type(node) is Text:
                    node.data = in_font(node.data.replace("\xa0", " "), font)


def _page_turners(page: Any) -> Iterator[Element]:
    """The tables of "Prev", "Up" and "Next" above and below each page of a manual."""
    for table in {link.closest("table") for link in page.select(_TURNS_PAGE)} - {None}:
        if len(" ".join(table.text.split())) < _LONGEST_BAR and not table.select_one("h1, h2, h3, p, pre, table"):
            yield table


def _is_transparent(style: Style) -> bool:
    """What starts transparent and has an animation or a transition fades in."""
    fades = any(style.get(name, "none") != "none" for name in ("animation", "transition"))
    return bool(_ZERO.fullmatch(style.get("opacity", ""))) and not fades


def _is_out_of_sight(style: Style) -> bool:
    """Whether it is clipped to no height, as a mail's preview is, or placed far off the page."""
    is_clipped = style.get("overflow") == "hidden" and "transition" not in style
    if is_clipped and any(_ZERO.fullmatch(style.get(name, "")) for name in ("height", "max-height")):
        return True
    is_placed = style.get("position") in ("absolute", "fixed")
    return is_placed and any(_FAR_OFF.fullmatch(style.get(side, "")) for side in ("left", "top"))


def _inheriting(top: Any, overrides: Callable[[Element], bool]) -> Iterator[Element]:
    """An element, and those within it that take a value from it."""
    waiting = [top]
    while waiting:
        yield (element := waiting.pop())
        waiting += [child for child in element if type(child) is Element and not overrides(child)]
