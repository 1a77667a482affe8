"""python -m bench.fidelity.draw FOLDER

Draws corpus.csv, by a rule that never runs our readers. The files of a source are taken in the order of their
checksums, until its share is filled with those of at most 2 MB in which a renderer shows 50 to 30,000 words. Then, in
each format and in the same order, every third file is set aside as unseen. A quarter as many again of each source's
next files are "fresh": a second unseen set.
"""

import csv
import hashlib
import re
import sys
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from bench.fidelity import corpus, renderers, views
from bench.fidelity.corpus import Entry

_MOST_BYTES, _WORDS = 2_000_000, range(50, 30_001)
_SPARE = 1  # files that are rendered beyond those still wanted, since a renderer is slow to start


class Source(NamedTuple):
    package: str
    version: str
    shares: dict[str, int]  # the number of files, by format
    within: str = ""  # a pattern that their paths hold


SOURCES = [
    Source(
        "src:libapache-poi-java", "4.0.1-4", {"docx": 15, "doc": 15, "pptx": 15, "xlsx": 11, "xls": 12}, "test-data/"
    ),
    Source("src:python-docxcompose", "1.4.0-1", {"docx": 3}),
    Source("src:pandoc", "2.17.1.1-2~deb12u1", {"epub": 3, "ipynb": 2}, "^test/"),
    Source("src:libodfdom-java", "0.9.0~RC2-2", {"odt": 9, "ods": 4}, "^(?!.*performance)"),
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


def drawn(source: Source, folder: Path) -> list[Entry]:
    def is_of(format: str, path: str) -> bool:
        suffix = {"mhtml": r"\.html", "rst": r"\.rst(\.txt)?", "txt": r"(?<!\.rst)\.txt", "eml": r":2,\w*"}
        return bool(
            re.search(source.within, path) and re.search(suffix.get(format, rf"\.{format}") + r"(\.gz)?$", path)
        )

    archive = corpus.download(source.package, source.version, folder)
    contents = corpus.with_style_sheets(archive, lambda path: any(is_of(format, path) for format in source.shares))
    paths = {hashlib.sha256(content).hexdigest(): path for path, content in sorted(contents.items())}
    taken: list[Entry] = []
    fresh: list[Entry] = []
    for format, share in source.shares.items():
        waiting = [
            Entry("candidates", format, source.package, source.version, path, checksum)
            for checksum, path in sorted(paths.items())
            if is_of(format, path) and len(contents[path]) <= _MOST_BYTES and all(x.path != path for x in taken)
        ]
        fit: list[Entry] = []
        wanted = share + (share + 2) // 4
        while waiting and len(fit) < wanted:
            size = wanted - len(fit) + _SPARE
            batch, waiting = waiting[:size], waiting[size:]
            corpus.unpack(batch, contents, folder)
            renderers.render({entry.view(folder): entry.file(folder) for entry in batch})
            fit += [entry for entry in batch if _words(entry.view(folder)) in _WORDS]
        taken += fit[:share]
        fresh += [entry._replace(split="fresh") for entry in fit[share:wanted]]
    return taken + fresh


def _words(view: Path) -> int:
    return sum(len(re.findall(r"\w+", line.text)) for line in views.seen_lines(view))


def main(folder: Path) -> None:
    found = sorted((entry for source in SOURCES for entry in drawn(source, folder)), key=lambda x: (x.format, x.sha256))
    # A page may be drawn both as HTML and as MHTML, but is listed once.
    fresh = {entry.sha256: entry for entry in found if entry.split == "fresh"}
    listed = [entry for entry in found if entry.split != "fresh"]
    for entry in listed:
        fresh.pop(entry.sha256, None)
    with corpus.LIST.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(Entry._fields)
        for _, group in groupby(listed, lambda entry: entry.format):
            writer.writerows(x._replace(split="seen" if index % 3 else "unseen") for index, x in enumerate(group, 1))
        writer.writerows(fresh.values())


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
