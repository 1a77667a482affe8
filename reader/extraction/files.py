"""Reading whole documents in the workers that `ask` uses, under the same limits."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fused_kernels.cpu import threads
from reader.documents.linked import LinkedFiles
from reader.documents.passages import Passage
from reader.documents.reading import Content, Mishap, read_document


class Document(NamedTuple):
    passages: list[Passage]
    problem: str  # why there are no passages, or what they lack
    is_mishap: bool  # the fault may not be the file's, so it is worth another try
    linked: dict[str, str]  # the stamp of each style sheet that was read for it


def read_documents(
    paths: Sequence[str], folders: Sequence[str], most_workers: int | None = None
) -> Generator[Document, None, None]:
    """Each file's document, in order. A page's style sheets may be read from `folders`.

    By default there are as many workers as the model has threads.
    """
    from reader.documents import workers  # it is slow to import

    read = partial(_read_one, [Path(folder) for folder in folders])
    with closing(workers.read_all(paths, read, most_workers or threads.count())) as results:
        for result in results:
            yield _document(result, {}) if isinstance(result, Content) else result


def _read_one(folders: Sequence[Path], path: Path) -> Document:
    linked = LinkedFiles(folders)
    return _document(read_document(path, linked), linked.stamps)


def _document(content: Content, linked: dict[str, str]) -> Document:
    return Document(content.passages, content.problem, isinstance(content, Mishap), linked)
