"""Bringing an index in step with the files that a walk found: erase what is stale, and read what is new."""

import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path

from reader.documents.blocks import cleaned
from reader.documents.checked import Damaged
from reader.documents.encoding import Encoded, encode
from reader.documents.parts import Record
from reader.documents.reading import Content, Mishap
from reader.documents.walk import Found
from reader.documents.writing import Writer


def stale_keys(records: Iterable[Record], files: Mapping[str, Found]) -> set[str]:
    return {record.key for record in records if record.key not in files or files[record.key].stamp != record.stamp}


def bring_up_to_date(writer: Writer, files: Mapping[str, Found], verify: bool) -> None:
    """With `verify`, every part is checked whole, and the documents of a damaged one are read again."""
    if verify:
        writer.drop_damaged()
    writer.remove(stale_keys(writer.records, files))
    held = {record.key for record in writer.records}
    if new := {key: found for key, found in files.items() if key not in held}:
        try:
            with closing(_read(new)) as documents:
                writer.add(documents)
        except Damaged:  # in a part that was to be merged with a new one
            if verify:
                raise
            bring_up_to_date(writer, files, verify=True)


def _read(files: Mapping[str, Found]) -> Generator[tuple[Record, Encoded], None, None]:
    from tqdm import tqdm  # these are slow to import, and an index that is up to date needs neither

    from reader.documents import workers

    with closing(workers.read_all([Path(found.path) for found in files.values()], _encoded)) as contents:
        shown = tqdm(files.items(), "indexing", unit="file", disable=None, leave=False)
        for (key, found), (encoded, problem, is_mishap) in zip(shown, contents, strict=True):
            resolved = os.path.realpath(key)
            stamp = "" if is_mishap else found.stamp  # with no stamp, the next update tries it again
            yield Record(key, "" if resolved == key else resolved, stamp, len(encoded.sizes), problem), encoded


def _encoded(path: Path, content: Content) -> tuple[Encoded, str, bool]:
    """It runs in the worker that read the file, so that all cores share the analysis."""
    return encode(cleaned(path.stem), content.passages), content.problem, isinstance(content, Mishap)
