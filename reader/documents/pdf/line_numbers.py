"""The numbers that drafts and legal papers print in the margin of each line. They would stand inside its sentences."""

from itertools import pairwise

from reader.documents.pdf.runs import Run, lines_of, usual_words

_FEWEST = 5  # numbers in a margin
_ALIGNED = 8  # points by which their right ends may differ
_PROSE_WORDS, _RUNNING_ON = 6, 0.4  # the usual words in a line of prose, and the share that start in mid-sentence
_PLEADING = 24  # lines or more, numbered from 1 on every page, whether they are filled or not


def without_line_numbers(phrases: list[Run]) -> list[Run]:
    numbers = sorted((x for x in phrases if x.text.isdecimal() and len(x.text) < 6), key=lambda run: run.right)
    columns: list[list[Run]] = []
    for number in numbers:
        if not columns or number.right - columns[-1][0].right > _ALIGNED:
            columns.append([])
        columns[-1].append(number)
    for column in columns[:1] + columns[1:][-1:]:
        if len(column) >= _FEWEST and _counts_lines(sorted(column, key=lambda run: run.baseline), phrases):
            dropped = {run.order for run in column}
            phrases = [run for run in phrases if run.order not in dropped]
    return phrases


def _counts_lines(numbers: list[Run], phrases: list[Run]) -> bool:
    """Whether they rise evenly beside running prose. A table's or a list's numbers stand beside no such thing."""
    steps = {int(b.text) - int(a.text) for a, b in pairwise(numbers)}
    if steps not in ({1}, {5}, {10}):
        return False
    top, bottom = numbers[0].baseline - 2, numbers[-1].baseline + 2
    text = [run for run in phrases if top < run.baseline < bottom and not run.text.isdecimal()]
    is_outside = all(run.left > numbers[0].right for run in text) or all(run.right < numbers[0].left for run in text)
    if not text or not is_outside:
        return False
    lines = [line[0]._replace(text=" ".join(run.text for run in line)) for line in lines_of(text)]
    running_on = sum(line.text[0].islower() for line in lines) / len(lines)
    if numbers[0].text == "1" and len(numbers) >= _PLEADING and len(lines) < len(numbers) and running_on:
        return not all(run.style.fixed for run in text) or usual_words(lines) >= _PROSE_WORDS
    return usual_words(lines) >= _PROSE_WORDS and running_on >= _RUNNING_ON and any(". " in x.text for x in lines)
