"""The same as `python -m bench coattn`."""

import sys

from bench.__main__ import main
from reader.errors import run_command

if __name__ == "__main__":
    run_command(lambda: main(["coattn", *sys.argv[1:]]))
