"""Headless Chromium, driven over its DevTools pipe. It has no network, and runs none of a page's scripts."""

import base64
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

from bench.fidelity.programs import OFFLINE

_FLAGS = """--headless --remote-debugging-pipe --disable-gpu --no-first-run --disable-background-networking
    --disable-component-update --disable-sync"""
_PIPES = "sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"  # Chromium listens on 3 and answers on 4
_FILE_SCHEME = re.compile("(?:=\r\n)?".join("file://"))  # Quoted-printable may break a line anywhere.
_PAPER = {"paperWidth": 14, "paperHeight": 18}  # in inches: as wide as a desktop's window

# What docs/reading.md says is left out is taken off the page, and what would scroll is let out onto the paper.
_PREPARE = r"""
for (const one of document.querySelectorAll(`nav, [role=navigation], [role=search], [role=banner], [role=contentinfo],
    body > footer:not(:has(h1)), body > header:not(:has(h1)), svg, img, iframe, object, noscript, parsererror,
    table:has(a:is([accesskey=n], [accesskey=p], [rel=next], [rel=prev])):not(:has(h1, h2, h3, p, pre, table)),
    input[type=submit], input[type=button], input[type=reset]`)) one.style.setProperty("display", "none", "important");
for (const one of document.querySelectorAll("mover:has(> mi:first-child)")) {
    const [letter, accent] = one.children;  // pdftotext would make a word of the accent
    if (/^\p{Mn}$/u.test(accent?.textContent)) letter.textContent += accent.textContent, one.replaceWith(letter);
}
for (const one of document.querySelectorAll("span.math:not(:has(*))"))  // TeX that pandoc could not typeset
    one.textContent = one.textContent.replace(/\\(begin|end){.*?}({[lcr|]+})?|\\[a-z]+/gi, " ");
for (const one of document.querySelectorAll("*")) {
    const style = getComputedStyle(one), set = (name, value) => one.style?.setProperty(name, value, "important");
    if (style.textDecorationLine.includes("line-through")) set("visibility", "hidden");
    if (["fixed", "sticky"].includes(style.position)) set("position", "static");
    if (/auto|scroll/.test(style.overflow)) set("overflow", "visible");
    if (one.localName == "pre") set("white-space", "pre-wrap");
    if (one.localName == "code") set("padding", "0"), set("margin", "0");  // pdftotext would take them for spaces
    one.removeAttribute("placeholder");
}
"""


class Chromium:
    def __enter__(self) -> Self:
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*_FLAGS.split(), f"--user-data-dir={self._profile.name}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # it does not start as root otherwise
        command = [*OFFLINE, *_PIPES, "chromium", *flags]
        self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread, self._calls, self._session, self._has_loaded = b"", 0, {}, False
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Page.enable")
        self._call("Emulation.setScriptExecutionDisabled", value=True)
        self._call("Emulation.setEmulatedMedia", media="screen")
        self._call("Emulation.setDeviceMetricsOverride", width=1280, height=900, deviceScaleFactor=1, mobile=False)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.communicate()
        self._profile.cleanup()

    def printed(self, page: Path) -> bytes:
        """A PDF of the page as it looks on a screen."""
        self._open(page)
        self._call("Runtime.evaluate", expression=_PREPARE)
        return base64.b64decode(self._call("Page.printToPDF", **_PAPER)["data"])

    def saved(self, page: Path) -> bytes:
        """The page as MHTML, as if from a web site, since Chromium loads no part whose address is a file's."""
        self._open(page)
        return _FILE_SCHEME.sub("http://localhost", self._call("Page.captureSnapshot")["data"]).encode()

    def _open(self, page: Path) -> None:
        self._has_loaded = False
        if problem := self._call("Page.navigate", url=page.absolute().as_uri()).get("errorText"):
            raise RuntimeError(f"Chromium did not open {page}: {problem}")
        while not self._has_loaded:
            self._receive()

    def _call(self, method: str, **parameters: object) -> dict[str, Any]:
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._calls:
            pass
        if "error" in message:
            raise RuntimeError(f"Chromium refused {method}: {message['error']}")
        return message["result"]

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            if not (more := self._process.stdout.read1(1 << 20)):
                raise RuntimeError("Chromium ended early")
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._has_loaded |= message.get("method") == "Page.loadEventFired"
        return message
