"""Copy the token table of `fast` into a folder for --vectors, in 16 bits and without the rest of its transformer."""

import argparse
import shutil
from pathlib import Path

from safetensors.numpy import load_file, save

from reader.data.hub import fetch
from reader.data.pieces import DEFAULT_TABLE, TABLE_FILES, TOKENIZER, WEIGHTS
from reader.errors import InputError, run_command
from reader.formats.storage import check_writable, write_file

_NAME = "embeddings.word_embeddings.weight"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.table", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args(arguments).folder
    for name in TABLE_FILES:
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name}: name another folder")
    check_writable(folder / WEIGHTS)
    source = fetch(DEFAULT_TABLE, TABLE_FILES, "table")
    write_file(folder / WEIGHTS, save({_NAME: load_file(source / WEIGHTS)[_NAME].astype("float16")}))
    shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
    print(f"Saved {sum((folder / name).stat().st_size for name in TABLE_FILES) / 1e6:.0f} MB: pass --vectors {folder}")


if __name__ == "__main__":
    run_command(main)
