"""What our HTML pages share. Each is one file, runs no script, and shows users' text as text."""

import html
import re

# Control characters and lone surrogates, which HTML or UTF-8 cannot hold.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f\ud800-\udfff]")

# A file that starts with this is taken to be one of our pages, and may be overwritten.
OPENING = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
"""

_STYLE = """
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; font: 16px/1.55 system-ui, sans-serif;
       color: #1a202c; background: #fff; }
h1 { font-size: 1.5rem; line-height: 1.3; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
h1, h2, li, dd, .context { overflow-wrap: anywhere; }
mark { background: #ffe066; }
small { color: #4a5568; }
.context { white-space: pre-wrap; max-height: 60vh; overflow-y: auto; padding: 1rem; background: #f7fafc; }
"""


def escaped(text: str) -> str:
    return html.escape(_UNWRITABLE.sub("\ufffd", text))


def document(title: str, style: str, body: str) -> str:
    """A whole HTML page. `title` is plain text, which is escaped, and `body` is markup."""
    return f"""{OPENING}<title>{escaped(title[:200])}</title>
<style>{_STYLE}{style}</style>
</head>
<body>
<h1 dir="auto">{escaped(title)}</h1>
{body}
</body>
</html>
"""
