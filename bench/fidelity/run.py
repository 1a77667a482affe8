"""The words and numbers of real documents that we lose, add or change, and the passages that end in mid-sentence.

The first run fetches the files of bench/fidelity/corpus.csv with apt and renders them, which docs/reading.md describes.
A file is whole if no word or number of the renderer's view is lost or changed. One that we refuse has lost them all.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from bench.fidelity import compare, corpus, renderers, views
from bench.fidelity.compare import Differences, Read
from bench.fidelity.corpus import Entry
from bench.harness import checkouts
from bench.harness.results import HERE, Row, record
from reader.errors import InputError

_WORST, _SHOWN = 10, 12  # files that are listed, and differences of each kind that are shown for a file


class Outcome(NamedTuple):
    entry: Entry
    problem: str
    passages: list[Read]
    lines: list[views.SeenLine]
    found: Differences


def save(
    out: Path,
    folder: Path = Path("runs/fidelity"),
    split: str = "seen",
    only: Sequence[str] = (),
    show: str | None = None,
    base: str | None = None,
) -> int:
    folder = folder.absolute()
    if not (entries := _chosen(split, only)):
        raise InputError(f"no {split} file has a format or a name among {', '.join(only)}")
    corpus.fetch(entries, folder)
    renderers.render({entry.view(folder): entry.file(folder) for entry in entries})
    with checkouts.extracted(base) if base else nullcontext(HERE) as tree:
        files = [entry.file(folder) for entry in entries]
        printed = checkouts.python(tree, Path(__file__).with_name("passages.py"), folder, *files)
    pairs = zip(entries, printed.splitlines(), strict=True)
    outcomes = [_outcome(entry, json.loads(line), folder) for entry, line in pairs]
    for outcome in outcomes if show else ():
        print(*_shown(outcome, folder, show == "passages"), sep="\n", file=sys.stderr)
    return record("-".join(filter(None, ["fidelity", split, base])), [*_totals(outcomes), *_worst(outcomes)], out)


def _chosen(split: str, only: Sequence[str]) -> list[Entry]:
    entries = [entry for entry in corpus.entries() if entry.split == split]
    parts = set(only) - {entry.format for entry in entries}
    return [x for x in entries if not only or x.format in only or any(part in x.name for part in parts)]


def _outcome(entry: Entry, read: Row, folder: Path) -> Outcome:
    lines, passages = views.seen_lines(entry.view(folder)), [Read(*pair) for pair in read["passages"]]
    if entry.format in renderers.WORKBOOKS:
        lines = [line._replace(text=compare.in_one_locale(line.text)) for line in lines]
        passages = [passage._replace(text=compare.in_one_locale(passage.text)) for passage in passages]
    heads = views.running_heads(lines) if entry.format == "pdf" else set()
    found = compare.differences(lines, heads, passages)
    if entry.format in (*renderers.WORKBOOKS, "csv"):
        found = found._replace(prose=0, cut=[])
    return Outcome(entry, read["problem"], passages, lines, found)


def _counts(found: Sequence[Differences]) -> Row:
    """A changed word is counted once, and not as lost and added too."""
    changed = sum(len(one.changed) for one in found)
    return {
        "words": sum(one.seen for one in found),
        "lost": sum(one.lost.total() for one in found) - changed,
        "changed": changed,
        "added": sum(one.added.total() for one in found) - changed,
        "numbers_lost_or_changed": sum(count for x in found for word, count in x.lost.items() if word[-1].isdigit()),
        "prose_passages": sum(one.prose for one in found),
        "mid_sentence": sum(len(one.cut) for one in found),
    }


def _totals(outcomes: Sequence[Outcome]) -> Iterator[Row]:
    for format in (*sorted({one.entry.format for one in outcomes}), "all"):
        chosen = [one for one in outcomes if format in ("all", one.entry.format)]
        whole, refused = sum(not one.found.lost for one in chosen), sum(not one.passages for one in chosen)
        files = {"files": len(chosen), "whole": whole, "refused": refused}
        yield {"of": format} | files | _counts([one.found for one in chosen])


def _worst(outcomes: Sequence[Outcome]) -> Iterator[Row]:
    ranked = sorted(outcomes, key=lambda one: -one.found.lost.total() / max(1, one.found.seen))
    for one in ranked[:_WORST]:
        if one.found.lost:
            yield {"of": Path(one.entry.name).name} | _counts([one.found])


def _shown(outcome: Outcome, folder: Path, with_passages: bool) -> Iterator[str]:
    entry, problem, passages, lines, found = outcome
    if not (found.lost or found.added or found.cut or with_passages):
        return
    yield f"\n{entry.file(folder)} ({entry.view(folder).stem}): {found.lost.total()} of {found.seen} lost. {problem}"
    ours = " ".join(" ".join(compare.tokens(f"{_headings(one)} {one.text}")) for one in passages)
    words_of_line = {line: compare.tokens(line.text) for line in lines if found.lost}
    for word, count in found.lost.most_common(_SHOWN):
        yield f"  lost {word} x{count}: {_likeliest(word, words_of_line, ours)}"
    if found.changed:
        yield "  changed " + ", ".join(f"{word} > {other}" for word, other in found.changed[:_SHOWN])
    if found.added:
        yield f"  added {found.added.total()}: " + " ".join(word for word, _ in found.added.most_common(_SHOWN))
    yield from (f"  cut after {end!r}" for end in found.cut[:_SHOWN])
    if with_passages:
        yield from (f"  [{_headings(one)}] {one.text!r}" for one in passages)


def _headings(passage: Read) -> str:
    return " / ".join(text for text, _ in passage.headings)


def _likeliest(word: str, words_of_line: dict[views.SeenLine, list[str]], ours: str) -> str:
    """A line of the view that holds the word, and that we lack if there is such a line."""
    if not (holding := [line for line, words in words_of_line.items() if word in words]):
        return "joined from pieces"
    line = next((line for line in holding if " ".join(words_of_line[line]) not in ours), holding[0])
    return f"page {line.page}: {line.text.replace(views.TOUCHING, '|').strip()[:140]}"
