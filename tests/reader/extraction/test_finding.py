from pathlib import Path

import pytest

from reader.documents.blocks import Line
from reader.documents.passages import Passage
from reader.extraction.examples import Example, Examples, Typed
from reader.extraction.finding import Absence, as_written, find_values
from reader.extraction.kinds import kind_of


def examples_of(*rows):
    """Each row is a document's text and what was typed in its one cell."""
    made = []
    for text, typed in rows:
        cell = [typed if isinstance(typed, Typed) else Typed(typed)]
        made.append(Example("a.txt", Path("a.txt"), [Passage([], [Line(text, 3)], None)], {"What?": cell}))
    return Examples(["What?"], made)


def found(*rows):
    """For each row, all the occurrences of its values, or why there are none."""
    results = []
    for _, document, (cell,) in find_values(examples_of(*rows), lambda word: False):
        results.append(cell[0].absence or [document.text[start:end] for one in cell for start, end in one.spans])
    return results


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("2014-05-20", "20th day of May, 2014"),
        ("2014-05-20", "twentieth day of May, 2014"),
        ("2014-05-21", "May twenty-first, 2014"),
        ("2014-05-20 00:00:00", "MAY 20 ,2014"),
        ("5/20/2014", "20.05.2014"),
        ("20/05/2014", "2014/5/20"),
        ("20-May-14", "May 20th, 2014"),
        ("Tuesday, May 20, 2014", "20 May 2014"),
        ("1968-09-03", "3 Sept. '68"),
        ("41779", "May 20, 2014"),
        ("May-14", "May 2014"),
        ("20-May", "May 20th"),
        ("3 years", "three (3) years"),
        ("3 years", "three-year"),
        ("24 Months", "twenty-four months"),
        ("two weeks", "2 weeks"),
        ("1234.5", "1,234.50"),
        ("1234,5", "1,234.50"),
        ("1\xa0234,5", "1.234,50"),
        ("１２３４.５", "1 234,50"),
        ("$1234.5", "$1,234.50"),
        ("-120", "-120.00"),
        ("1500000", "1.5 million"),
        ("123456", "1,23,456"),
        ("123", "000123"),
        ("5.00%", "5%"),
        ("5%", "five percent"),
        ("inv2024001", "INV-2024-001"),
        ("5551234567", "555.123.4567"),
        ("zoe  and sons inc.", "Zoë & Sons, Inc."),
        ("STRASSE 5", "Straße 5"),
        ("12 Mill Lane\nLeeds", "12 Mill Lane, Leeds"),
        ("✓", "✓"),
    ],
)
def test_a_value_is_found_however_it_is_typed(typed, written):
    assert found((f"It says {written} and no more.", typed)) == [[written]]


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("15", "1.5 or 1-5 or 150 or 15.2"),
        ("234", "1,234.50"),
        ("1234567", "12,345.67"),
        ("20", "on May 20, 2014"),
        ("12 months", "1-2 months"),
        ("3 years", "13 years, or 3 months"),
        ("Ann", "Annual planning"),
        ("A+", "grade A or A-"),
        ("2014-05-20", "May 20, 2015 and May 2014"),
        ("1914-05-20", "May 20, 2014"),
        ("1.23457E+15", "1234567890123456"),
        ("2014-03-04", "sent 03/04/2014, paid 25/04/2014"),
    ],
)
def test_a_likeness_is_not_the_value(typed, text):
    assert found((text, typed)) == [Absence.MISSING]


def test_every_occurrence_is_found_and_lines_may_be_separate_values():
    assert found(("On 20 May 2014 (20/05/14).", "2014-05-20")) == [["20 May 2014", "20/05/14"]]
    assert found(("Ann Lee wrote to Bo Ray.", "Bo Ray\nAnn Lee")) == [["Bo Ray", "Ann Lee"]]
    assert found(("It costs 12.345.", Typed("12.35", ("12.345",)))) == [["12.345"]]


def test_the_column_settles_the_order_of_day_and_month():
    both = "From 3 April 2014, not 4 March 2014.", "03/04/2014"
    assert found(both) == [Absence.AMBIGUOUS]
    assert found(both, ("On 25 June 2014.", "25/06/2014"))[0] == ["3 April 2014"]
    assert found(both, ("On 2 June 2014.", "06/02/2014"))[0] == ["4 March 2014"]


def test_corrections_stand_as_written_or_else_as_typed():
    rows = as_written(examples_of(("For three (3) years.", "3 years"), ("For ever.", "3 years")), lambda word: False)
    ((value,), missing) = (row["What?"] for row in rows)
    assert (value.answer, value.place, missing) == ("three (3) years", 3, ["3 years"])


def test_a_column_has_the_narrowest_kind_of_all_its_values():
    days = ["20 May 2014", "1/2/2015", "March 3rd, 2001", "2019-07-01"]
    columns = days, days[:3], [*days, "May 2014"], [*days, "two years"], [*days, "on signing"]
    assert list(map(kind_of, columns)) == ["date", "text", "number", "number", "text"]
