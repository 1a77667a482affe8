from reader.documents.blocks import Block, Kind, Line
from reader.documents.passages import passages
from reader.extraction.text import DocumentText


def test_headings_and_overlaps_are_read_once_and_each_span_is_cited_where_it_stands():
    lines = [Line(f"Crate {number} holds a load of dried figs.", number) for number in range(2, 200)]
    found = list(passages([Block([Line("Cargo", 1)], Kind.HEADING, 1), Block(lines)]))
    document = DocumentText(found, lambda word: False)
    assert len(found) > 3 and document.text == "Cargo.\n" + " ".join(line.text for line in lines)
    for text, line in lines:
        start = document.text.index(text)
        value = document.value(start, start + len(text) + (6 if line < 199 else 0), 1.0)
        assert value.place == line and value.passage.startswith("Cargo.\n")
        assert value.answer.startswith(text) and value.answer == value.passage[value.start : value.end]


def test_equal_rows_are_both_kept():
    row = Block([Line("One crate of dried figs, at 12.50", 1)], Kind.ROW)
    assert DocumentText(passages([row, row]), lambda word: False).text.count("figs") == 2
