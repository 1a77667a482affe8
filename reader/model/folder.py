"""A model folder: configuration, weights, and the vocabulary with its frozen vectors. Nothing in it is a pickle."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from reader.data.hub import fetch
from reader.data.pieces import Pieces
from reader.data.vocabulary import Vocabulary, unpack_strings
from reader.errors import InputError, one_line
from reader.formats.files import StrPath, is_repository, parse_json
from reader.formats.migrations import current_names, without_version
from reader.formats.storage import atomic_write, wait_until_free, write_file
from reader.model import bundled
from reader.model.config import ModelConfig
from reader.model.network import Network
from reader.model.parts import check_parts

FORMAT_VERSION = 3
CONFIG, WEIGHTS, VECTORS = "config.json", "model.safetensors", "vectors.safetensors"
CALIBRATION = "ask-calibration.json"  # which a model need not have

_CHECKSUM = "crc32"


def save_config(folder: Path, config: ModelConfig) -> None:
    write_file(folder / CONFIG, _config_bytes(config))


def save_weights(folder: Path, network: Network) -> None:
    save_tensors(folder / WEIGHTS, network.state_dict())


def save_vocabulary(folder: Path, vocabulary: Vocabulary) -> None:
    write_file(folder / VECTORS, _vocabulary_bytes(vocabulary))


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None) -> None:
    write_file(path, _tensor_bytes(tensors, metadata or {}))


def save_model(
    folder: Path, network: Network, vocabulary: Vocabulary, overwrite: bool, calibration: bytes | None = None
) -> None:
    """All the files are written before any replaces an old one."""
    contents = {CONFIG: _config_bytes(network.config), WEIGHTS: _tensor_bytes(network.state_dict(), {})}
    contents[VECTORS] = _vocabulary_bytes(vocabulary)
    contents |= {CALIBRATION: calibration} if calibration else {}
    if present := [name for name in (*contents, CALIBRATION) if (folder / name).exists()]:
        if not overwrite:
            raise InputError(f"{folder} already holds {present[0]}: pass overwrite=True, or another folder")
        load_config(folder)  # refuses another program's model
        if any(path.name not in contents for path in folder.glob("*.safetensors")):
            raise InputError(f"{folder} holds a training run, which saving would spoil: pass another folder")
        wait_until_free(folder / name for name in present)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        for name, content in contents.items():
            (file := files.enter_context(atomic_write(folder / name))).write(content)
            file.flush()
    if not calibration:
        (folder / CALIBRATION).unlink(missing_ok=True)  # it was the replaced model's


def _config_bytes(config: ModelConfig) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION} | asdict(config), indent=2).encode()


def _vocabulary_bytes(vocabulary: Vocabulary) -> bytes:
    return _tensor_bytes({name: torch.from_numpy(array) for name, array in vocabulary.arrays().items()}, {})


def _tensor_bytes(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return save(plain, {**metadata, _CHECKSUM: _checksum(plain, metadata)})


def _checksum(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> str:
    """CRC-32 finds damage, at several times the speed of a hash that would also find forgery."""
    value = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(name for name in tensors if tensors[name].numel()):
        value = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, value)
    return f"{value:08x}"


def load_model(name: StrPath | None, backend: str = "auto", revision: str | None = None) -> tuple[Network, Vocabulary]:
    """Open a folder, a Hugging Face repository or the bundled model. The network is on the CPU."""
    folder = locate(name, revision)
    config, vocabulary = load_config(folder), load_vocabulary(folder)
    if (found := vocabulary.vectors.shape[1]) != (wanted := config.table_size or config.vector_size):
        raise InputError(f"{folder / VECTORS} has {found} dimensions, but {CONFIG} says {wanted}")
    if isinstance(vocabulary, Pieces) != bool(config.table_size):
        raise InputError(f"{folder / VECTORS} does not fit {CONFIG}: only one of them is of a token table")
    with reading(folder / WEIGHTS):
        weights = current_names(load_tensors(folder / WEIGHTS)[0])
        # On the meta device a damaged configuration allocates nothing, and no random numbers are drawn.
        with torch.device("meta"):
            network = Network(config, torch.from_numpy(vocabulary.vectors), backend)
        check_weights(network, weights)
        network.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)
    return network, vocabulary


def load_config(folder: Path) -> ModelConfig:
    with reading(folder / CONFIG):
        stored = parse_json((folder / CONFIG).read_text("utf-8-sig"))
        config = ModelConfig(**without_version(stored, FORMAT_VERSION))
        check_parts(config)
        return config


def load_vocabulary(folder: Path) -> Vocabulary:
    if folder == bundled.FOLDER:
        return bundled.token_table()
    with reading(folder / VECTORS):
        tensors, _ = load_tensors(folder / VECTORS)
        tokenizer = unpack_strings(tensors["tokenizer"].numpy()) if "tokenizer" in tensors else None
        words, vectors = [] if tokenizer else unpack_strings(tensors["words"].numpy()), tensors["vectors"]
        if tokenizer and vectors.dtype == torch.float16 and vectors.dim() == 2:
            return Pieces([], vectors.numpy(), tokenizer[0])
        if vectors.dtype != torch.float16 or vectors.dim() != 2 or len(vectors) != len(words) + 1:
            raise ValueError(f"{len(words)} words do not match {vectors.dtype} vectors of shape {list(vectors.shape)}")
        return Vocabulary(words, vectors.numpy())


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Copies: what the library gives is mapped from the file, and would change with it."""
    with safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata() or {}
    if _CHECKSUM in metadata and metadata.pop(_CHECKSUM) != _checksum(tensors, metadata):  # a file need not have one
        raise ValueError("its content does not match its checksum")
    return tensors, metadata


def check_weights(network: Network, weights: Mapping[str, Tensor]) -> None:
    expected = {name: list(tensor.shape) for name, tensor in network.state_dict().items()}
    for name in sorted(expected.keys() | weights.keys()):
        found = list(weights[name].shape) if name in weights else None
        if found != expected.get(name):
            wanted = expected.get(name, "absent")
            raise InputError(f"it does not fit {CONFIG}, by which {name} should be {wanted}, not {found or 'absent'}")
        if not weights[name].isfinite().all():
            raise ValueError(f"{name} is not finite")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a stored file into one line that names it."""
    if not path.is_file():
        raise InputError(f"{path} is missing")
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except (SafetensorError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(f"{path} is damaged: {cause}") from None


def locate(name: StrPath | None, revision: str | None = None) -> Path:
    """A user's own model folder keeps its meaning, even if it has the bundled model's name."""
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
    return fetch(str(name), [CONFIG, WEIGHTS, VECTORS, CALIBRATION], "model folder", revision)
