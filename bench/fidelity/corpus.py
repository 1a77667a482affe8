"""The list of real documents, and how each is fetched from Debian 12. None of them is in the repository."""

import csv
import gzip
import hashlib
import subprocess
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bench.fidelity.chromium import Chromium
from reader.errors import InputError

LIST = Path(__file__).with_name("corpus.csv")
SOURCE = "src:"  # before a package's name, it stands for the upstream archive of a source package


class Entry(NamedTuple):
    split: str
    format: str
    package: str
    version: str
    path: str  # in the package
    sha256: str

    @property
    def name(self) -> str:
        """The name under which it is read. Debian gzips documents, and a mail in a maildir has no suffix."""
        name = f"{self.package.removeprefix(SOURCE)}/{self.path.removesuffix('.gz')}"
        return name if name.lower().endswith((f".{self.format}", f".{self.format}.txt")) else f"{name}.{self.format}"

    def file(self, folder: Path) -> Path:
        return folder / self.split / self.name

    def view(self, folder: Path) -> Path:
        return folder / "views" / f"{self.sha256[:16]}-{self.format}.view"


def entries() -> list[Entry]:
    with LIST.open(encoding="utf-8", newline="") as file:
        return [Entry(**row) for row in csv.DictReader(file)]


def fetch(wanted: Sequence[Entry], folder: Path) -> None:
    """Put each file that is not there yet into `folder`, with the style sheets of its package."""
    missing = defaultdict(list)
    for entry in wanted:
        if not entry.file(folder).exists():
            missing[entry.package, entry.version].append(entry)
    for (package, version), group in missing.items():
        archive = download(package, version, folder)
        unpack(group, with_style_sheets(archive, {entry.path for entry in group}.__contains__), folder)


def unpack(group: Sequence[Entry], contents: dict[str, bytes], folder: Path) -> None:
    """Write entries of one package. No package has MHTML, so Chromium saves a real page in that format."""
    for root in {folder / entry.split / entry.package.removeprefix(SOURCE) for entry in group}:
        for path in filter(lambda path: path.endswith(".css"), contents):
            _write(root / path, contents[path])
    for entry in group:
        if hashlib.sha256(content := contents.get(entry.path, b"")).hexdigest() != entry.sha256:
            raise InputError(f"{entry.package} {entry.version}: {entry.path} is missing, or has another checksum")
        if entry.format == "mhtml":
            _write(page := entry.file(folder).with_suffix(""), content)
            with Chromium() as browser:
                content = browser.saved(page)
            page.unlink()
        _write(entry.file(folder), gzip.decompress(content) if entry.path.endswith(".gz") else content)


def download(package: str, version: str, folder: Path) -> Path:
    """The package's archive. A source package needs `deb-src` among apt's sources."""
    name, kept = package.removeprefix(SOURCE), folder / "packages" / package.replace(":", "-")
    pattern = "*.deb" if name == package else "*.orig.tar.?z*"
    if not any(kept.glob(pattern)):
        kept.mkdir(parents=True, exist_ok=True)
        action = ["download"] if name == package else ["source", "--download-only"]
        done = subprocess.run(["apt-get", *action, f"{name}={version}"], cwd=kept, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"apt could not fetch {package} {version}: {done.stderr.strip()[-200:]}")
    return min(kept.glob(pattern))  # a signature's name is the archive's and more


def with_style_sheets(archive: Path, is_wanted: Callable[[str], object]) -> dict[str, bytes]:
    """The content of each wanted file and of each style sheet, by its path below the archive's top folder."""
    contents = {}
    with _opened(archive) as tar:
        for member in tar:
            path = member.name.partition("/")[2].lstrip("/")
            is_inside = member.isfile() and ".." not in PurePosixPath(path).parts
            if is_inside and (is_wanted(path) or path.endswith(".css")) and (file := tar.extractfile(member)):
                contents[path] = file.read()
    return contents


@contextmanager
def _opened(archive: Path) -> Iterator[tarfile.TarFile]:
    if archive.suffix != ".deb":
        with tarfile.open(archive) as tar:
            yield tar
        return
    with (
        subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as process,
        tarfile.open(fileobj=process.stdout, mode="r|") as tar,
    ):
        yield tar


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
