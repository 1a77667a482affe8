"""How long real documents take to read and to index, and how that grows with a file's size.

The files are the unseen ones of the fidelity benchmark, in the formats of `_TIMED`. With --base, that commit takes
turns with this code. The growth is that of one report, which pandoc and LibreOffice write in each format, from 30
sections to 300. Times are CPU seconds.
"""

import json
import resource
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from email.message import EmailMessage
from functools import partial
from pathlib import Path
from statistics import median

from bench.fidelity import corpus, libreoffice
from bench.fidelity.programs import run_offline
from bench.harness import checkouts
from bench.harness.results import HERE, Row

_TIMED = "pdf", "docx", "doc", "odt", "rtf", "pptx", "xlsx", "html", "epub", "md", "rst", "txt"
_SECTIONS = 30
_BY_PANDOC = "docx", "odt", "rtf", "pptx", "epub", "html", "rst", "ipynb"
_BY_LIBREOFFICE = {"pdf": "docx", "doc": "docx", "xlsx": "csv", "xls": "csv", "ods": "csv"}  # and from what
_INDEX = """
import inspect, sys, time, warnings
from reader import Documents
warnings.simplefilter("ignore")
options = {"words_only": True} if "words_only" in inspect.signature(Documents).parameters else {}
began = time.process_time()
Documents(sys.argv[1], sys.argv[2], **options)
print(began)
"""
_READ = """
import json, sys, time
from pathlib import Path
from reader.documents.reading import read_document
seconds = {}
for folder in Path(sys.argv[1]).iterdir():
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.suffix != ".css")
    read_document(files[0])  # This imports its libraries.
    began = time.process_time()
    for file in files:
        read_document(file)
    seconds[folder.name] = time.process_time() - began
print(json.dumps(seconds))
"""
# In the benchmark's own process, a large file would have the garbage collector go through all of PyTorch's objects.
_GROW = """
import json, sys, time
from pathlib import Path
from reader.documents.reading import read_document
def seconds(file):
    began = time.process_time()
    if problem := read_document(Path(file)).problem:
        sys.exit(f"{file}: {problem}")
    return time.process_time() - began
def least(files):
    seconds(files[0])  # This imports its libraries.
    return list(map(min, zip(*[list(map(seconds, files)) for _ in range(int(sys.argv[2]))])))
print(json.dumps({format: least(files) for format, *files in json.loads(sys.argv[1])}))
"""


def rows(folder: Path = Path("runs/fidelity"), base: str | None = None, rounds: int = 3) -> Iterator[Row]:
    folder = folder.absolute()
    yield from _real_files(base, folder, rounds)
    small, large = (_reports(folder / f"report-{count}", count) for count in (_SECTIONS, 10 * _SECTIONS))
    pairs = [(format, str(small[format]), str(large[format])) for format in small]
    for format, (once, tenfold) in json.loads(checkouts.python(HERE, "-c", _GROW, json.dumps(pairs), rounds)).items():
        yield {"measure": f"reading a report as {format}", "seconds": once, "times_at_tenfold_size": tenfold / once}


def _real_files(base: str | None, folder: Path, rounds: int) -> Iterator[Row]:
    entries = [entry for entry in corpus.entries() if entry.format in _TIMED and entry.split == "unseen"]
    corpus.fetch(entries, folder)
    with ExitStack() as stack:
        files = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for entry in entries:
            (copy := files / entry.format / entry.name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(entry.file(folder), copy)
        for sheet in (folder / "unseen").rglob("*.css"):
            if (package := files / "html" / sheet.relative_to(folder / "unseen").parts[0]).exists():
                (copy := package.parent / sheet.relative_to(folder / "unseen")).parent.mkdir(
                    parents=True, exist_ok=True
                )
                shutil.copy(sheet, copy)
        trees = [HERE, stack.enter_context(checkouts.extracted(base))] if base else [HERE]
        turns = [list(map(partial(_seconds, files), trees)) for _ in range(rounds)]
    for measure in turns[0][0]:
        now = [turn[0][measure] for turn in turns]
        row = {"measure": measure, "seconds": median(now)}
        if base:
            before = [turn[1][measure] for turn in turns]
            ratio = median(ours / theirs for theirs, ours in zip(before, now, strict=True))
            row |= {"base_seconds": median(before), "times_base": ratio}
        yield row


def _seconds(files: Path, tree: Path) -> dict[str, float]:
    """Indexing counts the workers' time too, but not that of importing the package."""

    def of_children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as index:
        began = of_children()
        importing = float(checkouts.python(tree, "-c", _INDEX, files, index))
        indexing = of_children() - began - importing
    reading = json.loads(checkouts.python(tree, "-c", _READ, files))
    by_format = {f"reading the {format} files": reading[format] for format in _TIMED}
    return {"indexing all the files": indexing, "reading all the files": sum(reading.values()), **by_format}


def _reports(folder: Path, sections: int) -> dict[str, Path]:
    """The report in each format. Those that `folder` already holds are kept."""
    formats = "md", "txt", "csv", "eml", "mhtml", *_BY_PANDOC, *_BY_LIBREOFFICE
    files = {format: folder / f"report.{format}" for format in formats}
    if all(file.exists() for file in files.values()):
        return files
    folder.mkdir(parents=True, exist_ok=True)
    for format in ("md", "txt"):
        files[format].write_text("".join(map(_section, range(sections))), "utf-8")
    fares = (f"Stop {row},{row % 90}.50,Boat {row % 7}\n" for row in range(20 * sections))
    files["csv"].write_text("Stop,Fare,Boat\n" + "".join(fares), "utf-8")
    for format in _BY_PANDOC:
        run_offline("pandoc", "--standalone", files["md"], "--output", files[format])
    message = EmailMessage()
    message["Subject"] = "Report"
    message.set_content(files["html"].read_text("utf-8"), subtype="html")
    for format in ("eml", "mhtml"):
        files[format].write_bytes(bytes(message))
    with tempfile.TemporaryDirectory() as scratch:
        for format, source in _BY_LIBREOFFICE.items():
            for file, made in libreoffice.converted({files[format]: files[source]}, format, Path(scratch)).items():
                shutil.move(made, file)
    return files


def _section(number: int) -> str:
    sentences = " ".join(f"Ferry {number} leaves pier {pier} at nine, and is back before dusk." for pier in range(12))
    table = "".join(f"| Stop {row} | {number + row} |\n" for row in range(4))
    return f"# Route {number}\n\n{sentences}\n\n1. Pay.\n2. Board.\n\n| Stop | Fare |\n| --- | --- |\n{table}\n"
