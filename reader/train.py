"""Train a reader. With no data flags, this downloads SQuAD v1.1 and word vectors."""

import argparse
import os
import time
from pathlib import Path

from reader.data.cache import start_loading
from reader.errors import run_command
from reader.extras import require_torch
from reader.formats import settings
from reader.formats.collector import collector_paused
from reader.training.settings import SETTINGS


def main(arguments: list[str] | None = None) -> int:
    began = time.perf_counter()
    parser = argparse.ArgumentParser(prog="python -m reader.train", description=__doc__)
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of these settings; flags override it")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--resume", action="store_true", help="continue the run in --out, with its settings")
    existing.add_argument("--overwrite", action="store_true", help="replace the run in --out")
    settings.add_flags(parser, SETTINGS)
    flags = vars(parser.parse_args(arguments))
    config, resume, overwrite = (flags.pop(name) for name in ("config", "resume", "overwrite"))
    given = (settings.from_toml(config, SETTINGS) if config else {}) | settings.from_flags(flags, SETTINGS)
    require_torch("training")

    source, loading = given.get("vectors", ""), None
    is_first_rank = os.environ.get("RANK", "0") == "0"
    if os.path.isabs(source) and os.path.isfile(source) and is_first_rank and not resume:
        loading = start_loading(Path(source), given.get("vector_size"))
    with collector_paused():
        from reader.training.job import train  # this imports torch, which takes seconds
    return train(given, resume, overwrite, loading, began)


if __name__ == "__main__":
    run_command(main)
