"""python -m bench.fidelity.draw FOLDER [CHECKSUMS...]

Marks all of corpus.csv as seen, and adds a new unseen set by a rule that never runs our readers. The sources of a
format take turns, in proportion to their shares. Each gives its next files in the order of their checksums, and those
of at most 2 MB are kept in which a renderer shows 50 to 30,000 words. CHECKSUMS are lists, as sha256sum writes them, of
other files that someone has looked at, which are passed over.
"""

import csv
import hashlib
import re
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bench.fidelity import corpus, renderers, views
from bench.fidelity.corpus import Entry

_MOST_BYTES, _WORDS = 2_000_000, range(50, 30_001)
_SPARE = 12  # files of a format
_SUFFIXES = {"mhtml": r"\.html", "rst": r"\.rst(\.txt)?", "txt": r"(?<!\.rst)\.txt", "eml": r":2,\w*"}
# A third as many as the first 313 files had of each format. No source has a further .ods file with enough words.
UNSEEN = {
    "csv": 4, "doc": 8, "docx": 8, "eml": 5, "epub": 2, "html": 10, "ipynb": 4, "md": 6, "mhtml": 2, "odt": 2,
    "pdf": 18, "pptx": 6, "rst": 5, "rtf": 3, "txt": 5, "xls": 6, "xlsx": 8,
}  # fmt: skip


class Source(NamedTuple):
    package: str
    version: str
    shares: dict[str, int]  # of each format's files, against those of the other sources
    within: str = ""  # a pattern that their paths hold


SOURCES = [
    Source(
        "src:libapache-poi-java", "4.0.1-4", {"docx": 15, "doc": 15, "pptx": 15, "xlsx": 11, "xls": 12}, "test-data/"
    ),
    Source("src:python-docxcompose", "1.4.0-1", {"docx": 3}),
    Source("src:pandoc", "2.17.1.1-2~deb12u1", {"epub": 3, "ipynb": 2, "pptx": 3, "odt": 3}, "^test/"),
    Source("src:libodfdom-java", "0.9.0~RC2-2", {"odt": 9, "ods": 4}, "^(?!.*performance)"),
    Source("src:writer2latex", "1.4-11", {"odt": 3}),
    Source("r-cran-officer", "0.6.0+dfsg-1", {"pptx": 3}),
    Source("src:ruby-roo", "2.10.0-1", {"xlsx": 4, "ods": 5, "csv": 2}, "^test/"),
    Source("src:unrtf", "0.21.10-clean-1", {"rtf": 4}),
    Source("src:abiword", "3.0.5~dfsg-3.2", {"rtf": 2, "doc": 3}),
    Source("src:libpdfbox2-java", "2.0.27-2", {"pdf": 18}, "^(?!.*encryption)"),
    Source("src:pdfminer", "20221105+dfsg-1.1~deb12u1", {"pdf": 6}, "^(?!.*encryption)"),
    Source("src:notmuch", "0.37-1", {"eml": 12, "rst": 3}),
    Source("src:python-vega-datasets", "0.9+dfsg-1", {"csv": 2}),
    Source("src:ruby-html2text", "0.2.0-1.1", {"html": 2}),
    Source("texlive-latex-recommended-doc", "2022.20230122-3", {"pdf": 9, "md": 4, "txt": 2}),
    Source("r-cran-survival", "3.5-3-1", {"pdf": 5}),
    Source("r-cran-zoo", "1.8-11-1", {"pdf": 3}),
    Source("r-cran-readxl", "1.4.2-1", {"xlsx": 1, "xls": 2}),
    Source("r-cran-openxlsx", "4.2.5.2-1", {"xlsx": 2}),
    Source("debian-history", "2.28", {"pdf": 1, "epub": 1}, r"\.en\."),
    Source("debian-policy", "4.6.2.0", {"pdf": 1, "html": 2, "txt": 3, "rst": 2}),
    Source("debian-faq", "11.1", {"html": 2, "txt": 1}),
    Source("maint-guide", "1.2.53", {"pdf": 1, "html": 1}),
    Source("live-manual-epub", "2:20151217.2", {"epub": 1}, r"\.en\."),
    Source("ubuntu-packaging-guide-epub", "1.0.4", {"epub": 1}),
    Source("cxxtest", "4.4+git171022-2", {"epub": 1}),
    Source("debmake-doc", "1.17-7", {"epub": 1}, r"\.en\."),
    Source("python3.11-doc", "3.11.2-6+deb12u8", {"html": 4, "rst": 7, "mhtml": 1}),
    Source("git-doc", "1:2.39.5-0+deb12u3", {"html": 3, "txt": 6}),
    Source("sqlite3-doc", "3.40.1-2+deb12u2", {"html": 4, "mhtml": 1}),
    Source("postgresql-doc-15", "15.18-0+deb12u1", {"html": 3, "mhtml": 1}),
    Source("apache2-doc", "2.4.68-1~deb12u1", {"html": 3, "mhtml": 2}, "/en/"),
    Source("nodejs-doc", "18.20.4+dfsg-1~deb12u2", {"html": 3, "md": 5, "mhtml": 1}),
    Source("docker-doc", "20.10.24+dfsg1-1+deb12u1", {"md": 6}),
    Source("python-statsmodels-doc", "0.13.5+dfsg-7", {"ipynb": 4}, "notebooks/"),
    Source("python-nbsphinx-doc", "0.8.11+ds-1", {"ipynb": 3}),
    Source("python3-statsmodels", "0.13.5+dfsg-7", {"csv": 5}, "datasets/"),
]


def _is_of(format: str, source: Source, path: str) -> bool:
    suffix = _SUFFIXES.get(format, rf"\.{format}")
    return bool(re.search(source.within, path) and re.search(rf"{suffix}(\.gz)?$", path))


def contents_of(source: Source, folder: Path) -> dict[str, bytes]:
    archive = corpus.download(source.package, source.version, folder)
    return corpus.with_style_sheets(archive, lambda path: any(_is_of(one, source, path) for one in source.shares))


def waiting(source: Source, format: str, contents: dict[str, bytes], listed: Sequence[Entry]) -> list[Entry]:
    """The source's files whose checksums come after those of its listed ones, in that order."""
    last = max((x.sha256 for x in listed if (x.package, x.format) == (source.package, format)), default="")
    paths = {
        hashlib.sha256(content).hexdigest(): path
        for path, content in sorted(contents.items())
        if _is_of(format, source, path) and len(content) <= _MOST_BYTES
    }
    later = ((checksum, path) for checksum, path in sorted(paths.items()) if checksum > last)
    return [Entry("unseen", format, source.package, source.version, path, checksum) for checksum, path in later]


def drawn(folder: Path, listed: Sequence[Entry], passed_over: set[str]) -> list[Entry]:
    contents = {source.package: contents_of(source, folder) for source in SOURCES}
    used, queues = passed_over | {entry.sha256 for entry in listed}, {}
    for format in UNSEEN:
        turns = []
        for source in (source for source in SOURCES if format in source.shares):
            files = [x for x in waiting(source, format, contents[source.package], listed) if x.sha256 not in used]
            turns += [((at + 0.5) / source.shares[format], x.sha256, x) for at, x in enumerate(files)]
        queues[format] = (entry for *_, entry in sorted(turns))
    taken: dict[str, list[Entry]] = {format: [] for format in UNSEEN}
    spare = 0  # A renderer is slow to start, so later rounds give it more files than are lacking.
    while True:
        batch = []
        for format, queue in queues.items():
            lacking = UNSEEN[format] - len(taken[format])
            for entry in islice((x for x in queue if x.sha256 not in used), lacking + spare if lacking else 0):
                used.add(entry.sha256)
                corpus.unpack([entry], contents[entry.package], folder)
                batch.append(entry)
        if not batch:
            return [entry for entries in taken.values() for entry in entries]
        renderers.render({entry.view(folder): entry.file(folder) for entry in batch})
        for entry in batch:
            if len(taken[entry.format]) < UNSEEN[entry.format] and is_fit(entry.view(folder)):
                taken[entry.format].append(entry)
        spare = _SPARE


def is_fit(view: Path) -> bool:
    return sum(len(re.findall(r"\w+", line.text)) for line in views.seen_lines(view)) in _WORDS


def main(folder: Path, passed_over: Sequence[Path]) -> None:
    listed = [entry._replace(split="seen") for entry in corpus.entries()]
    checksums = {line.split()[0] for file in passed_over for line in file.read_text("utf-8").splitlines() if line}
    unseen = drawn(folder, listed, checksums)
    with corpus.LIST.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Entry._fields, *listed, *unseen])


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), list(map(Path, sys.argv[2:])))
