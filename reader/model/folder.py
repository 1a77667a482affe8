"""A model folder: configuration, weights, and the vocabulary with its frozen vectors. Nothing in it is a pickle."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError

from reader.data.hub import fetch
from reader.data.pieces import Pieces
from reader.data.vocabulary import Vocabulary, unpack_strings
from reader.errors import InputError, one_line
from reader.formats.arrays import arrays_as_bytes, load_arrays
from reader.formats.files import StrPath, is_repository, parse_json
from reader.formats.migrations import current_names, without_version
from reader.formats.storage import atomic_write, wait_until_free, write_file
from reader.model import bundled
from reader.model.config import ModelConfig

FORMAT_VERSION = 3
CONFIG, WEIGHTS, VECTORS = "config.json", "model.safetensors", "vectors.safetensors"
CALIBRATION, FIELDS = "ask-calibration.json", "extract-fields.json"
OPTIONAL_FILES = CALIBRATION, FIELDS  # each is fitted to the weights, and is void without them


class Model(NamedTuple):
    """The contents of a model folder. Code that computes with the weights first checks them with `check_shapes`."""

    folder: Path
    config: ModelConfig
    vocabulary: Vocabulary
    weights: dict[str, NDArray[np.float32]]


def save_config(folder: Path, config: ModelConfig) -> None:
    write_file(folder / CONFIG, _config_bytes(config))


def save_vocabulary(folder: Path, vocabulary: Vocabulary) -> None:
    write_file(folder / VECTORS, arrays_as_bytes(vocabulary.arrays()))


def check_can_save(folder: Path, overwrite: bool) -> None:
    """Refuse a folder in which saving would replace other files, or would replace a model without `overwrite`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: expected a folder for the model, got a file")
    own = CONFIG, WEIGHTS, VECTORS, *OPTIONAL_FILES
    if present := [name for name in own if (folder / name).exists()]:
        if not overwrite:
            raise InputError(f"{folder} already holds {present[0]}: pass overwrite=True, or another folder")
        load_config(folder)  # refuses another program's model
        if any(path.name not in own for path in folder.glob("*.safetensors")):
            raise InputError(f"{folder} holds a training run, which saving would spoil: pass another folder")
        wait_until_free(folder / name for name in present)


def save_model(model: Model, overwrite: bool, calibration: bytes | None = None, fields: bytes | None = None) -> None:
    """Write a model to its folder. All the files are written before any of them replaces an old one."""
    folder = model.folder
    check_can_save(folder, overwrite)
    contents = {CONFIG: _config_bytes(model.config), WEIGHTS: arrays_as_bytes(model.weights)}
    contents[VECTORS] = arrays_as_bytes(model.vocabulary.arrays())
    contents |= {name: content for name, content in ((CALIBRATION, calibration), (FIELDS, fields)) if content}
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        for name, content in contents.items():
            file = files.enter_context(atomic_write(folder / name))
            file.write(content)
            file.flush()
    for name in OPTIONAL_FILES:
        if name not in contents:
            (folder / name).unlink(missing_ok=True)  # it belonged to the replaced model


def _config_bytes(config: ModelConfig) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION} | asdict(config), indent=2).encode()


def load_model(name: StrPath | None, revision: str | None = None) -> Model:
    """Open a folder, a Hugging Face repository or the bundled model."""
    folder = locate(name, revision)
    config, vocabulary = load_config(folder), load_vocabulary(folder)
    if (found := vocabulary.vectors.shape[1]) != (wanted := config.table_size or config.vector_size):
        raise InputError(f"{folder / VECTORS} has {found} dimensions, but {CONFIG} says {wanted}")
    if isinstance(vocabulary, Pieces) != bool(config.table_size):
        raise InputError(f"{folder / VECTORS} does not fit {CONFIG}: only one of them is of a token table")
    with reading(folder / WEIGHTS):
        stored = current_names(load_arrays(folder / WEIGHTS))
    return Model(folder, config, vocabulary, {name: x.astype(np.float32, copy=False) for name, x in stored.items()})


def load_config(folder: Path) -> ModelConfig:
    with reading(folder / CONFIG):
        stored = parse_json((folder / CONFIG).read_text("utf-8-sig"))
        return ModelConfig(**without_version(stored, FORMAT_VERSION))


def load_vocabulary(folder: Path) -> Vocabulary:
    if folder == bundled.FOLDER:
        return bundled.token_table()
    with reading(folder / VECTORS):
        arrays = load_arrays(folder / VECTORS)
        tokenizer = unpack_strings(arrays["tokenizer"]) if "tokenizer" in arrays else None
        words = [] if tokenizer else unpack_strings(arrays["words"])
        vectors = arrays["vectors"]
        if tokenizer and vectors.dtype == np.float16 and vectors.ndim == 2:
            return Pieces([], vectors, tokenizer[0])
        if vectors.dtype != np.float16 or vectors.ndim != 2 or len(vectors) != len(words) + 1:
            raise ValueError(f"{len(words)} words do not match {vectors.dtype} vectors of shape {list(vectors.shape)}")
        return Vocabulary(words, vectors)


def check_shapes(weights: Mapping[str, np.ndarray], expected: Mapping[str, list[int]]) -> None:
    """Refuse weights that are missing, left over, of another shape, or not finite."""
    for name in sorted(expected.keys() | weights.keys()):
        found = list(weights[name].shape) if name in weights else None
        if found != expected.get(name):
            wanted = expected.get(name, "absent")
            raise InputError(f"it does not fit {CONFIG}, by which {name} should be {wanted}, not {found or 'absent'}")
        if not np.isfinite(weights[name]).all():
            raise ValueError(f"{name} is not finite")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a stored file into one line that names it."""
    if not path.is_file():
        raise InputError(f"{path} is missing")
    with blaming(path):
        yield


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Do the same for a check of what has been loaded. The file need not exist: a model may be in memory alone."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except (SafetensorError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(f"{path} is damaged: {cause}") from None


def locate(name: StrPath | None, revision: str | None = None) -> Path:
    """The folder of a model that is named by a path, a Hugging Face repository or "bundled" (also None).

    A local model folder named "bundled" takes precedence over the bundled model.
    """
    if name is None or (name == bundled.NAME and not Path(name, CONFIG).exists()):
        name = bundled.FOLDER
    path = Path(name)
    if path.is_dir() and revision is not None:
        raise InputError(f"{path} is a folder, and only a Hugging Face repository has a revision")
    if path.is_dir():
        return path
    if path.exists():
        raise InputError(f"{path}: expected a model folder, got a file")
    if not is_repository(name):
        raise InputError(f"{path}: no such model folder")
    return fetch(str(name), [CONFIG, WEIGHTS, VECTORS, *OPTIONAL_FILES], "model folder", revision)
