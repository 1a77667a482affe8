"""Compile, test, sanitize, benchmark, train and sweep, and write JSON, plots, a Markdown report and one archive.

Each part is a process with a time limit of its own, and saves as it goes, so a crash or a hang loses nothing else.
"""

import signal
import time
from functools import partial
from pathlib import Path

from bench.__main__ import function_of
from reader.errors import run_command
from reader.extras import missing
from reader.formats.storage import check_writable

_MINUTES = {"cuda": 9, "cpu": 40}
_CLOSING_SECONDS = 3  # to write the last report


def main(arguments: list[str] | None = None) -> int:
    began = time.monotonic()
    from bench.harness import flags, machine, parts, results, summary  # loading torch counts against the limit

    parser, minutes = flags.parser("python -m bench.report", __doc__), _MINUTES[machine.device().type]
    add = parser.add_argument
    add("--only", nargs="*", choices=parts.PARTS, help="run these in this order, and keep the others' results")
    add("--minutes", type=flags.positive(float), help=f"time limit (default: {minutes})")
    add("--archive", type=Path, metavar="FILE", help="default: report.tar.gz, beside the results")
    for name in (*parts.DATA, "seconds"):
        flags.add(parser, name, " (for the part learning)")
    given = vars(parser.parse_args(arguments))
    out = given.get("out") or results.folder("report", given.get("update_profiles", False))
    readme, archive = out / "README.md", given.get("archive", out / "report.tar.gz")
    for path in (readme, archive):
        check_writable(path)

    data = flags.words(given, function_of("learning")) if given.keys() >= {*parts.DATA} else []
    write, failed = partial(summary.write, out, archive), False
    deadline = began + 60 * given.get("minutes", minutes) - _CLOSING_SECONDS
    try:
        for row in parts.visit(given.get("only"), out, data, deadline, write):
            print("{part}: {outcome} ({seconds} s) {cause}".format(**{"seconds": 0, "cause": ""} | row), flush=True)
            failed |= row["outcome"] not in (parts.DONE, parts.SKIPPED)
    finally:
        print("", write(), missing("plot") or "", sep="\n")
    print(f"The report is {readme}, and everything is in {archive}")
    return int(failed)


if __name__ == "__main__":
    for number in signal.Signals:  # the parts have their own process groups, which these signals would miss
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    run_command(main)
