import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.formats import occurrences, offsets
from reader.formats.examples import Answer
from reader.formats.offsets import Locator, parse_offset


def locate(context, *label):
    return Locator(context).locate(*label)


@pytest.mark.parametrize(
    ("context", "text", "offset", "answer", "repair"),
    [
        ("ab cd ab", "ab", 6, Answer("ab", 6), None),
        ("ab cd ab", "ab", "6", Answer("ab", 6), offsets.AS_TEXT),
        ("ab cd ab", "ab", 2, Answer("ab", 0), offsets.MOVED),
        ("ab cd ab", "ab", 10**30, Answer("ab", 6), offsets.MOVED),
        ("ab cd ab", "cd", -1, Answer("cd", 3), offsets.MOVED),
        ("😀😀😀😀ab ab", "ab", 8, Answer("ab", 4), offsets.UTF16),
        ("ab cd ab", "ab", None, Answer("ab", 0), offsets.FIRST_OF_SEVERAL),
        ("In 2012, 12 came", "12", None, Answer("12", 9), None),
        ("unknown", "known", None, Answer("known", 2), None),
        ("ab cd ab", " cd ", None, Answer("cd", 3), offsets.RESPACED),
        ("a\xa0b, a\r\nb", "a\nb", 4, Answer("a\r\nb", 5), offsets.RESPACED),
        ("a\r\n" * 5 + "b b b", "b", 12, Answer("b", 17), offsets.NO_CR),
        ("It doesn't leak!", "does n't leak !", None, Answer("doesn't leak!", 3), offsets.RESPACED),
        ("this land", "island", None, Answer("island", None), offsets.NOT_FOUND),
        ("ab cd ab", "CD", 3, Answer("CD", None), offsets.NOT_FOUND),
    ],
)
def test_locate(context, text, offset, answer, repair):
    assert locate(context, text, offset) == (answer, repair)


def test_spellings_of_an_offset():
    for value in 1031, 1031.0, " 1031 ", "1031.0", "1031,00", "1,031", "1.031", "1\xa0031", "1,031.00", "1.031E+03":
        assert parse_offset(value) == 1031, value
    for value in None, True, -1, 1.5, float("nan"), "", "inf", "n/a", [3]:
        assert parse_offset(value) is None, value


@given(st.text("ab ", max_size=20), st.text("ab", min_size=1, max_size=3), st.integers(0, 25))
def test_a_wrong_offset_moves_to_the_nearest_match(context, text, offset):
    places = [place for place in range(len(context)) if context.startswith(text, place)]
    assert locate(context, text, offset)[0].start == min(places, key=lambda place: abs(place - offset), default=None)


@given(st.text(), st.text())
def test_utf16_units_become_code_points(before, after):
    assert Locator(before + after).from_utf16(len(before.encode("utf-16-le")) // 2) == len(before)


@given(st.text("ab \n\0😀", max_size=30), st.text("ab \0😀", min_size=1, max_size=6).filter(str.strip), st.booleans())
def test_a_scan_and_the_index_find_every_occurrence(context, text, indexed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(occurrences, "_SCANS", 0 if indexed else 9)
        found = occurrences.Occurrences(context).exact(text)
    assert found == [place for place in range(len(context)) if context.startswith(text, place)]


def test_many_repairs_read_a_long_context_a_bounded_number_of_times():
    class Counted(str):
        scans = 0

        def find(self, *arguments):
            Counted.scans += 1
            return super().find(*arguments)

    context = " ".join(f"<{number}>" for number in range(3000))
    locator = Locator(context)
    locator._occurrences._squeezed = Counted(locator._occurrences._squeezed)
    for number in range(3000):
        assert locator.locate(f"<{number}>", 1)[0].start == context.index(f"<{number}>")
    assert 0 < Counted.scans <= 2 * occurrences._SCANS
