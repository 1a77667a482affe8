"""Records from tables that are not text: Parquet, and rows in memory."""

from collections.abc import Iterable, Iterator
from typing import Any

from reader.errors import InputError, one_line
from reader.extras import require
from reader.formats.files import check_packing, check_size
from reader.formats.json_formats import records_in
from reader.formats.memory import arrow_rows
from reader.formats.records import Record, find_roles
from reader.formats.sheets import answer_in_cell

_ROW_BYTES = 200  # the memory that even an empty record takes


def table_records(rows: Iterable[Any]) -> Iterator[Record]:
    for row in rows:
        roles = find_roles(tuple(row)) if isinstance(row, dict) else {}
        if "answer" in roles and "context" in roles:
            answer, context = row[roles["answer"]], row[roles["context"]]
            if isinstance(answer, str) and isinstance(context, str):  # the table may have come from a CSV file
                row = row | {roles["answer"]: answer_in_cell(answer, context)}
        yield from records_in([row])


def parquet_records(content: bytes) -> list[Record]:
    require("parquet")
    import pyarrow
    from pyarrow import parquet

    records: list[Record] = []
    texts: dict[str, str] = {}  # keep one copy of a repeated context, as the file does
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(content), page_checksum_verification=True)
        size, held = 0, _ROW_BYTES * file.metadata.num_rows
        for batch in file.iter_batches(64):  # the unpacked size is known only by reading
            size += batch.nbytes
            check_size(size)
            for record in table_records(arrow_rows(batch)):
                if isinstance(context := record.context, str):
                    held += 0 if context in texts else len(context)
                    record = record._replace(context=texts.setdefault(context, context))
                records.append(record)
            check_packing(held, len(content))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file is damaged or cut short ({one_line(error)})") from None
    return records
