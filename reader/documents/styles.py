"""The CSS cascade, for the few properties that decide how an element's words are seen, on a desktop's screen.

turbohtml's own cascade passes over @media and @import, and knows neither animations nor text-decoration.
"""

import json
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urljoin

from turbohtml import Element
from turbohtml.cssom import StyleDeclaration, StyleSheet

Style = dict[str, str]
BLOTTED = "blotted"  # a property of our own, set by a rule that gives text the colour of its background

_PROPERTIES = {
    **{name: name for name in ("display", "visibility", "opacity", "position", "left", "top", "height", "max-height")},
    **{name: name for name in ("overflow", "vertical-align", "transition", "font-family")},
    **dict.fromkeys(("font", "font-size"), "font-size"),
    **dict.fromkeys(("text-decoration", "text-decoration-line"), "text-decoration"),
    **dict.fromkeys(("animation", "animation-name"), "animation"),
    **dict.fromkeys(("list-style", "list-style-type"), "list-style"),
}
_COLOUR_NAMES = {"black": "#000000", "rgb(0,0,0)": "#000000", "white": "#ffffff", "rgb(255,255,255)": "#ffffff"}
_NO_COLOURS = "inherit", "initial", "unset", "revert", "transparent"
_MOST_SHEETS = 200  # that one page links to and imports
_STRING = r"\"(?:[^\"\\\n]|\\.)*+\"|'(?:[^'\\\n]|\\.)*+'"
# A comment, a string, the head of an at-rule, or a brace.
_TOKEN = re.compile(
    rf"(?s)/\*.*?(?:\*/|\Z)|{_STRING}|@(?P<name>[\w-]++)(?P<prelude>(?:{_STRING}|[^{{}};]){{0,2000}}+)(?P<end>[{{;])|[{{}}]"
)
_IMPORT = re.compile(rf"(?is)(?:url\()?(?P<address>{_STRING}|(?<=\()[^)]*)\)?(?P<media>.*)")
_ARGUMENTS = r"\((?:[^()]|\([^()]*+\))*+\)"
_SELECTOR = re.compile(rf"(?:\\.|{_ARGUMENTS}|\[[^\]]*+\]|[^,])++")  # one of a list
_SIMPLE_SELECTOR = re.compile(r"([#.:]?)((?:[\w-]|\\.)++)")
_WINDOW = {"width": 1280, "height": 900}  # in pixels
_PIXELS_IN_EM = 16
_FEATURES = {
    "orientation:landscape", "hover", "hover:hover", "pointer:fine", "prefers-color-scheme:light",
    "prefers-reduced-motion:no-preference",
}  # fmt: skip
_SIZE = re.compile(r"(min-|max-)?(?:device-)?(width|height)(:|[<>]=?)(\d*\.?\d+)(px|r?em)?")
_COMPARISONS = {
    "min-": operator.ge, "max-": operator.le, ":": operator.eq,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


class Links(NamedTuple):
    """How a page gets its linked style sheets."""

    url: str = ""  # the page's own
    read: Callable[[str], bytes] = lambda url: b""  # gives nothing for a URL that must not be opened, or is missing


class _Declaration(NamedTuple):
    name: str
    value: str
    is_important: bool


class _Rule(NamedTuple):
    selector: str
    specificity: tuple[int, int, int]
    names: frozenset[str]  # its classes and ids, as ".a" and "#b". A page that lacks one of them has no match
    declarations: list[_Declaration]


class _Sheet(NamedTuple):
    imports: list[str]
    rules: list[_Rule]


def cascade(page: Any, links: Links) -> dict[Element, Style]:
    """The winning values of each element for which some are declared. Inheritance is left to the caller."""
    declared: list[tuple[list[Element], list[_Declaration]]] = []
    if rules := sorted(_rules_of_page(page, links), key=lambda rule: rule.specificity):
        named = _by_class_and_id(page)
        possible = (rule for rule in rules if rule.names <= named.keys())
        declared += [
            (named.get(rule.selector) or _matches(page, rule.selector), rule.declarations) for rule in possible
        ]
    declared += [([one], _inline_declarations(one.attr("style") or "")) for one in page.select("[style]")]
    styles: dict[Element, Style] = {}
    for is_important in (False, True):
        for elements, declarations in declared:
            if values := {one.name: one.value for one in declarations if one.is_important == is_important}:
                for element in elements:
                    styles.setdefault(element, {}).update(values)
    return styles


def _by_class_and_id(page: Any) -> dict[str, list[Element]]:
    """Most selectors are one class or id, and a search of the page for each would take quadratic time."""
    named = defaultdict(list)
    for element in page.select("[class], [id]"):
        named[f"#{element.attr('id') or ''}"].append(element)
        for name in (element.attr("class") or "").split():
            named[f".{name}"].append(element)
    return named


def _matches(page: Any, selector: str) -> list[Element]:
    try:
        return page.select(selector)
    except ValueError:  # It selects what is no element, such as ::before.
        return []


def _rules_of_page(page: Any, links: Links) -> Iterator[_Rule]:
    opened: set[str] = set()

    def linked(base: str, href: str) -> Iterator[_Rule]:
        if (url := _resolved(base, href)) not in opened and len(opened) < _MOST_SHEETS:
            opened.add(url)
            yield from with_imports(url, links.read(url))

    def with_imports(url: str, source: str | bytes) -> Iterator[_Rule]:
        if source:
            sheet = _parsed(source)
            for href in sheet.imports:
                yield from linked(url, href)
            yield from sheet.rules

    base = page.select_one("base[href]")
    url = _resolved(links.url, base.attr("href")) if base else links.url
    for element in page.select("style, link[href][rel~=stylesheet i]:not([rel~=alternate i], [disabled])"):
        if _holds_on_screen(element.attr("media") or "") and not element.closest("noscript, template"):
            yield from with_imports(url, element.text) if element.tag == "style" else linked(url, element.attr("href"))


def _resolved(base: str, href: str) -> str:
    try:
        return urljoin(base, href.strip())
    except ValueError:
        return ""


@lru_cache(maxsize=32)  # The pages of a site share their sheets.
def _parsed(source: str | bytes) -> _Sheet:
    text = source if isinstance(source, str) else source.decode(json.detect_encoding(source), "replace")
    text, imports = _without_at_rules(text) if "@" in text else (text, [])
    rules = []
    for rule in StyleSheet(text).rules:
        if declarations := _declarations(rule.style):
            rules += [_rule(selector.strip(), declarations) for selector in _SELECTOR.findall(rule.selector_text)]
    return _Sheet(imports, rules)


def _without_at_rules(text: str) -> tuple[str, list[str]]:
    """The sheet with the groups of rules that count on a screen laid open, and the addresses that it imports.

    turbohtml passes over the at-rules that are left.
    """
    kept, imports, start, depth = [], [], 0, 0  # `depth` counts the open blocks, apart from those groups
    for token in _TOKEN.finditer(text):
        name, prelude, end = (token["name"] or "").lower(), token["prelude"], token["end"] or token[0]
        opens_group = not depth and end == "{" and _counts_on_screen(name, prelude)
        if opens_group or (not depth and end == "}"):
            kept.append(text[start : token.start()])
            start = token.end()
        elif end == "{":
            depth += 1
        elif end == "}":
            depth -= 1
        elif name == "import" and (found := _IMPORT.fullmatch(prelude.strip())) and _holds_on_screen(found["media"]):
            imports.append(found["address"].strip("\"' "))
    return " ".join([*kept, text[start:]]), imports


def _counts_on_screen(name: str, prelude: str) -> bool:
    if name == "media":
        return _holds_on_screen(prelude)
    return name == "layer" or (name == "supports" and not prelude.strip().startswith("not"))


def _rule(selector: str, declarations: list[_Declaration]) -> _Rule:
    """A pseudo-class with arguments counts as one class, whatever they are, but :where counts as nothing."""
    bare = re.sub(_ARGUMENTS, "", re.sub(r"\[.*?\]", ":attribute", selector)).replace(":where", "")
    signs = [sign for sign, _ in _SIMPLE_SELECTOR.findall(bare)]
    names = (sign + name for sign, name in _SIMPLE_SELECTOR.findall(bare) if sign in ("#", ".") and "\\" not in name)
    specificity = signs.count("#"), signs.count(".") + signs.count(":"), signs.count("")
    return _Rule(selector, specificity, frozenset(names), declarations)


@lru_cache(maxsize=4096)  # Generated pages repeat their style attributes.
def _inline_declarations(text: str) -> list[_Declaration]:
    return _declarations(StyleDeclaration.parse(text))


def _declarations(style: StyleDeclaration) -> list[_Declaration]:
    known = (name for name in style if name.lower() in _PROPERTIES)
    found = [_Declaration(_PROPERTIES[name.lower()], style[name].lower(), style.important(name)) for name in known]
    if "color" in style and (colour := _colour(style["color"])):
        background = style.get("background-color") or style.get("background") or ""
        if colour == _colour(background) and "background-image" not in style:
            found.append(_Declaration(BLOTTED, colour, False))
    return found


def _colour(value: str) -> str:
    """One spelling of a colour, or nothing for a value that is not a colour of its own."""
    value = "".join(value.lower().split())
    if re.fullmatch("#[0-9a-f]{3}", value):
        return "#" + "".join(2 * digit for digit in value[1:])
    return "" if value in _NO_COLOURS else _COLOUR_NAMES.get(value, value)


def _holds_on_screen(queries: str) -> bool:
    """Whether any of a list of media queries holds, or the list is empty."""
    for query in queries.lower().split(","):
        words = re.sub(r"\(.*?\)", " ", query).split()
        is_screen = set(words) <= {"not", "only", "and", "all", "screen"}
        holds = is_screen and all(_has_feature("".join(one.split())) for one in re.findall(r"\((.*?)\)", query))
        if holds != ("not" in words):
            return True
    return False


def _has_feature(feature: str) -> bool:
    if not (found := _SIZE.fullmatch(feature)):
        return feature in _FEATURES
    bound, dimension, sign, number, unit = found.groups()
    pixels = float(number) * (_PIXELS_IN_EM if unit in ("em", "rem") else 1)
    return _COMPARISONS[bound or sign](_WINDOW[dimension], pixels)
