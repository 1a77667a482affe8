"""Running Python in this checkout or in another commit's files, to compare the two."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product, takewhile
from pathlib import Path
from statistics import median

from bench.harness.results import HERE, Row
from reader.errors import InputError

# The columns that are compared. A row with none of them has all its measured numbers compared.
_COMPARED = {"ms", "per_second", "seconds", "whole_seconds", "F1", "value", "launches"}


@contextmanager
def extracted(commit: str) -> Iterator[Path]:
    done = subprocess.run(["git", "archive", "--end-of-options", commit], cwd=HERE, capture_output=True)
    if done.returncode:
        raise InputError(f"git has no commit {commit} in {HERE}: {done.stderr.decode().strip()}")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
        yield Path(folder)


def python(tree: Path, *arguments: object, **variables: str) -> str:
    """Run Python on the code in `tree`, and return its output. Bytecode is cached, as in an installed package."""
    roots = [tree, tree / "kernels"] if (tree / "kernels" / "fused_kernels").is_dir() else [tree]
    variables |= {"PYTHONPATH": os.pathsep.join(map(str, roots)), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=tree, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"a run in {tree} failed: {(done.stderr or done.stdout).strip()[-300:]}")
    return done.stdout


def compared(commit: str, name: str, flags: Sequence[str], turns: int) -> Iterator[Row]:
    """Run the benchmark `name` at `commit` and in this checkout by turns, and compare their rows.

    Rows are paired by their first three text cells, and then by order.
    """
    found: dict[object, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    with extracted(commit) as base:
        for _, (side, tree) in product(range(turns), enumerate((base, HERE))):
            module = ("bench", name) if (tree / "bench" / "__main__.py").exists() else (f"bench.{name}",)
            with tempfile.TemporaryDirectory() as out:
                python(tree, "-m", *module, *flags, "--out", out)
                saved = [json.loads(path.read_bytes()) for path in sorted(Path(out).glob("*.json"))]
            seen: Counter[object] = Counter()
            for row in (row for content in saved for row in content.get("rows", ())):
                words = tuple(x for x in row.values() if isinstance(x, str))[:3]
                seen[words] += 1
                found[words, seen[words]][side].append(row)
    if not (pairs := [pair for pair in found.values() if all(pair)]):
        raise InputError(f"{name} gives no row that it also gave at {commit}")
    for theirs, ours in pairs:
        labels = dict(takewhile(lambda cell: type(cell[1]) is not float and cell[0] not in _COMPARED, ours[0].items()))
        shared = [key for key in ours[0] if all(isinstance(row.get(key), (int, float)) for row in theirs + ours)]
        for key in [key for key in shared if key in _COMPARED] or [key for key in shared if key not in labels]:
            before, now = (median(row[key] for row in side) for side in (theirs, ours))
            ratio = now / before if before else None
            yield labels | {"column": key, commit: before, "this": now, "this_over_base": ratio}
