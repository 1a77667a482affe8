"""Workbooks, Parquet and data in memory give what the same rows give as JSON."""

import datetime
import gzip
import json
import sys
from pathlib import Path

import pytest

from reader import InputError, Reader, load_examples
from reader.formats.examples import Answer

pd = pytest.importorskip("pandas")

TEXT = "The red wall was built in 1874.\nZoë paid 45% of it on 3 May."
ROWS = [
    {"id": 1, "Question": "Which colour?", "context": TEXT, "answer": "red", "answer_start": 4, "no answer": False},
    {"id": 2, "Question": "When?", "context": TEXT, "answer": "1874", "answer_start": 26, "no answer": False},
    {"id": 3, "Question": "Why?", "context": TEXT, "answer": None, "answer_start": None, "no answer": True},
]
NESTED = [
    {"question": "Which colour?", "context": TEXT, "answers": {"text": ["red", "red wall"], "answer_start": [4, 4]}},
    {"question": "Why?", "context": TEXT, "answers": {"text": [], "answer_start": []}},
]
HOLDERS = {
    "dicts": list,
    "generator": iter,
    "columns": lambda rows: pd.DataFrame(rows).to_dict("list"),
    "columns by row": lambda rows: pd.DataFrame(rows).to_dict(),
    "frame": pd.DataFrame,
    "nullable frame": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "iterrows": lambda rows: pd.DataFrame(rows).iterrows(),
    "series": lambda rows: [row for _, row in pd.DataFrame(rows).convert_dtypes().iterrows()],
    "itertuples": lambda rows: pd.DataFrame(rows).rename(columns={"no answer": "no_answer"}).itertuples(),
    "arrow": lambda rows: pytest.importorskip("pyarrow").Table.from_pylist(rows),
    "arrays": lambda rows: pytest.importorskip("pyarrow").Table.from_pylist(rows).to_pandas(),
    "dataset": lambda rows: pytest.importorskip("datasets").Dataset.from_list(rows),
    "slice": lambda rows: pytest.importorskip("datasets").Dataset.from_list(rows)[:],
    "examples": load_examples,
}


@pytest.fixture
def expected(tmp_path):
    def expected(rows):
        (tmp_path / "rows.json").write_text(json.dumps(rows))
        return load_examples(tmp_path / "rows.json")

    return expected


@pytest.mark.parametrize("rows", [ROWS, NESTED])
@pytest.mark.parametrize("holder", HOLDERS)
def test_data_in_memory_is_read_and_answered(holder, rows, expected, model):
    examples, qa = load_examples(HOLDERS[holder](rows)), Reader.from_pretrained(model, device="cpu")
    assert examples == expected(rows) and not examples.describe()
    assert qa(HOLDERS[holder](rows)) == qa([example.question for example in examples], TEXT)


def test_one_row_gives_one_answer(model):
    qa = Reader.from_pretrained(model, device="cpu")
    assert qa(pd.DataFrame(ROWS).iloc[0]) == qa(NESTED[0]) == qa("Which colour?", TEXT)
    assert qa({"question": ["Which colour?"], "context": TEXT}) == [qa(NESTED[0])]
    with pytest.raises(InputError, match="differ in length: question has 2, context has 1"):
        qa({"question": ["Who?", "When?"], "context": [TEXT]})


@pytest.mark.parametrize("rows", [ROWS, NESTED])
def test_parquet_and_what_pandas_saves(tmp_path, rows, expected):
    frame = pd.DataFrame(rows)
    frame.to_json(tmp_path / "columns")
    frame.to_csv(tmp_path / "csv")
    (tmp_path / "parquet").write_bytes(content := frame.to_parquet())
    (tmp_path / "packed").write_bytes(gzip.compress(content))
    for source in (*(tmp_path / name for name in ("columns", "parquet", "packed")), pd.read_csv(tmp_path / "csv")):
        assert load_examples(source) == expected(rows)
    (tmp_path / "parquet").write_bytes(content[:-20])
    with pytest.raises(InputError, match="Parquet file is damaged"):
        load_examples(tmp_path / "parquet")


@pytest.fixture(params=["xlsx", "ods"])
def workbook(request, tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(path := tmp_path / f"book.{request.param}") as writer:
            for name, rows in sheets.items():
                pd.DataFrame(rows).to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
        return path

    return workbook


def test_a_workbook_with_notes_and_numbers(workbook, expected):
    typed = [ROWS[0], ROWS[1] | {"answer": 1874}, {}, ROWS[2]]
    assert load_examples(workbook(notes=[{"read": "me"}], questions=typed)) == expected(ROWS)


@pytest.mark.parametrize("value", [0.45, datetime.date(2020, 5, 3)])
def test_an_answer_that_the_spreadsheet_retyped_is_reported(workbook, value):
    examples = load_examples(workbook(one=[ROWS[0] | {"answer": value}]))
    assert examples[0].answers == (Answer(str(value), None),) and "format the column as text" in examples.describe()[0]


def test_a_workbook_that_cannot_be_used_says_why(workbook):
    with pytest.raises(InputError, match=r"several sheets hold questions \(train, dev\)"):
        load_examples(workbook(train=ROWS, dev=ROWS))
    with pytest.raises(InputError, match="context is missing.*question, review"):
        load_examples(path := workbook(one=[{"question": "Who?", "review": TEXT}]))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        load_examples(path)


def test_a_stray_cell_in_the_far_corner_and_a_merge_up_to_it_cost_nothing(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in ("question", "context"), ("Who?", TEXT):
        book.active.append(row)
    book.active["XFD1048576"] = "note"
    book.active.merged_cells.add("C2:XFC1048576")
    book.save(tmp_path / "book.xlsx")
    assert [example.context for example in load_examples(tmp_path / "book.xlsx")] == [TEXT]


def test_a_small_parquet_file_may_repeat_a_context_but_not_stand_for_a_huge_one(tmp_path, monkeypatch):
    monkeypatch.setattr("reader.formats.files.ANY_PACKING_BYTES", 0)
    pd.DataFrame({"question": ["Who?"] * 100, "context": TEXT * 200}).to_parquet(tmp_path / "repeats")
    assert len(load_examples(tmp_path / "repeats")) == 100
    pd.DataFrame({"question": ["Who?"] * 100_000, "context": TEXT}).to_parquet(tmp_path / "huge")
    with pytest.raises(InputError, match="limit of 100 times its size"):
        load_examples(tmp_path / "huge")


def test_without_its_extra_parquet_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r'far-date.parquet: .*pip install "fused-reader\[parquet\]"'):
        load_examples(Path(__file__).parents[2] / "sheets" / "far-date.parquet")
