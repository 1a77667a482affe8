"""The fidelity benchmark finds what is lost, and excuses only what its rules say."""

from collections import Counter

import pytest

from bench.fidelity import corpus
from bench.fidelity.compare import Read, differences
from bench.fidelity.views import TOUCHING, SeenLine, running_heads


def compared(seen, *passages):
    lines = [SeenLine(line, 0) for line in seen.split("\n")]
    return differences(lines, set(), [one if isinstance(one, Read) else Read([], one) for one in passages])


@pytest.mark.parametrize(
    ("seen", "ours", "lost"),
    [
        ("3‑5 days", "35 days", ["3", "5"]),
        ("3-\n5 days", "35 days", ["3", "5"]),
        ("50 µg", "50 g", ["μg"]),
        ("at −24, or 1.5", "at 24, or 15", ["-24", "1.5"]),
        (f"10{TOUCHING}6 cells", "106 cells", ["10", "6"]),
        ("the end", "theend", ["the", "end"]),
        ("fee fee", "fee", ["fee"]),
        (f"10{TOUCHING}6 and 106", "10⁶ and 10⁶", []),
        (f"2{TOUCHING}-64 is −{TOUCHING}5", "2⁻⁶⁴ is -5", []),
        ("The oﬃce re-\nopens, well-\nknown", "the office reopens; well-known", []),
        (f"T I T L E N{TOUCHING}ames 12,5\n00", "Title Names 12,500", []),
    ],
)
def test_what_counts_as_lost(seen, ours, lost):
    assert compared(seen, ours).lost == Counter(lost)


def test_a_repeated_heading_hides_no_loss_and_a_change_is_paired():
    found = compared(
        "Fees\nFees are due in 30 days\nNow", Read([("Fees", 1)], "are due in 3 days"), Read([("Fees", 1)], "Now")
    )
    assert found.lost == Counter(["fees", "30"]) and found.changed == [("30", "3")]


def test_the_view_decides_whether_a_passage_ends_in_mid_sentence():
    start = "This agreement is governed by the laws of the State of New"
    assert len(compared(f"{start}\nYork.", f"{start}.", "York.").cut) == 1
    assert not compared(f"{start}.\nYork is next.", f"{start}.", "York is next.").cut
    assert not compared(f"{start}\n- York", start, "York").cut


def test_only_what_recurs_in_a_margin_is_a_running_head():
    heads = [SeenLine(f"Report, page {page}", 0, page, 0.05) for page in (1, 2)] + [SeenLine("2", 0, 2, 0.95)]
    body = [SeenLine("Total due", 0, page, 0.5) for page in (1, 2)] + [SeenLine("Room Lyra", 0, 1, 0.1)]
    assert running_heads(heads + body) == set(heads)


def test_a_third_of_each_format_is_unseen():
    assert len({entry.sha256 for entry in corpus.entries()}) == len(corpus.entries())
    entries = [entry for entry in corpus.entries() if entry.split != "fresh"]
    assert len(entries) >= 200
    for format, count in Counter(entry.format for entry in entries).items():
        assert sum(entry.split == "unseen" for entry in entries if entry.format == format) == count // 3
