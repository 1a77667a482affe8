"""Train a reader. With no data flags, this downloads SQuAD v1.1 and GloVe."""

import argparse
import os
import time
from pathlib import Path

from reader.data.cache import VectorLoader
from reader.errors import run_command
from reader.formats.load import collector_paused
from reader.training import settings


def main(arguments: list[str] | None = None) -> int:
    began = time.perf_counter()
    parser = argparse.ArgumentParser(prog="python -m reader.train", description=__doc__)
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of these settings; flags override it")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--resume", action="store_true", help="continue the run in --out, with its settings")
    existing.add_argument("--overwrite", action="store_true", help="replace the run in --out")
    settings.add_flags(parser)
    flags = vars(parser.parse_args(arguments))
    config, resume, overwrite = (flags.pop(name) for name in ("config", "resume", "overwrite"))
    given = (settings.from_toml(config) if config else {}) | settings.from_flags(flags)

    with VectorLoader() as loader:
        if given.get("vectors", "none") != "none" and not resume and os.environ.get("RANK", "0") == "0":
            loader.start(Path(given["vectors"]), given.get("vector_size"))
        with collector_paused():
            from reader.training.job import train  # brings torch, which takes seconds

        return train(given, resume, overwrite, loader, began)


if __name__ == "__main__":
    run_command(main)
