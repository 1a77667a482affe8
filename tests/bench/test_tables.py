import pytest

pytest.importorskip("text_to_num")


def test_f1_counts_wrong_missing_and_unfindable_values(tmp_path):
    from bench.quality.tables import f1_by_question
    from reader.documents.blocks import Line
    from reader.documents.passages import Passage
    from reader.extraction.examples import Example, Examples, Typed

    passages = [Passage([], [Line("Ann Lee and Bo Ray signed on 20 May 2014.", 1)], None)]
    cells = {"Who?": [Typed("ann lee"), Typed("Bo Ray"), Typed("Cy Tarn")], "When?": [Typed("2014-05-20")], "Why?": []}
    scored = Examples(list(cells), [Example("a.txt", tmp_path / "a.txt", passages, cells)])
    fields = {"Who?": [{"answer": "Ann Lee"}, {"answer": "Bo"}], "When?": [{"answer": "20 May 2014"}], "Why?": []}
    found = f1_by_question(scored, [{"file": str(tmp_path / "a.txt"), "fields": fields}])
    assert found == {"Who?": 40, "When?": 100, "Why?": None, "all": pytest.approx(400 / 7)}
