"""The benchmarks of extracting, and the invoices that are generated for them."""

import csv
import json
import sys

import pytest

from bench.__main__ import main
from bench.invoices import write_invoices


def test_each_invoice_holds_its_labels(tmp_path):
    pytest.importorskip("docx"), pytest.importorskip("reportlab")
    from reader.documents.reading import read_document

    with write_invoices(tmp_path, 12).open(newline="") as file:
        _, *rows = csv.reader(file)
    for name, number, _, issuer, customer, total, order, _ in rows:
        passages = read_document(tmp_path / name).passages
        text = " ".join(" ".join(passage.searched() for passage in passages).lower().split())
        assert all(label.lower() in text for label in (number, issuer, customer, order, f"{float(total):,.2f}")), name
    assert {row[0].rpartition(".")[2] for row in rows} == {"pdf", "docx"}
    assert {bool(row[6]) for row in rows} == {True, False}


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_speed_and_memory_are_measured(qa, tmp_path):
    pytest.importorskip("loky")
    articles = [{"title": "Ferry", "paragraphs": [{"context": "The ferry began in 1904.", "qas": []}]}]
    (tmp_path / "dev").write_text(json.dumps({"data": articles}))
    flags = "--dev", str(tmp_path / "dev"), "--out", str(tmp_path)
    assert main(["extracting", *flags, "--rounds=1"]) == main(["scaling", *flags, "--files=2"]) == 0
    commands, calls = json.loads((tmp_path / "extracting.json").read_text())["rows"]
    for row in commands, calls:
        assert row["times_predict"] == pytest.approx(row["tokens_a_second"] / row["predict_tokens_a_second"], rel=1e-3)
    (row,) = json.loads((tmp_path / "scaling.json").read_text())["rows"]
    assert row["files"] == 2 and row["process_MB"] > 20
