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
    assert shown.startswith("1. handbook.pdf, page 1 ")
    assert shown.index("by [[Ines Duarte]] at") < shown.index("Answer: Ines Duarte (score")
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
    for sure, closest in ((answers, []), ([], answers)):
        assert not html.fromstring(as_page(text, sure, closest)).xpath("//script")
        assert as_text(sure, 80, False, closest).replace("\n", "").isprintable()
    assert as_text(answers, 80, True).count("\x1b") == 4 and as_text([], 80, True) == "No answer was found."


def test_only_a_sure_answer_is_asserted_and_the_closest_passages_are_called_that():
    one = {"answer": "Ada", "passage": "Ada rows.", "start": 0, "end": 3, "file": "a.txt", "page": None, "line": 1}
    one, other = one | {"anchor": None}, one | {"anchor": None, "passage": "Bo bakes.", "score": 0.1}

    def shown(score):
        answers, others = ([one | {"score": score}], [other]) if score else ([], [other, other])
        page = html.fromstring(as_page("Who?", answers, others))
        return " ".join(as_text(answers, 80, False, others).split()), [
            x.text_content() for x in page.xpath("//p|//mark")
        ]

    answer, guess = "Answer: Ada (score 0.50)", "The marked words are only a guess (score 0.49)."
    more, none = "The next closest passages are:", "No answer was found. The closest passages are:"
    assert shown(0.5) == (f"1. a.txt, line 1 [[Ada]] rows. {answer}", ["Ada", answer])
    assert shown(0.499) == (
        f"1. a.txt, line 1 [[Ada]] rows. {guess} {more} 2. a.txt, line 1 Bo bakes.",
        ["Ada", guess, more],
    )
    assert shown(None) == (f"{none} 1. a.txt, line 1 Bo bakes.", [none])


def test_the_command_shows_the_closest_passages_when_it_declines(qa, folder, capsys):
    ask.main([str(folder), "--question", "Which river does the Trans-Siberian train cross?", "--exclude", "ships"])
    shown = capsys.readouterr().out
    assert shown.startswith("No answer was found. The closest") and "handbook.pdf, page" in shown and "[[" not in shown


def test_answers_keep_signs_and_points_and_are_never_a_headings_number(qa):
    def answers(question, text):
        return [one["answer"] for one in qa.ask(question, Documents.from_texts({"notes": text}), threshold=0)]

    assert answers("At what temperature is the fish kept?", "The fish is kept at -21 °C.")[0].startswith("-21")
    stalls = "North\n-----\nThe fee on sales is 2.5%.\n\nSouth\n-----\nThe fee on sales is 25%."
    assert sorted(answers("What is the fee on sales?", stalls)[:2]) == ["2.5%", "25%"]
    found = answers("How many days of rest are there?", "4.1 Rest\n--------\nPilots may stay home for three weeks.")
    assert "three" in found[0] and not any("4" in one or one == "Rest" for one in found)


def test_the_check_counts_and_lists_the_misses(qa, folder, tmp_path, capsys):
    rows = ["Question;Answer", "Who approves travel?;Bo", "Who approves travel?;ines duarte"]
    rows += ["Who refitted the ferry?;2004", "Where is Omsk?;", "How many passengers does the ferry carry?;24"]
    flags = [str(folder), "--check", str(files.text(tmp_path / "questions.csv", "\n".join(rows)))]
    assert ask.main([*flags, "--json"]) == ask.main(flags) == 0
    line, *text = capsys.readouterr().out.splitlines()
    report = json.loads(line)
    counts = [tuple(report[name].values()) for name in ("right_first", "passage_first", "declined")]
    assert counts == [(1, 3), (2, 3), (1, 1)] and text[0].endswith(" 1 of 3 (33%)")
    assert [(miss["expected"], miss["passage_with_answer"]) for miss in report["misses"]] == [
        (["2004"], 1),
        (["24"], None),
    ]
    assert "Who refitted the ferry?" in text and "Who approves travel?" not in text
    for content, message in [
        ("question,remark\nWho?,x", "the answer is missing"),
        ('{"question": "Who?"}', "the answer is missing"),
        ("question,answer\n,Bo", "question 1: the question is empty"),
        ("", "got an empty file"),
    ]:
        files.text(tmp_path / "questions.csv", content)
        with pytest.raises(InputError, match=message):
            ask.main(flags)
    with pytest.raises(InputError, match="leave out --question"):
        ask.main([*flags, "--question", "Who?"])
