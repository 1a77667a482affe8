"""Converts in-memory data (pandas, Polars, Arrow, lists) to rows of JSON's types, without importing those libraries."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from reader.errors import InputError, one_line
from reader.formats.examples import Example, excerpt
from reader.formats.files import NESTING_LEVELS
from reader.formats.records import NESTED, find_roles


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping))


def as_rows(data: Any) -> tuple[list[Any], bool]:
    """A dict for each row, and whether `data` was a table and not one row. An item that is not a row is unchanged."""
    if hasattr(data, "itertuples"):
        data = data.to_dict("records")  # pandas
    elif hasattr(data, "column_names") and hasattr(data, "to_pylist"):
        data = arrow_rows(data)
    elif convert := getattr(data, "to_dicts", None) or getattr(data, "to_pylist", None):  # Polars, an Arrow array
        data = convert()
    if (row := _as_row(data)) is not None:
        rows = transposed(row)
        return ([row], False) if rows is None else (rows, True)
    if not is_list(data):
        return [data], False
    return [item if (row := _as_row(item)) is None else row for item in data], True


def arrow_rows(table: Any) -> list[dict[str, Any]]:
    """An Arrow table's rows.

    A column that Python cannot represent, such as some dates, is an error only if it is used.
    """
    columns, names = {}, tuple(table.column_names)
    for name, column in zip(names, table.columns, strict=True):
        try:
            columns[name] = column.to_pylist()
        except (OverflowError, ValueError, LookupError) as error:
            if name in find_roles(names).values() or name.lower() in NESTED:
                raise InputError(f"the column '{excerpt(name)}' cannot be read ({one_line(error)})") from None
            columns[name] = [None] * len(column)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def transposed(fields: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    """Turn columns (lists, or dicts by row as pandas writes) into rows, or return None if the fields are not columns.

    A field that is a single text is repeated in every row.
    """
    roles = find_roles(tuple(fields))
    if "question" not in roles or "context" not in roles:
        return None
    asked = [fields[roles[role]] for role in ("question", "context")]
    index = next((list(column) for column in asked if isinstance(column, dict)), None)
    columns: dict[str, Any] = {
        name: value if index is None else [*map(dict(value).get, index)]
        for name, value in fields.items()
        if isinstance(value, list if index is None else dict)
    }
    lengths = {len(columns[roles[role]]) for role in ("question", "context") if roles[role] in columns}
    if not lengths or any(isinstance(item, dict) for item in columns.get(roles["question"], ())):
        return None  # one row, or a paragraph with its questions
    used = {name: column for name, column in columns.items() if name in roles.values()}
    if len({*map(len, used.values())}) > 1:
        raise InputError(
            "the columns differ in length: " + ", ".join(f"{name} has {len(x)}" for name, x in used.items())
        )
    return [{**fields, **{name: column[row] for name, column in used.items()}} for row in range(lengths.pop())]


def _as_row(item: Any) -> dict[str, Any] | None:
    if isinstance(item, Example):
        item = asdict(item)
    elif hasattr(item, "_asdict"):
        item = item._asdict()
    elif isinstance(item, tuple) and len(item) == 2 and not hasattr(item[0], "keys") and hasattr(item[1], "iloc"):
        item = item[1]  # iterrows gives an index and a row
    if isinstance(item, Mapping) or (hasattr(item, "keys") and "question" in find_roles(tuple(map(str, item.keys())))):
        return plain(dict(item))
    return None


def plain(value: Any, levels: int = NESTING_LEVELS) -> Any:
    """The value in JSON's types: arrays become lists, and every kind of missing value becomes None."""
    if not levels:
        raise InputError(f"the data is nested deeper than the limit of {NESTING_LEVELS} levels")
    if isinstance(value, Mapping):
        return {str(key): plain(item, levels - 1) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if is_list(value):
        return [plain(item, levels - 1) for item in value]
    return None if type(value).__name__ == "NAType" or (isinstance(value, float) and value != value) else value
