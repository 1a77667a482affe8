"""Compile, test, sanitize, benchmark, train and sweep, and write JSON, plots, a Markdown report and one archive.

Each part is a process with a time limit of its own, and saves as it goes, so a crash or a hang loses nothing else.
"""

import signal
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from reader.errors import run_command
from reader.formats.storage import check_writable

_GPU_MINUTES, _CPU_MINUTES = 9, 40
_CLOSING_SECONDS = 3  # to write the last report


def main(arguments: list[str] | None = None) -> int:
    began = time.monotonic()
    from bench import harness, learning, parts, summary  # they bring torch, and loading it counts against the limit

    minutes = _GPU_MINUTES if harness.device_and_dtype()[0].type == "cuda" else _CPU_MINUTES
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--only", nargs="*", choices=parts.PARTS, help="run these in this order, and keep the others' results"
    )
    parser.add_argument("--minutes", type=float, default=minutes, help=f"time limit (default: {minutes})")
    parser.add_argument("--archive", type=Path, metavar="FILE", help="default: report.tar.gz, beside the results")
    learning.add_flags(parser)
    args = parser.parse_args(arguments)
    if not args.minutes > 0:
        parser.error("--minutes must be above 0")
    readme, archive = args.out / "README.md", args.archive or args.out / "report.tar.gz"
    for path in (readme, archive):
        check_writable(path)

    write, deadline = partial(summary.write, args.out, archive), began + 60 * args.minutes - _CLOSING_SECONDS
    failed = False
    try:
        for row in parts.visit(args.only, args.out, learning.flags(args), deadline, write):
            print("{part}: {outcome} ({seconds} s) {cause}".format(**{"seconds": 0, "cause": ""} | row), flush=True)
            failed |= row["outcome"] not in (parts.DONE, parts.SKIPPED)
    finally:
        print("", write(), "", sep="\n")
    if not find_spec("matplotlib"):
        print('There are no plots without matplotlib: pip install ".[plot]" in the clone.')
    print(f"The report is {readme}, and everything is in {archive}")
    return int(failed)


if __name__ == "__main__":
    for number in signal.Signals:  # the parts are in groups of their own, which these signals would miss
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    run_command(main)
