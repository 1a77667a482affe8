"""A model from Hugging Face, at a pinned revision. It is converted once, and then mapped from the cache."""

import hashlib
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from reader.data.hub import fetch
from reader.data.mapped import mapped
from reader.data.pieces import TOKENIZER, WEIGHTS, open_tokenizer
from reader.data.prepared import Arrays, fingerprint
from reader.encoder.launch import Encoder
from reader.encoder.plain import Shape
from reader.encoder.weights import LAYOUT, Packed, pack
from reader.errors import InputError
from reader.telemetry import turn_off_telemetry

VOCABULARY, MERGES = "vocab.json", "merges.txt"  # which RoBERTa has in place of a tokenizer's one file

_CHARACTERS_IN_A_TOKEN = 100  # far more than prose has, so the rest of a long text need not be split
_HEADS = "bert.pooler.", "classifier.", "qa_outputs."  # small layers after the encoder, which stay in fp32


class Source(NamedTuple):
    repository: str
    revision: str
    about: str  # its size and its licence, which are said before it is downloaded
    files: Mapping[str, str]  # each with its SHA-256
    shape: Shape
    prefix: str  # of the names of the encoder's tensors
    ends: tuple[int, int]  # the tokens that begin a text, and that end it

    @property
    def splits_bytes(self) -> bool:
        """Whether its tokens are runs of UTF-8 bytes, as RoBERTa's are, and not BERT's pieces of words."""
        return MERGES in self.files


class Pretrained:
    """An encoder with its tokenizer. `arrays` also holds the layers that follow it, under the checkpoint's names."""

    def __init__(self, source: Source) -> None:
        self.source = source
        key = hashlib.sha256(repr((sorted(source.files.items()), source.shape, source.ends)).encode()).hexdigest()
        name = f"{source.repository.rpartition('/')[2]}-{key[:16]}-{LAYOUT}"
        self.arrays = mapped(name, lambda: _converted(source))
        self.encoder = Encoder(Packed(*(self.arrays[field] for field in Packed._fields)))
        self._tokenizer = open_tokenizer(self.arrays["tokenizer"].tobytes().decode())

    def tokens(self, text: str, most: int) -> list[int]:
        """A text's first tokens, without special ones."""
        text = text[: most * _CHARACTERS_IN_A_TOKEN].encode("utf-8", "replace").decode()  # none takes a lone surrogate
        if not self.source.splits_bytes:
            text = text.replace("[", "[ ")  # so "[SEP]" in a document is only text. A bracket is a token in any case
        return self._tokenizer.encode(text, add_special_tokens=False).ids[:most]


_opened: dict[tuple[str, str], Pretrained] = {}


def opened(source: Source) -> Pretrained:
    """The model, which then stays open. It raises InputError if that takes a download that fails."""
    if (key := (source.repository, source.revision)) not in _opened:
        _opened[key] = Pretrained(source)
    return _opened[key]


def _converted(source: Source) -> Arrays:
    folder = _checked_folder(source)
    print(f"Converting {source.repository} to int8, which takes some seconds, once.", file=sys.stderr)
    with safe_open(folder / WEIGHTS, "np") as file:
        arrays = pack(source.shape, lambda name: file.get_tensor(source.prefix + name), source.ends)._asdict()
        names = file.keys()
        arrays |= {name: file.get_tensor(name) for name in names if name.startswith(_HEADS)}
    if source.splits_bytes:
        vocabulary = json.loads((folder / VOCABULARY).read_bytes())
        tokenizer = _byte_tokenizer(vocabulary, (folder / MERGES).read_text("utf-8").splitlines()[1:])
        arrays["token_bytes"] = np.zeros(max(vocabulary.values()) + 1, np.int64)
        arrays["token_bytes"][list(vocabulary.values())] = list(map(len, vocabulary))  # a character stands for a byte
    else:
        tokenizer = (folder / TOKENIZER).read_text("utf-8")
    return arrays | {"tokenizer": np.frombuffer(tokenizer.encode(), np.uint8)}


def _byte_tokenizer(vocabulary: dict[str, int], merges: list[str]) -> str:
    """RoBERTa's, in the JSON of the `tokenizers` library. It knows no special tokens, so no text can stand for one."""
    splitting = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    model = {"type": "BPE", "vocab": vocabulary, "merges": merges}
    return json.dumps({"version": "1.0", "added_tokens": [], "pre_tokenizer": splitting, "model": model})


def _checked_folder(source: Source) -> Path:
    """A damaged download is fetched once more, since what is made of it would be kept."""

    def damaged(folder: Path) -> list[Path]:
        paths = (folder / name for name in source.files)
        return [path for path in paths if not path.is_file() or fingerprint(path) != source.files[path.name]]

    folder = _in_hub_cache(source) or _download(source, afresh=False)
    if damaged(folder) and (paths := damaged(folder := _download(source, afresh=True))):
        raise InputError(f"{paths[0].resolve()} does not have the expected SHA-256: delete it and try again")
    return folder


def _in_hub_cache(source: Source) -> Path | None:
    """A revision never changes, so once it is in the hub's cache no network is needed."""
    turn_off_telemetry()
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError):
        paths = [try_to_load_from_cache(source.repository, name, revision=source.revision) for name in source.files]
        if all(isinstance(path, str) for path in paths):
            return Path(str(paths[0])).parent
    return None


def _download(source: Source, afresh: bool) -> Path:
    print(f"Fetching {source.repository}, once ({source.about}).", file=sys.stderr)
    try:
        return fetch(source.repository, list(source.files), "model", source.revision, afresh)
    except InputError as error:
        cause = type(error.__cause__).__name__
        raise InputError(f"cannot download {source.repository} from Hugging Face ({cause}); connect once") from None
