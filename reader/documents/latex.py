"""The formulas that a notebook holds in LaTeX, each as one line of the signs that Jupyter draws for it."""

import html
import re
import string
import unicodedata

from reader.documents.office.equations import mathml

_LONGEST = 5000  # A formula of more characters than this stays as it is typed.
# Code and escaped dollars are matched only so that no formula is found within them.
_CODE_OR_FORMULA = re.compile(
    rf"""
      ^[ >]*+(?P<fence>```++|~~~++)[^`\n]*+\n .*? (?:^[ >]*+(?P=fence)|\Z)
    | (?:\A|\n\n)(?:(?:[ ]{{4}}|\t)[^\n]*+\n?)++
    | (?P<ticks>`++) [^\n]{{1,{_LONGEST}}}? (?P=ticks)
    | \\\$
    | \$\$ (?P<display>.{{1,{_LONGEST}}}?) \$\$
    | \\\\[(\[] (?P<bracketed>.{{1,{_LONGEST}}}?) \\\\[)\]]
    | (?P<environment>\\begin\{{(?P<name>[a-z]++\*?)\}} .{{1,{_LONGEST}}}? \\end\{{(?P=name)\}})
    | \$ (?P<inline>(?:[^$\\`\n]|\\.|\n(?!\n)){{1,{_LONGEST}}}+) \$ (?!\d)
    """,
    re.S | re.M | re.X,
)
_PROSE = re.compile(r"\s(?:\d|[^\W\d]{2})|(?:\d|[^\W\d]{2})\s")
_MARKUP = re.compile(r"[\\^_=]")
_LABEL = re.compile(r"\\label\{[^{}]*\}|\\nonumber\b|\\notag\b")
_DEFINITION = re.compile(r"\\(?:def|newcommand|newenvironment)\b")  # Macros can expand without bound.
# Each of these sets equations one under another. The library knows that only of align*, and numbers those of align.
_ALIGNED = re.compile(r"(\\begin|\\end)\{(?:align|aligned|eqnarray|gather|gathered|multline|split)\*?\}")
_STYLED_LETTER = re.compile("[\U0001d400-\U0001d7ff]")
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")


def with_plain_formulas(markdown: str) -> str:
    """Write each formula of a Markdown text as it is seen. The result is still Markdown."""
    if "$" not in markdown and "\\" not in markdown:
        return markdown
    return _CODE_OR_FORMULA.sub(_replacement, markdown)


def _replacement(found: re.Match[str]) -> str:
    source = found["display"] or found["bracketed"] or found["environment"] or found["inline"]
    if source is None:
        return found[0]
    if found["inline"] and _PROSE.search(source) and not _MARKUP.search(source):
        return found[0]  # The dollars are those of two amounts, as in "5$ or 6$".
    # A character reference is no markup, and is read both in Markdown and in the HTML that it may hold.
    return _PUNCTUATION.sub(lambda sign: f"&#{ord(sign[0])};", _formula(source))


def _formula(source: str) -> str:
    """Write LaTeX as text. An unknown command stays as it is typed, and so does a formula that cannot be parsed."""
    from latex2mathml.converter import convert_to_element

    typed = " ".join(source.split())
    if _DEFINITION.search(source):
        return typed
    try:
        root = convert_to_element(_ALIGNED.sub(r"\1{align*}", _LABEL.sub("", source)))
    except Exception:  # The library's errors have no base class of their own.
        return typed
    for element in root.iter():
        element.text = html.unescape(element.text or "")
    text = _STYLED_LETTER.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), mathml(root))
    return " ".join(text.split())
