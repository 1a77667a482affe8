"""A command replaces only a file of the kind that it writes itself, which its content shows."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from reader.errors import InputError
from reader.formats.files import UNPACKED_BYTES
from reader.formats.storage import check_writable, is_stream
from reader.reports.markup import OPENING

OVERWRITE_HELP = "replace an output file even if this command did not write it"
MAKER = "fused-reader analyze"  # in the histograms' metadata, which marks them as ours to replace

_MODEL_FILES = (
    "config.json",
    "model.safetensors",
    "vectors.safetensors",
    "ask-calibration.json",
    "extract-fields.json",
    "checkpoint.safetensors",
    "run.json",
    "metrics.jsonl",
)

Kind = Callable[[bytes], bool]


def is_page(content: bytes) -> bool:
    return content.startswith(OPENING.encode())


def is_picture(content: bytes) -> bool:
    return MAKER.encode() in content


def is_answers(content: bytes) -> bool:
    """JSON has no room for a mark, so this goes by its shape and its exact layout."""
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return False
    by_id = list(value.values()) if isinstance(value, dict) else [None]
    has_shape = _are_results([value]) or _are_results(value) or {*map(type, by_id)} == {str}
    return (has_shape or all(map(_are_results, by_id))) and content == as_json(value)


def _are_results(value: object) -> bool:
    keys = {"answer", "score", "start", "end"}
    return isinstance(value, list) and all(isinstance(one, dict) and one.keys() == keys for one in value)


def as_json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def is_foreign(path: Path, kind: Kind) -> bool:
    """Whether writing there would lose something. An empty file holds nothing to lose."""
    size = path.stat().st_size if path.is_file() and not is_stream(path) else 0
    return size > UNPACKED_BYTES or (size > 0 and not kind(path.read_bytes()))


def model_files(model: str | None) -> list[Path]:
    """Those that the named folder has, or may have. Each may be a link to a file of another name."""
    return [Path(model, name) for name in _MODEL_FILES] if model else []


def _belongs_to_a_model(path: Path) -> bool:
    """Any model counts, as the command may have none, or may find its own in the package or in the hub's cache."""
    return any(
        place.name.lower() in _MODEL_FILES and place.with_name("model.safetensors").exists()
        for place in (path.absolute(), path.resolve())
    )


def check_outputs(
    outputs: Iterable[tuple[Path | None, Kind]], inputs: Iterable[Path | str | None], overwrite: bool
) -> None:
    """Each output can be written, is none of the command's other files, and loses nothing of the user's."""
    taken = [Path(path).resolve() for path in inputs if path]
    for path, kind in outputs:
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f"cannot write {path}: this command also reads or writes it")
        if _belongs_to_a_model(path):
            raise InputError(f"cannot write {path}: it is one of a model's files")
        if not overwrite and is_foreign(path, kind):
            raise InputError(
                f"{path} exists, and this command did not write it: name another file, or pass --overwrite"
            )
        taken.append(path.resolve())
        check_writable(path)
