"""Cited answers, from Python and from the command."""

import io
import json

import pytest
from lxml import html

from reader import Documents, InputError, Reader, ask
from reader.reports.citations import as_page, as_text
from tests.reader import toy
from tests.reader.documents import files

FERRY = "The Holm ferry carries 240 passengers.\nIt was refitted in 2004 by\nLind Marine."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    files.handbook(folder, ".pdf")
    files.text(folder / "ships" / "ferry.txt", FERRY)
    return folder


def test_an_answer_says_where_it_stands(qa, folder):
    questions = ["Who approves travel?", "HOW MANY DAYS OF LEAVE DO EMPLOYEES HAVE", "Who refitted the ferry?"]
    travel, leave, ferry = (found[0] for found in qa.ask(questions, Documents(folder)))
    assert travel.keys() == {"answer", "score", "file", "page", "line", "anchor", "passage", "start", "end"}
    assert all(one["answer"] == one["passage"][one["start"] : one["end"]] for one in (travel, leave, ferry))
    assert [(one["answer"], one["file"], one["page"], one["line"]) for one in (travel, leave, ferry)] == [
        ("Ines Duarte", str(folder / "handbook.pdf"), 1, None),
        ("28", str(folder / "handbook.pdf"), 2, None),
        ("Lind Marine", str(folder / "ships" / "ferry.txt"), None, 3),
    ]


def test_a_tables_row_answers_by_its_column_titles(qa, folder):
    found = qa.ask(["How many seats does Lyra have?", "Who is the contact for Orion?"], Documents(folder))
    assert [answers[0]["answer"] for answers in found] == ["40", "Tomas Reyl"]


def test_it_declines_unless_told_to_keep_all(qa, folder):
    documents, question = Documents(folder), "Which river does the Trans-Siberian train cross at Omsk?"
    assert qa.ask(question, documents) == qa.ask("???", documents, threshold=0) == qa.ask([], documents) == []
    scores = [one["score"] for one in qa.ask(question, documents, top_k=2, threshold=0)]
    assert len(scores) == 2 and scores == sorted(scores, reverse=True)


def test_a_question_is_never_query_syntax(qa, folder):
    for extra in (' AND NOT "', " key:* -ferry^2 (", " \0\ud800"):
        assert qa.ask("Who refitted the ferry?" + extra, Documents(folder), threshold=0)[0]["answer"] == "Lind Marine"


def test_an_answer_in_overlapping_passages_appears_once(qa, tmp_path):
    sentence = "The ferry was refitted by Lind Marine. "
    documents = Documents(files.text(tmp_path / "a.txt", "Gulls sit on the pier. " * 62 + sentence + "It rains. " * 60))
    assert len(documents._index.search(documents._index.terms("Lind"), 9)) == 2
    answers = [one["answer"] for one in qa.ask("Who refitted the ferry?", documents, top_k=10, threshold=0)]
    assert [answer for answer in answers if "Lind" in answer] == ["Lind Marine"]


def test_bad_arguments_are_named(model, folder, tmp_path):
    qa, documents = Reader.from_pretrained(model), Documents(folder)
    for arguments, message in [
        ((" ", documents), "question is empty"),
        (("Who?", str(folder)), r"Documents\(paths\)"),
        (("Who?", documents, 101), "limit is 100"),
        (("Who?", documents, 1, 2), "from 0 to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            qa.ask(*arguments)
    for flags, message in [
        (["--html", tmp_path / "a.html"], "needs --question"),
        (["--question", "Who?", "--html", folder / "a.html"], "among the documents"),
        (["Who came?"], "put --question before it"),
    ]:
        with pytest.raises(InputError, match=message):
            ask.main([str(x) for x in (folder, *flags)])
    with pytest.warns(UserWarning, match="not trained with --negatives"):
        Reader.from_pretrained(toy.INPUTS.parent / "stored" / "presets" / "v7").ask("Which ferry?", documents)


def test_the_command_marks_the_answer_and_takes_questions_from_a_pipe(qa, folder, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    ask.main([".", "--question", "Who approves travel?", "--top-k", "1", "--html", str(tmp_path / "a.html")])
    shown = " ".join(capsys.readouterr().out.split())
    assert shown.startswith("1. Ines Duarte handbook.pdf, page 1 (score") and "by [[Ines Duarte]] at" in shown
    page = html.parse(tmp_path / "a.html")
    assert page.findtext(".//mark") == "Ines Duarte" and page.find(".//a").get("href").endswith("/handbook.pdf#page=1")
    monkeypatch.setattr("sys.stdin", io.StringIO("Who refitted the ferry?\n\nWhere is Omsk?\n"))
    ask.main([".", "--json"])
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first[0]["file"], second) == ("ships/ferry.txt", [])


def test_a_documents_text_is_never_markup():
    text = '<script>x</script>"\x1b[2J\x02\u202e'
    one = {"answer": text, "passage": text * 3, "start": len(text), "end": 2 * len(text), "file": text}
    answers = [one | {"page": None, "line": 1, "anchor": text, "score": 0.5}]
    assert not html.fromstring(as_page(text, answers)).xpath("//script")
    assert as_text(answers, 80, False).replace("\n", "").isprintable()
    assert as_text(answers, 80, True).count("\x1b") == 4 and as_text([], 80, True) == "No answer was found."
