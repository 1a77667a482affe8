"""Copy the token table of `fast` into a folder for --vectors, in 16 bits and without the rest of its transformer."""

import shutil
from pathlib import Path

from safetensors import numpy as tensors

from reader.data.hub import fetch
from reader.data.pieces import DEFAULT_TABLE, TABLE_FILES, TOKENIZER, WEIGHTS
from reader.errors import InputError
from reader.formats.storage import check_writable, write_file

_NAME = "embeddings.word_embeddings.weight"


def save(folder: Path) -> int:
    for name in TABLE_FILES:
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name}: name another folder")
    check_writable(folder / WEIGHTS)
    source = fetch(DEFAULT_TABLE, TABLE_FILES, "table")
    write_file(folder / WEIGHTS, tensors.save({_NAME: tensors.load_file(source / WEIGHTS)[_NAME].astype("float16")}))
    shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
    print(f"Saved {sum((folder / name).stat().st_size for name in TABLE_FILES) / 1e6:.0f} MB: pass --vectors {folder}")
    return 0
