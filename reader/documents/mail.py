"""A mail with its attachments, and MHTML, which is a web page packed as a mail is."""

import codecs
import email
import email.policy
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from reader.documents import sizes
from reader.documents.blocks import Block, Kind, Line
from reader.errors import InputError
from reader.formats import limits
from reader.formats.files import decode_bytes

# It takes an attachment's name and content, and gives its blocks and what they lack, or why there are none.
ReadAttachment = Callable[[str, bytes], tuple[list[Block], str]]

_FIELDS = "From", "To", "Cc", "Date"
_BODIES = "text/plain", "text/html"
_ENCRYPTED = "multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"
_SIGNATURES = "application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature"
_PART = re.compile(rb"(?i)\ncontent-type:")
_PADDED = re.compile(rb"(=|: quoted-printable|: base64)[ \t]++(?=\r?\n)")
_QUOTE_MARKS = re.compile(r"(?m)^(?:>(?![\d=]) ?)+")  # but not the sign in ">5 mg"
_MOST_NAMED = 5  # attachments that are named as skipped


def mail_blocks(content: bytes, read_attachment: ReadAttachment) -> tuple[list[Block], str]:
    """The subject heads every passage. Also gives a line that names the attachments which were not read whole."""
    message = _parsed(content)
    if not any(name in message for name in (*_FIELDS, "Subject", "Content-Type")):
        raise InputError("it is damaged, or is not a mail: it has no sender, date or subject")
    mail = _Mail(message, read_attachment)
    problems = mail.problems[:_MOST_NAMED]
    if len(mail.problems) > _MOST_NAMED:
        problems.append(f"so were {len(mail.problems) - _MOST_NAMED:,} more")
    return mail.blocks, "; ".join(problems)


def mhtml_blocks(content: bytes) -> list[Block]:
    message = _parsed(content)
    page = message.get_body(("html", "plain"))
    if page is None:
        raise InputError("it is damaged, or is not MHTML: it holds no page")
    return _body_blocks(page, message, with_title=True)


def _parsed(content: bytes) -> Any:
    """The library decodes neither lines that end in a lone CR, nor those that a mail server has padded."""
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    sizes.check(len(_PART.findall(content)), limits.DOCUMENT_MAIL_PARTS, "parts")
    content = _PADDED.sub(rb"\1", content.removeprefix(codecs.BOM_UTF8).lstrip())
    return email.message_from_bytes(content, policy=email.policy.default)


class _Mail:
    """One message. What is attached to it comes after its whole body, each under a heading."""

    def __init__(self, message: Any, read_attachment: ReadAttachment) -> None:
        self.problems: list[str] = []
        self._read_attachment, self._attached = read_attachment, list[Block]()
        fields = [Block([Line(f"{name}: {value}", 0)]) for name in _FIELDS if (value := _field(message, name))]
        body = list(self._body(message, message))
        self.blocks = _under(_field(message, "Subject"), [*fields, *body, *self._attached])

    def _body(self, part: Any, holder: Any) -> Iterator[Block]:
        """`holder` is the multipart around it, in which a page finds its style sheets."""
        media_type, name = part.get_content_type(), part.get_filename()
        children = part.get_payload() if part.is_multipart() else []
        if media_type in _ENCRYPTED:
            self.problems.append("its body was skipped: it is encrypted, or signed in a form that is not read")
        elif media_type == "multipart/alternative" and children:
            # A mail program shows the last form that it knows.
            known = [child for child in children if child.is_multipart() or child.get_content_type() in _BODIES]
            forms = (list(self._body(child, holder)) for child in reversed(known))
            yield from next(filter(None, forms), [])
        elif media_type == "message/rfc822":
            for forwarded in (_Mail(child, self._read_attachment) for child in children):
                self._attached += forwarded.blocks
                self.problems += forwarded.problems
        elif children:
            for child in children:
                yield from self._body(child, part)
        elif not name and _is_body(media_type):
            yield from _body_blocks(part, holder, with_title=False)
        elif not _is_decoration(part, holder):
            self._attach(name or "", part)

    def _attach(self, name: str, part: Any) -> None:
        content, is_text = part.get_payload(decode=True) or b"", part.get_content_maintype() == "text"
        if is_text and part.get_content_type() != "text/html" and (charset := _charset(part)):
            content = content.decode(charset, "replace").encode()
        blocks, problem = self._read_attachment(name, content)
        if problem:
            outcome = "read in part" if blocks else "skipped"
            self.problems.append(f"its attachment {name or part.get_content_type()} was {outcome}: {problem}")
        if blocks:
            self._attached += _under(name, blocks)


def _is_body(media_type: str) -> bool:
    """A multipart whose boundary is missing has only text."""
    return media_type in _BODIES or media_type.startswith("multipart/")


def _is_decoration(part: Any, holder: Any) -> bool:
    """Whether it is a signature, or a picture or style sheet that the body shows."""
    is_inline = holder.get_content_type() == "multipart/related" or ("Content-ID" in part and not part.is_attachment())
    is_look = part.get_content_maintype() == "image" or part.get_content_type() == "text/css"
    return (is_inline and is_look) or part.get_content_type() in _SIGNATURES


def _field(message: Any, name: str) -> str:
    """A header as it was written, decoded. The library's own reading would drop comments and rewrite dates."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    return str(email.policy.default.header_fetch_parse("Subject", raw)).strip()


def _under(heading: str, blocks: Iterable[Block]) -> list[Block]:
    """The blocks under a heading that stands over all of their own."""
    found = [Block([Line(heading, 0)] if heading else [], Kind.HEADING)]
    for block in blocks:
        found.append(block._replace(depth=block.depth + 1 if block.kind is Kind.HEADING else block.depth, anchor=None))
    return found


def _charset(part: Any) -> str:
    """Its declared encoding, or nothing if that is unknown or is ASCII, which mail programs claim for any text."""
    with suppress(LookupError, ValueError):
        name = codecs.lookup(part.get_content_charset("")).name
        "a".encode(name)  # This refuses the codecs that are not for text.
        return {"ascii": "", "iso8859-1": "cp1252"}.get(name, name)
    return ""


def _body_blocks(part: Any, holder: Any, with_title: bool) -> list[Block]:
    content = part.get_payload(decode=True) or b""
    sizes.check(len(content), limits.DOCUMENT_TEXT_BYTES, "bytes of text")
    charset = _charset(part)
    if part.get_content_type() == "text/html":
        from reader.documents.markup import html_blocks
        from reader.documents.styles import Links

        links = Links(_location(part), _style_sheets(holder))
        if charset:
            content = codecs.BOM_UTF8 + content.decode(charset, "replace").encode()  # The mark outranks a <meta>.
        return html_blocks(content, links, with_title)
    from reader.documents.plain import text_blocks

    text = content.decode(charset, "replace") if charset else decode_bytes(content)[0]
    text = _QUOTE_MARKS.sub("", text)
    if str(part.get_param("delsp")).lower() == "yes":  # The space at the end of a wrapped line was added to it.
        text = re.sub(r" \r?\n", "", text)
    return list(text_blocks(text))


def _location(part: Any) -> str:
    return "".join(str(part.get("Content-Location", "")).split())


def _style_sheets(holder: Any) -> Callable[[str], bytes]:
    """A function that gives the sheet at a URL, from among the holder's parts."""
    parts: dict[str, Any] = {}

    def read(url: str) -> bytes:
        if not parts:
            for part in holder.walk():
                content_id = str(part.get("Content-ID", "")).strip("<> ")
                parts.update({_location(part): part, f"cid:{content_id}": part})
        content = parts[url].get_payload(decode=True) if url and url in parts else None
        return content if content and len(content) <= limits.STYLE_SHEET_BYTES else b""

    return read
