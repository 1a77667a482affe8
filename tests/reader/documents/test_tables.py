"""A row gets titles only on strong evidence. In the tables here, a star marks a cell as a title would be."""

import pytest

from reader.documents.blocks import Line
from reader.documents.tables import Cell, row_blocks


def read(table):
    rows = [[Cell([Line(text.lstrip("*"), 1)], text.startswith("*")) for text in row.split("|")] for row in table]
    return [" ".join(line.text for line in block.lines if line.text) for block in row_blocks(rows)]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (["*Name|*Office", "Ann|Oslo"], ["Name: Ann. Office: Oslo."]),
        (["Tool|Count", "Saw|2"], ["Tool: Saw. Count: 2."]),
        (["Item|2030|2031", "Wool|84|79"], ["Item: Wool. 2030: 84. 2031: 79."]),
        (["|Net|Tax at 5%", "Water|48|2.40"], ["Water. Net: 48. Tax at 5%: 2.40."]),
        (
            ["Voice|Day|Hall", "Altos|Monday|Mill", "Basses|Friday|Barn"],
            ["Voice. Day. Hall.", "Voice: Altos. Day: Monday. Hall: Mill.", "Voice: Basses. Day: Friday. Hall: Barn."],
        ),
        (["*Part|*Cost", "Bell|9", "*Work|*Hours", "Oil|2"], ["Part: Bell. Cost: 9.", "Work: Oil. Hours: 2."]),
        (["*Part|*Mass", "|kg", "Bell|9", "Hub|2"], ["Part: Bell. Mass kg: 9.", "Part: Hub. Mass kg: 2."]),
        (
            ["*Part|*May|", "Name|In|Out", "Bell|9|1", "Hub|2|0"],
            ["Part Name: Bell. May In: 9. Out: 1.", "Part Name: Hub. May In: 2. Out: 0."],
        ),
        (
            ["*Job|*Share|*Lowest", "|*of staff|*monthly", "||*pay", "Cook|2%|900"],
            ["Job: Cook. Share of staff: 2%. Lowest monthly pay: 900."],
        ),
        (
            ["|*Share|*Lowest", "*Job|*of staff|*pay", "Cook|2%|900"],
            ["Job: Cook. Share of staff: 2%. Lowest pay: 900."],
        ),
        (["*Fees", "*May 2031", "*Part|*Cost", "Bell|9"], ["Fees.", "May 2031. Part: Bell. Cost: 9."]),
        (["*May 3, 2031", "*Part|*Cost", "Bell|9"], ["May 3, 2031. Part: Bell. Cost: 9."]),
        (
            ["*Part|*Cost|*Note", "Hub|2|", "Nut|1|new", "*Front", "Bell|9|"],
            ["Part: Hub. Cost: 2.", "Part: Nut. Cost: 1. Note: new.", "Front. Part: Bell. Cost: 9."],
        ),
        (["*Part|*Cost", "*Front", "Bell|9"], ["Front. Part: Bell. Cost: 9."]),
        (["*Part|*Cost|*Note", "Bell|9"], ["Part: Bell. Cost: 9.", "Note"]),
    ],
)
def test_titles_on_strong_evidence(table, expected):
    assert read(table) == expected


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (["Owner|Ines", "Shelf|top", "Count|2"], ["Owner: Ines.", "Shelf: top.", "Count: 2."]),
        (["*Owner|Ines", "*Count|2"], ["Owner: Ines.", "Count: 2."]),
        (["*Owner|*Ines", "*Shelf|*top"], ["Owner: Ines.", "Shelf: top."]),
        (["Moorings|3", "Permits|18"], ["Moorings: 3.", "Permits: 18."]),
        (["Name:|Ann|Town:|Oslo", "Age:|40|Floor:|2"], ["Name: Ann. Town: Oslo.", "Age: 40. Floor: 2."]),
        (["Ann|Oslo|Yes", "Bo|Rome|Yes", "Cy|Bern|No"], ["Ann. Oslo. Yes.", "Bo. Rome. Yes.", "Cy. Bern. No."]),
        (["*Name:||*Date:|", "Site||Owner|Ines"], ["Name: Date:", "Site. Owner. Ines."]),
        (["*Batch|*1111", "Site|Holm"], ["Batch: 1111.", "Site: Holm."]),
        (
            ["Payment|Transfer", "Terms|14 days net", "Due|21.05.14"],
            ["Payment: Transfer.", "Terms: 14 days net.", "Due: 21.05.14."],
        ),
        (
            ["*Part|*Cost", "*The bell was sent on in May.", "Hub|2"],
            ["The bell was sent on in May.", "Part: Hub. Cost: 2."],
        ),
        (["*Fees", "*May 3, 2031", "*Part|*Cost", "Bell|9"], ["Fees.", "May 3, 2031.", "Part: Bell. Cost: 9."]),
        (
            ["*Aim|*Share|*Count", "Work|90%|45", "*Class", "Mean age|28|", "*Others", "Study|10%|5"],
            ["Aim: Work. Share: 90%. Count: 45.", "Class. Mean age: 28.", "Others. Aim: Study. Share: 10%. Count: 5."],
        ),
        (["Printed today|||*Fees", "Owner:|||Ines", "Due|||40"], ["Printed today. Fees.", "Owner: Ines.", "Due: 40."]),
        (["Due|||$|40"], ["Due: $40."]),
        (["*Phone|5", "*Fax|", "*Desk|7"], ["Phone: 5.", "Fax.", "Desk: 7."]),
        (
            ["*Item|*Price|*Sum", "Rye|14|84", "|Tax|16", "*Total||*100"],
            ["Item: Rye. Price: 14. Sum: 84.", "Tax: 16.", "Total. Sum: 100."],
        ),
    ],
)
def test_a_plain_line_is_better_than_a_false_label(table, expected):
    assert read(table) == expected
