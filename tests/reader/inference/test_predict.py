import io
import json
import subprocess
import sys

import pytest

from reader import evaluate, predict
from reader.formats import limits
from tests.reader import toy

QUESTION, CONTEXT = "Which colour?", "the old wall stood near a green road"


@pytest.fixture
def run(model, capsys, monkeypatch):
    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        status = predict.main([str(model), *map(str, arguments)])
        return status, capsys.readouterr().out.splitlines()

    return call


def test_one_question_with_a_page(run, tmp_path):
    (tmp_path / "context.txt").write_text(" ".join(toy.FILLER * 9) + " a green road <b>", "utf-16")
    _, (line,) = run(
        "--question", QUESTION, "--context-file", tmp_path / "context.txt", "--top-k", 2, "--html", tmp_path / "a.html"
    )
    assert [result["answer"] for result in json.loads(line)][0] == "green" and len(json.loads(line)) == 2
    page = (tmp_path / "a.html").read_text()
    assert '<mark id="answer">green</mark>' in page and 'id="row"' in page and "<b>" not in page


def test_a_file_is_answered_with_n_best_and_scored_as_squad_2(run, tmp_path, capsys):
    data = toy.colour_file(tmp_path / "dev.jsonl", 30, words=50, unanswerable=0.3, seed=2)
    run("--data", data, "--out", tmp_path / "new" / "p.json", "--nbest-out", tmp_path / "n.json", "--top-k", 3)
    predictions, best = (json.loads(path.read_text()) for path in (tmp_path / "new" / "p.json", tmp_path / "n.json"))
    assert predictions == {name: found[0]["answer"] for name, found in best.items()}
    assert {len(found) for found in best.values()} == {3}
    evaluate.main([str(data), str(tmp_path / "new" / "p.json")])
    scores = json.loads(capsys.readouterr().out)
    assert scores["total"] == 30 and scores["HasAns_f1"] > 90 and scores["NoAns_f1"] > 90
    assert "" not in json.loads(run("--data", data, "--no-handle-impossible-answer")[1][0]).values()


def test_an_unlabelled_sheet_is_answered(run, tmp_path):
    (tmp_path / "ask.csv").write_text(f"Question;Context\n{QUESTION};{CONTEXT}\n")
    assert json.loads(run("--data", tmp_path / "ask.csv")[1][0]) == {"1": "green"}


def test_a_bad_record_in_a_stream_loses_no_other(run, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 5000)
    good = json.dumps({"id": 7, "question": QUESTION, "context": CONTEXT}).encode()
    bad = [b"{", b"[]", b"\xff", b'{"id": "x", "question": "Why?"}', b"[" * 4000, b"x" * 3_000_000]
    status, lines = run(stdin=b"\r\n".join([b"\xef\xbb\xbf" + good, b"", *bad, good]))
    records = [json.loads(line) for line in lines]
    assert status == 1
    assert [(record["id"], record["answer"]) for record in (records[0], records[-1])] == [(7, "green")] * 2
    assert [record["error"].split(":")[0] for record in records[1:-1]] == [f"line {n}" for n in range(3, 9)]
    assert records[4] == {"id": "x", "error": "line 6: the context is missing"}


def test_a_stream_takes_the_field_names_of_a_file(run):
    _, (line,) = run(stdin=json.dumps({"qid": 2.0, "Question": QUESTION, "passage": CONTEXT}).encode())
    assert (json.loads(line)["id"], json.loads(line)["answer"]) == ("2", "green")


def test_a_stream_answers_each_line_before_the_next_arrives(model):
    arguments = [sys.executable, "-m", "reader.predict", str(model), "--jsonl", "--context", CONTEXT]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for _ in range(2):
            print(json.dumps({"question": QUESTION}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["answer"] == "green"
    assert process.returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout and POSIX modes")
def test_output_keeps_a_logs_lines_and_a_files_mode(run, model, tmp_path):
    asked, path = ["--question", QUESTION, "--context", CONTEXT, "--out"], tmp_path / "out"
    path.write_text("earlier\n")
    with path.open("a") as log:
        subprocess.run([sys.executable, "-m", "reader.predict", model, *asked, "/dev/stdout"], stdout=log, check=True)
    assert path.read_text().startswith("earlier\n{")
    path.chmod(0o600)
    run(*asked, path, "--overwrite")
    assert (json.loads(path.read_text())["answer"], path.stat().st_mode & 0o777) == ("green", 0o600)


def test_the_prompt_reads_its_file_as_it_is_now(run, tmp_path, monkeypatch):
    def typed(_):
        notes.write_text("a red wall")
        yield QUESTION
        notes.unlink()
        yield QUESTION

    (notes := tmp_path / "notes.txt").write_text(CONTEXT)
    monkeypatch.setattr("reader.reports.predictor.typed_questions", typed)
    assert [line.split()[0] for line in run("--interactive", "--context-file", notes)[1]] == ["red"]


def test_the_prompt_outlives_a_bad_question(run):
    _, lines = run("--interactive", "--context", CONTEXT, stdin=f"{QUESTION}\n\n{'why ' * 2000}\n{QUESTION}\n".encode())
    assert [line.split()[0] for line in lines] == ["green", "green"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--question", "", "--context", CONTEXT], "question is empty"),
        (["--question", QUESTION, "--context", " "], "context is empty"),
        (["--question", QUESTION], "needs --context"),
        (["--question", QUESTION, "--context-file", "{model}/model.safetensors"], "model.safetensors: "),
        (["--data", "{model}/config.json"], "no questions"),
        (["--data", "{data}", "--out", "{data}"], "also reads"),
        (["--data", "{data}", "--out", "{data}/p.json"], "cannot write"),
        (["--data", "{data}", "--out", "{model}/config.json"], "also reads"),
        (["--context-file", "{data}", "--context-file", "{data}"], "given twice"),
        (["--data", "{data}", "--html", "page.html"], "--html needs --question"),
        (["--data", "{data}", "--device", "cuda:99"], "not available"),
    ],
)
def test_bad_input_gets_one_line(model, colours, arguments, message):
    done = toy.command("reader.predict", model, *(x.format(model=model, data=colours) for x in arguments))
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert message in done.stderr
