"""Bringing an index in step with the files that a walk found: erase what is stale, read what is new, and embed it."""

import hashlib
import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reader.documents.blocks import cleaned
from reader.documents.checked import Damaged
from reader.documents.embedding import Embedder, embed_missing
from reader.documents.encoding import Encoded, encode
from reader.documents.linked import LinkedFiles, linked_stamp
from reader.documents.parts import Record
from reader.documents.reading import Content, Mishap, kind_of, read_document
from reader.documents.walk import Found
from reader.documents.writing import Writer


class Sources(NamedTuple):
    """What an index should hold."""

    files: Mapping[str, Found]
    folders: Sequence[str]  # from which a page's style sheets may be read


class _Read(NamedTuple):
    encoded: Encoded
    problem: str
    is_mishap: bool
    linked: Sequence[tuple[str, str]] = ()


def digest_of(paths: Sequence[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(paths))).hexdigest()[:32]


def is_current(record: Record, stamp: str | None) -> bool:
    """Whether its file, which now has that stamp, and its style sheets are as they were when it was read."""
    return record.stamp == stamp and all(linked_stamp(path) == before for path, before in record.linked)


def stale_keys(records: Iterable[Record], sources: Sources) -> set[str]:
    scope, keys = digest_of(sources.folders), set()
    for record in records:
        found = sources.files.get(record.key)
        if not found or not is_current(record, found.stamp) or record.scope not in ("", scope):
            keys.add(record.key)
    return keys


def bring_up_to_date(writer: Writer, sources: Sources, embedder: Embedder | None, verify: bool) -> None:
    """With `verify`, every part is checked whole, and the documents of a damaged one are read again."""
    if verify:
        writer.drop_damaged()
    writer.remove(stale_keys(writer.records, sources))
    held = {record.key for record in writer.records}
    try:
        if new := {key: found for key, found in sources.files.items() if key not in held}:
            with closing(_read_all(new, sources.folders)) as documents:
                writer.add(documents)
        if embedder:
            embed_missing(writer, embedder)
    except Damaged:  # in a part that was to be merged with a new one, or given vectors
        if verify:
            raise
        bring_up_to_date(writer, sources, embedder, verify=True)


def _read_all(files: Mapping[str, Found], folders: Sequence[str]) -> Generator[tuple[Record, Encoded], None, None]:
    from tqdm import tqdm  # these are slow to import, and an index that is up to date needs neither

    from reader.documents import workers

    paths, scope = [Path(found.path) for found in files.values()], digest_of(folders)
    with closing(workers.read_all(paths, partial(_read_one, [Path(folder) for folder in folders]))) as results:
        shown = tqdm(files.items(), "indexing", unit="file", disable=None, leave=False)
        for (key, found), path, result in zip(shown, paths, results, strict=True):
            read = _encoded(path, result) if isinstance(result, Content) else result
            resolved = os.path.realpath(key)
            record = Record(
                key=key,
                target="" if resolved == key else resolved,
                stamp="" if read.is_mishap else found.stamp,  # with no stamp, the next update tries it again
                passages=len(read.encoded.sizes),
                problem=read.problem,
                linked=read.linked,
                scope=scope if read.linked or kind_of(path) == "HTML" else "",
            )
            yield record, read.encoded


def _read_one(folders: Sequence[Path], path: Path) -> _Read:
    """Read and encode a file. This runs in a worker, so that all cores share the analysis of the text too."""
    linked = LinkedFiles(folders)
    return _encoded(path, read_document(path, linked))._replace(linked=list(linked.stamps.items()))


def _encoded(path: Path, content: Content) -> _Read:
    return _Read(encode(cleaned(path.stem), content.passages), content.problem, isinstance(content, Mishap))
