"""`Reader.extract`, and the command with its outputs."""

import json
import os
import pickle
import sys
from pathlib import Path

import pytest
from lxml import html

from reader import InputError
from reader.extraction.page import as_page
from reader.extraction.tables import Table, as_csv, as_text
from tests.reader.extraction.conftest import FERRIES, WHEN, WHO, rows_of
from tests.reader.inference.test_native import without_torch

TITLES = ["file", WHO, WHEN, "checked", "not read"]
TABLE = [TITLES, *([os.path.join("docs", f"{name}.txt"), *cells, "", ""] for name, cells in FERRIES.items())]
ASK = "-q", WHO, "--question", WHEN


def value(answer, score=0.9, passage=None):
    passage = passage or f"It is {answer}."
    start = passage.index(answer)
    where = {"page": None, "line": 1, "anchor": None, "passage": passage, "start": start, "end": start + len(answer)}
    return {"answer": answer, "score": score} | where


def table_of(*rows):
    return Table(list(rows[0]["fields"]), lambda: iter(rows))


def test_each_file_gets_a_row_with_its_values_in_their_passages(qa, ferries, read):
    (ferries / "soup.md").write_text("# Soup\n\nStir it slowly.")
    rows = pickle.loads(pickle.dumps(qa)).extract([WHO, WHEN, f" {WHO}"], "docs", exclude="[cefh]*.txt")
    assert read == []
    os.chdir(ferries)
    alder, birch, soup = rows
    assert soup == {"file": os.path.join("docs", "soup.md"), "fields": {WHO: [], WHEN: []}}
    assert [one["answer"] for cell in birch["fields"].values() for one in cell] == ["Osk Shipyards", "1998"]
    (yard,) = alder["fields"][WHO]
    assert yard["passage"][yard["start"] : yard["end"]] == yard["answer"] == "Lind Marine"
    assert (yard["page"], yard["line"]) == (None, 3) and 0 < yard["score"] <= 1


@pytest.mark.parametrize(
    ("questions", "paths", "message"),
    [
        (None, "docs", "has learned no questions"),
        ([], "docs", "one or more questions"),
        ([" "], "docs", "the question is empty"),
        ("File", "docs", "one of the table's own columns"),
        (WHO, "absent", "absent: No such file"),
        (WHO, [], "paths must name"),
        (WHO, "empty", "no document was found"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(qa, ferries, questions, paths, message):
    os.mkdir("empty")
    with pytest.raises(InputError, match=message):
        qa.extract(questions, paths)


def test_the_command_writes_each_format_and_needs_no_torch(qa, ferries):
    arguments = ["docs", *ASK, "--out", "new/table.csv", "--out", "table.jsonl", "--out", "table.html"]
    done = without_torch(f"from reader import extract\nextract.main({arguments!r})", ferries.parent)
    assert done.returncode == 0, done.stderr
    assert rows_of("new/table.csv") == TABLE and Path("new/table.csv").read_bytes().startswith(b"\xef\xbb\xbffile,")
    assert json.loads(Path("table.jsonl").read_text().splitlines()[0])["fields"][WHEN][0]["answer"] == "2004"
    assert html.parse("table.html").xpath("//mark/text()") == [cell for cells in FERRIES.values() for cell in cells]
    assert os.listdir("new") == ["table.csv"]


def test_with_no_file_it_prints_the_table_and_leaves_nothing(run, ferries, capsys):
    run("docs/alder.txt", *ASK)
    titles, rule, row = capsys.readouterr().out.splitlines()
    assert row.index("Lind Marine") == titles.index(WHO) and row.index("2004") == titles.index(WHEN)
    assert os.listdir() == ["docs"]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_file_that_is_not_read_keeps_its_row(qa, run, ferries, capsys):
    (ferries / "broken.pdf").write_text("not a PDF")
    Path("secret.txt").write_text("The ferry was refitted by Hidden Works.")
    (ferries / "link.txt").symlink_to("../secret.txt")
    run("docs", *ASK, "--exclude", "[abcefh]*.txt", "--out", "table.csv")
    _, broken, link = rows_of("table.csv")
    assert broken[:4] == ["docs/broken.pdf", "", "", ""] and "damaged" in broken[4]
    assert link[:4] == ["docs/link.txt", "", "", ""] and "leads outside" in link[4]
    assert "not read: docs/broken.pdf" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="not read: docs/broken.pdf"):
        *_, followed = qa.extract(WHO, "docs", follow_links=True)
    assert followed["fields"][WHO][0]["answer"] == "Hidden Works"


def test_our_own_outputs_among_the_documents_get_no_row(run, ferries):
    run("docs", *ASK, "--out", "docs/first.csv", "--out", "docs/first.html")
    (ferries / "second.csv").write_text("the user's own")
    run("docs", *ASK, "--out", "docs/second.csv", "--overwrite")
    assert rows_of("docs/second.csv") == TABLE


@pytest.mark.parametrize("name", ["table.csv", "table.jsonl", "table.html"])
def test_a_table_is_replaced_only_with_overwrite(run, read, ferries, name):
    run("docs/alder.txt", *ASK, "--out", name)
    with pytest.raises(InputError, match="may hold corrections"):
        run("docs/birch.txt", *ASK, "--out", name)
    assert read == ["alder.txt"] and "Lind Marine" in Path(name).read_text("utf-8")
    run("docs/birch.txt", *ASK, "--out", name, "--overwrite")
    assert "Osk Shipyards" in Path(name).read_text("utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
@pytest.mark.parametrize("name", ["examples.csv", "docs/../examples.csv", "soft.csv", "hard.csv", "docs/list.csv"])
def test_the_examples_and_their_documents_are_never_replaced(run, ferries, name):
    Path("examples.csv").write_text(f"file,{WHO}\ndocs/list.csv,Lind Marine")
    (ferries / "list.csv").write_text("yard,year\nLind Marine,2004")
    os.symlink("examples.csv", "soft.csv")
    os.link("examples.csv", "hard.csv")
    before = Path(name).read_bytes()
    with pytest.raises(InputError, match="never replaced"):
        run("docs", "--examples", "examples.csv", "--out", name, "--overwrite")
    assert Path(name).read_bytes() == before and not list(ferries.parent.rglob(".*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to ask"),
        (["--model", "bundled"], "has learned no questions"),
        ([*ASK, "--save-model", "kept"], "needs --examples"),
        ([*ASK, "--out", "table.xlsx"], "must end in .csv, .jsonl or .html"),
        ([*ASK, "--out", "a.csv", "--out", "./a.csv"], "twice"),
        (["--examples", "absent.csv", "--out", "a.csv"], "absent.csv: No such file"),
    ],
)
def test_a_bad_command_reads_and_leaves_nothing(run, read, ferries, arguments, message):
    with pytest.raises(InputError, match=message):
        run("docs", *arguments)
    assert read == [] and os.listdir() == ["docs"]


def test_no_text_becomes_a_formula():
    cells = {"=1+1": [value("@SUM(A1)"), value("b\nc")], "Debt?": [value("-12.5")], "Note?": [value("a;=1+1")]}
    assert "".join(as_csv(table_of({"file": "+a.txt", "fields": cells}))) == (
        "\ufefffile,'=1+1,Debt?,Note?,checked,not read\r\n"
        """"'+a.txt","'@SUM(A1); b c","-12.5","a;'=1+1","",""\r\n"""
    )


def test_a_terminal_gets_no_control_character_and_a_table_that_fits():
    table = table_of(
        {"file": "a\x1b[2J.txt", "fields": {WHO: [value("東京造船")], WHEN: [value("2004")]}},
        {"file": "b.txt", "fields": {WHO: [], WHEN: []}, "problem": "it is empty"},
    )
    assert list(as_text(table, 80)) == [
        "file          Who refitted the  When was the     not read",
        "              ferry?            ferry refitted?",
        "------------  ----------------  ---------------  -----------",
        "a\\x1b[2J.txt  東京造船          2004",
        "b.txt                                            it is empty",
    ]
    narrow = "\n".join(as_text(table, 50)).splitlines()
    assert narrow[1] == f"  {WHO}       東京造船" and narrow[-1].split(None, 2) == ["not", "read", "it is empty"]


def test_the_page_shows_text_as_text_and_the_doubtful_stand_out(tmp_path):
    script = "<script>alert(1)</script>"
    doubtful = value(script, 0.499, "word " * 200 + script) | {"page": 2, "line": None}
    rows = (
        {"file": "sure.txt", "fields": {script: [value("2004")]}},
        {"file": 'a "#b.pdf', "fields": {script: [doubtful]}},
    )
    page = html.fromstring("".join(as_page(table_of(*rows))))
    assert not page.xpath("//script") and page.xpath("//mark/text()") == ["2004", script]
    (link,) = page.xpath("//td/a[@class='doubtful']/@href")
    entry = page.get_element_by_id(link.removeprefix("#"))
    assert "doubtful, score 0.49" in entry.text_content() and len(entry.text_content()) < 450
    assert entry.xpath(".//a/@href") == [Path.cwd().as_uri() + "/a%20%22%23b.pdf#page=2"]
    assert page.xpath("//tr[@class='sure']//bdi/text()") == ["sure.txt"]
