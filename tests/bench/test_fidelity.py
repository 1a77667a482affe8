"""The fidelity benchmark finds what is lost, and excuses only what its rules say."""

import struct
from collections import Counter

import numpy as np
import pytest

from bench.fidelity import biff, corpus, draw, poppler
from bench.fidelity.compare import Read, differences
from bench.fidelity.views import TOUCHING, SeenLine, running_heads, seen_lines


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
        (f"T I T L E N{TOUCHING}ames", "Title Names", []),
        ("the\nend, 12\n34", "theend, 1234", ["the", "end", "12", "34"]),
        ("the hcodei", "the ⟨code⟩", ["hcodei"]),  # Only pdftotext gives letters for TeX's brackets.
        ("at t −1", "at t − 1", []),
        ("at t −1, or 3-1", "at t 1, or 3-1", ["-1"]),
    ],
)
def test_what_counts_as_lost(seen, ours, lost):
    assert compared(seen, ours).lost == Counter(lost)


def printed(folder, *words):
    """The view of a page from the text, left and top of each word, with letters that are 5 wide and 10 high."""
    rows = ["level\tpage_num", "1\t1\t0\t0\t0\t0\t0\t0\t500\t500\t-1\t###PAGE###"]
    for at, (text, left, top) in enumerate(words):
        rows.append(f"5\t1\t0\t0\t{at}\t0\t{left}\t{top}\t{5 * len(text)}\t10\t100\t{text}")
    (view := folder / "a.view").write_text("\n".join(rows))
    return seen_lines(view)


@pytest.mark.parametrize(
    ("words", "ours", "lost"),
    [
        ([("12,5", 50, 50), ("00", 50, 62)], "12,500", []),  # wrapped in a narrow cell
        ([("12", 50, 50), ("34", 90, 50)], "1234", ["12", "34"]),  # two cells
        ([("Holm", 50, 50), ("12", 150, 50), ("34", 50, 62)], "Holm 1234", ["12", "34"]),  # two rows
        ([("10", 50, 50), ("6", 60, 46)], "106", ["10", "6"]),  # a superscript
        ([("towards", 50, 50), ("the", 88, 50), ("end", 50, 62)], "towards theend", ["the", "end"]),
        ([("hcodei", 50, 50)], "⟨code⟩", []),
        ([("of", 50, 50), ("fice", 61.5, 50), ("is", 86, 50), ("shut", 100, 50)], "office is shut", []),  # a kern
        ([("no", 50, 50), ("table", 63, 50), ("is", 91, 50)], "notable is", ["no", "table"]),
    ],
)
def test_only_the_pieces_of_one_printed_word_may_be_joined(tmp_path, words, ours, lost):
    assert differences(printed(tmp_path, *words), set(), [Read([], ours)]).lost == Counter(lost)


def test_a_rows_end_cuts_no_sentence_but_a_wrapped_line_does(tmp_path):
    text = "Copies all of the files that you name to the standard"
    for left, cuts in (50, 0), (100, 1):
        lines = printed(tmp_path, ("cat", 50, 50), (text, 100, 50), ("output", left, 62))
        assert len(differences(lines, set(), [Read([], text)]).cut) == cuts


def test_only_a_word_that_leaves_no_ink_is_taken_from_the_view():
    picture = np.full((40, 40), 255, np.uint8)
    picture[15, 12] = picture[10, 30] = 0  # The second belongs to the line above.
    words = [[*"511111", str(left), "10", "10", "10", "100", "word"] for left in (10, 25)]
    assert [poppler._is_blank(word, picture) for word in words] == [False, True]


def test_an_old_workbooks_formulas_give_way_to_their_saved_values():
    def formula(value):
        return 0x6, b"place." + value + b"formula"

    records = [formula(struct.pack("<d", 2.5)), formula(b"\0" * 6 + b"\xff\xff"), (0x207, b"text")]
    number, filler, label = made = biff._with_values(records)
    assert number == (0x203, records[0][1]) and filler[0] != 0x6 and label == (0x204, b"place.text")
    assert sum(len(body) for _, body in made) == sum(len(body) for _, body in records)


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


def test_each_format_has_its_share_of_the_unseen_files():
    entries = corpus.entries()
    assert len({entry.sha256 for entry in entries}) == len(entries)
    assert Counter(entry.format for entry in entries if entry.split == "unseen") == draw.UNSEEN
    assert sum(draw.UNSEEN.values()) >= 100 and len(entries) >= 300
