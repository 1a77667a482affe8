"""Synthetic invoices as PDF and Word files, with a sheet of their fields. The companies are invented.

facts.py draws what an invoice says, layouts.py sets it out in one of six ways, and drawing.py writes the file.
"""

import csv
import random
from pathlib import Path

from bench.invoices.facts import QUESTIONS, draw_invoice, typed_labels
from bench.invoices.layouts import LAYOUTS

SHEET, FILES = "labels.csv", "files"
_WORD_SHARE = 0.4


def write_invoices(folder: Path, count: int, seed: int = 0) -> Path:
    """Write a labelled folder, and give its sheet. The layouts take turns, so any six rows in a run have them all."""
    from bench.invoices.drawing import write_pdf, write_word  # their libraries are in the extra `dev`

    (folder / FILES).mkdir(parents=True, exist_ok=True)
    rows = [["file", *QUESTIONS]]
    for number in range(count):
        chance = random.Random(f"{seed} {number}")
        invoice, layout = draw_invoice(chance), LAYOUTS[number % len(LAYOUTS)]
        suffix, write = ("docx", write_word) if chance.random() < _WORD_SHARE else ("pdf", write_pdf)
        name = f"{FILES}/{number + 1:0{len(str(count))}}-{layout.__name__}.{suffix}"
        write(folder / name, layout(invoice, chance))
        rows.append([name, *typed_labels(invoice, chance)])
    with (folder / SHEET).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / SHEET
