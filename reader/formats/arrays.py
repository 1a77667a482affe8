"""Named arrays in a safetensors file, with a checksum in its metadata. Nothing in such a file is a pickle."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import deserialize, safe_open
from safetensors.numpy import save

CHECKSUM = "crc32"

_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1", "U8": "u1"}


def arrays_as_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    plain = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return save(plain, {CHECKSUM: checksum(plain, {})})


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read a file's arrays into memory, so that they do not change with it. bf16, which NumPy lacks, becomes fp32."""
    with safe_open(path, "np") as file:
        metadata = file.metadata() or {}
    stored = dict(deserialize(path.read_bytes()))
    verify({name: one["data"] for name, one in stored.items()}, metadata)
    return {name: _array(name, one["dtype"], one["data"]).reshape(one["shape"]) for name, one in stored.items()}


def _array(name: str, dtype: str, content: bytearray) -> np.ndarray:
    if dtype == "BF16":  # a bf16 is the upper half of an fp32
        return (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32)
    if dtype not in _DTYPES:
        raise ValueError(f"{name} has the type {dtype}, which is not read")
    return np.frombuffer(content, _DTYPES[dtype])


def checksum(contents: Mapping[str, Any], metadata: Mapping[str, str]) -> str:
    """The CRC-32 of the metadata and of contiguous buffers.

    It finds damage, at several times the speed of a hash that would also find forgery.
    """
    value = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(contents):
        value = zlib.crc32(contents[name], value)
    return f"{value:08x}"


def verify(contents: Mapping[str, Any], metadata: dict[str, str]) -> None:
    """Remove the checksum from `metadata`, and raise if it does not match. A file need not have one."""
    if CHECKSUM in metadata and metadata.pop(CHECKSUM) != checksum(contents, metadata):
        raise ValueError("its content does not match its checksum")
