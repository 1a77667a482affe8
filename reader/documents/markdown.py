"""Markdown, by way of HTML. A place is a line."""

import re

from reader.documents.blocks import LINE_END, Block
from reader.documents.markup import SOURCE_LINE, html_blocks

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(?:.*\n){1,100}?---[ \t]*\n")
_TITLE = re.compile(r"(?m)^title:[ \t]*[\"']?(.*?)[\"']?$|^---[ \t]*$")
_TAG = re.compile(r"<!--|</?(?:br|a|b|i|s|u|em|strong|su[bp]|span|kbd|code|img|del|ins|strike|small|mark)[\s/>]", re.I)
_OWN_ID = re.compile(r"\s*\{\s*#([\w-]+)\s*\}$")


def markdown_blocks(text: str) -> list[Block]:
    from markdown_it import MarkdownIt
    from mdit_py_plugins import admon, anchors, deflist, footnote

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.use(admon.admon_plugin).use(deflist.deflist_plugin).use(anchors.anchors_plugin, max_level=6)
    parser.use(footnote.footnote_plugin, inline=False)
    text = LINE_END.sub("\n", text.replace("\0", ""))
    tokens = parser.parse(_FRONT_MATTER.sub(lambda x: _TITLE.sub(lambda y: f"# {y[1]}" if y[1] else "", x[0]), text))
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.map and token.type == "html_block":
            token.content = f'<span {SOURCE_LINE}="{token.map[0] + 1}"></span>{token.content}'
        elif token.map:
            token.attrSet(SOURCE_LINE, token.map[0] + 1 + (token.type == "fence"))
        for child in token.children or ():
            if child.type == "html_inline" and not _TAG.match(child.content):
                child.type = "text"  # a placeholder such as <title>, which as a tag could swallow the rest
            elif before and before.type == "heading_open" and (own := _OWN_ID.search(child.content)):
                before.attrs["id"], child.content = own[1], child.content[: own.start()]
    return html_blocks(parser.renderer.render(tokens, parser.options, {}))
