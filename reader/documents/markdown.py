"""Markdown, by way of HTML. A place is a line."""

import re
from collections import Counter
from functools import cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins import admon, anchors, deflist, footnote

from reader.documents import sizes
from reader.documents.blocks import LINE_END, Block
from reader.documents.markup import SOURCE_LINE, generated_blocks

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(?:.*\n){1,100}?---[ \t]*\n")
_TITLE_OR_FENCE = re.compile(r"(?m)^title:[ \t]*[\"']?(.*?)[\"']?$|^---[ \t]*$")
_OWN_ID = re.compile(r"\s*\{\s*#([\w-]+)\s*\}$")
_IMPORT = re.compile(r"(?:import .{1,200}? from [\"'][^\"'\n]+[\"'];?(?:\n|$))++")  # of MDX
_WIKI_LINK = re.compile(r"(?<![\w\]])!?\[\[(?:[^\[\]|]+\|)?([^\[\]|,]+)\]\]")
_WIKI_COMMENT = re.compile(r"(?<!\S)%%(?=\S)[^%]+(?<=\S)%%")
_CALLOUT = re.compile(r"^\[!([A-Za-z]+)\][-+]?")

_TAG = re.compile(r"<(/?)([A-Za-z][\w.:-]*+)([^<>]*+)>")
_NEEDS_NO_END = {"br", "hr", "img", "input", "wbr", "p", "li", "dt", "dd", "tr", "td", "th"}
# Left open, each of these would hide all that follows. GitHub shows the first group as text.
_RAW_TEXT = {"title", "textarea", "style", "xmp", "iframe", "noembed", "noframes", "script", "plaintext"}
_HIDING = _RAW_TEXT | {"s", "del", "strike", "template", "noscript", "svg", "math", "nav", "select", "dialog", "sup"}


def markdown_blocks(text: str) -> list[Block]:
    sizes.check_markdown(text)
    text = _FRONT_MATTER.sub(_front_matter, LINE_END.sub("\n", text.replace("\0", "")))
    tokens = _parser().parse(text)
    ends = Counter(name.lower() for slash, name, _ in _TAG.findall(text) if slash)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.map and token.type == "html_block":
            token.content = _with_lines(f"<span></span>{_closed(token.content, ends)}", token.map[0] + 1)
        elif token.map:
            first = token.map[0] + 1
            token.attrSet(SOURCE_LINE, first + 1 if token.type == "fence" else first)
        if token.children and before:
            _settle_tags(token.children)
            _settle_text(token, before)
            _keep_lines_of_code(token)
    return generated_blocks(_parser().renderer.render(tokens, _parser().options, {}))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.use(admon.admon_plugin).use(deflist.deflist_plugin).use(anchors.anchors_plugin, max_level=6)
    return parser.use(footnote.footnote_plugin, inline=False)


def _front_matter(found: re.Match[str]) -> str:
    """Its title becomes a heading, and its other fields stay as text on their own lines."""
    return _TITLE_OR_FENCE.sub(lambda line: f"# {line[1]}" if line[1] else "", found[0])


def _closed(markup: str, ends: Counter[str]) -> str:
    """A block of HTML in which no tag can swallow the rest of the file. `ends` counts the end tags still unused."""

    def settled(tag: re.Match[str]) -> str:
        slash, name, rest = tag[1], tag[2].lower(), tag[3]
        if slash or name in _NEEDS_NO_END:
            return tag[0]
        if rest.endswith("/"):
            return f"{tag[0]}</{name}>"
        ends[name] -= 1
        return escape(tag[0]) if name in _HIDING and ends[name] < 0 else tag[0]

    return _TAG.sub(settled, markup)


def _with_lines(markup: str, line: int) -> str:
    """A block of HTML in which each start tag says on which line its content starts."""
    counted = 0

    def marked(tag: re.Match[str]) -> str:
        nonlocal line, counted
        end = tag.end() + 1 if tag[2].lower() == "pre" else tag.end()  # The parser drops a line's end after <pre>.
        line, counted = line + markup.count("\n", counted, end), end
        return tag[0] if tag[1] else f'<{tag[2]} {SOURCE_LINE}="{line}"{tag[3]}>'

    return _TAG.sub(marked, markup)


def _keep_lines_of_code(inline: Any) -> None:
    """The parser makes a space of a line's end in a span of code, so what follows would be cited a line too early."""
    source, at = inline.content.replace("\n", " "), 0
    for child in inline.children:
        if child.type == "code_inline" and (start := source.find(child.content, source.find("`", at))) >= 0:
            at = start + len(child.content)
            child.content = inline.content[start:at]


def _settle_tags(children: list[Any]) -> None:
    """A tag that its paragraph never closes is a placeholder, as in "run <command>", and so is text."""
    unclosed: dict[str, list[tuple[Any, str]]] = {}
    for child in children:
        if child.type != "html_inline" or not (tag := _TAG.fullmatch(child.content)):
            continue
        slash, name, rest = tag[1], tag[2].lower(), tag[3]
        if name in _NEEDS_NO_END:
            continue
        if rest.endswith("/"):
            child.content += f"</{name}>"
        elif name in _RAW_TEXT:
            child.type = "text"
        elif not slash:
            unclosed.setdefault(name, []).append((child, rest))
        elif unclosed.get(name):
            unclosed[name].pop()
        elif name in _HIDING:
            child.type = "text"
    for name, starts in unclosed.items():
        for child, attributes in starts:
            if "=" in attributes:  # It is markup after all, such as <a name="top">.
                child.content += f"</{name}>"
            else:
                child.type = "text"


def _settle_text(inline: Any, opener: Any) -> None:
    """Read what MDX, wikis and site generators add to Markdown."""
    if not opener.level and _IMPORT.fullmatch(inline.content):
        inline.children = []
    for child in inline.children:
        if child.type != "text":
            continue
        if "[" in child.content or "%%" in child.content:
            text = _WIKI_COMMENT.sub("", _WIKI_LINK.sub(r"\1", child.content))
            child.content = _CALLOUT.sub(lambda label: f"{label[1].capitalize()}:", text)
        if opener.type == "heading_open" and (own := _OWN_ID.search(child.content)):
            opener.attrs["id"], child.content = own[1], child.content[: own.start()]
