"""What a data set looks like, and where a model fails on it: the tables of `reader.analyze`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from tabulate import tabulate

from reader.data.corpus import training_span
from reader.data.tokens import FILTERS, tokenize
from reader.formats.examples import Example, excerpt
from reader.formats.words import split_words
from reader.metric import Scored, percentages

_QUESTION_WORDS = {word: word for word in ("what", "which", "who", "when", "where", "why", "how")}
_QUESTION_WORDS |= {"whom": "who", "whose": "who"}
_ANSWER_LENGTHS = {1: "1", 2: "2", 3: "3", 5: "4 to 5", 10: "6 to 10", 30: "11 to 30"}
_MISSES_SHOWN = 10


@dataclass
class Survey:
    """Statistics of a data set. `lengths` has a token count for each question, distinct context and first answer."""

    lengths: dict[str, list[int]] = field(default_factory=lambda: {"context": [], "question": [], "answer": []})
    malformed: dict[str, list[str]] = field(default_factory=lambda: {reason: [] for reason in FILTERS})
    words: Counter[str] = field(default_factory=Counter)


def survey(examples: Sequence[Example]) -> Survey:
    by_context = defaultdict(list)
    for example in examples:
        by_context[example.context].append(example)
    found = Survey()
    for text, group in by_context.items():
        context = tokenize(text)
        found.lengths["context"].append(len(context))
        found.words.update(context.words)
        for example in group:
            question = split_words(example.question)
            found.lengths["question"].append(len(question))
            found.words.update(question)
            if example.answers:
                found.lengths["answer"].append(len(split_words(example.answers[0].text)))
            if isinstance(span := training_span(example, context), str) and span in FILTERS:
                found.malformed[span].append(example.id)
    return found


def describe_labels(examples: Sequence[Example]) -> str:
    unanswerable = sum(example.answers == () for example in examples)
    unlabelled = sum(example.answers is None for example in examples)
    answered = len(examples) - unanswerable - unlabelled
    return f"Questions: {answered:,} answered, {unanswerable:,} unanswerable, {unlabelled:,} unlabelled"


def length_table(found: Survey) -> str:
    rows = [
        (name, f"{len(lengths):,}", f"{fmean(lengths):,.1f}", *(f"{value:,}" for value in quantiles(lengths)))
        for name, lengths in found.lengths.items()
        if lengths
    ]
    return _table(("Length in tokens", "count", "mean", "median", "99%", "longest"), rows)


def quantiles(lengths: list[int]) -> list[int]:
    return np.quantile(lengths, [0.5, 0.99, 1], method="inverted_cdf").tolist()


def malformed_table(found: Survey) -> str:
    rows = [(reason, f"{len(ids):,}", ", ".join(map(excerpt, ids[:3]))) for reason, ids in found.malformed.items()]
    return _table(("Malformed, so not trained on", "count", "first ids"), rows)


def coverage_table(found: Survey, vocabulary: Iterable[str]) -> str:
    """A table of how many words have a vector. They are looked up as the model does: as written, then lowercased."""
    known = set(vocabulary)
    unknown = Counter({word: n for word, n in found.words.items() if word not in known and word.lower() not in known})
    counts = {"tokens": (found.words.total(), unknown.total()), "distinct words": (len(found.words), len(unknown))}
    rows = [(name, f"{total:,}", f"{1 - lacking / total:.2%}") for name, (total, lacking) in counts.items()]
    commonest = ", ".join(f"{excerpt(word, 30)} ({count:,})" for word, count in unknown.most_common(10))
    table = _table(("Vector coverage", "count", "with a vector"), rows)
    return f"{table}\nCommonest words with no vector: {commonest or 'none'}"


def describe_score(scores: Sequence[Scored]) -> str:
    """EM and F1, with Wilson's 95% interval for F1, which stays valid for few questions and at 0 and 100."""
    exact, f1 = percentages(scores)
    mean, weight = f1 / 100, 1.96**2 / len(scores)
    reach = (weight * mean * (1 - mean) + weight**2 / 4) ** 0.5
    low, high = (100 * abs(mean + weight / 2 + side) / (1 + weight) for side in (-reach, reach))
    return f"EM {exact:.1f}, F1 {f1:.1f} (95% interval {low:.1f} to {high:.1f}, from {len(scores):,} questions)"


def worst_first(scores: Sequence[Scored]) -> list[Scored]:
    """The wrong predictions, lowest F1 first.

    Among equal scores, those whose labels agree most come first, as the label is least likely to be at fault.
    """
    misses = [scored for scored in scores if scored.prediction is not None and not scored.exact]
    return sorted(misses, key=lambda miss: (miss.f1, -_agreement(miss.example)))


def error_tables(scores: list[Scored]) -> list[str]:
    """The overall score, tables of scores by question word and by answer length, and the worst misses."""
    by_word = defaultdict(list)
    by_length: dict[str, list[Scored]] = {name: [] for name in ("no answer", *_ANSWER_LENGTHS.values(), "longer")}
    for scored in scores:
        by_word[_question_word(scored.example.question)].append(scored)
        by_length[_length_group(scored.example)].append(scored)
    commonest_first = sorted(by_word.items(), key=lambda item: -len(item[1]))
    misses = worst_first(scores)
    worst = misses[:_MISSES_SHOWN]
    return [
        describe_score(scores),
        _score_table("Question word", [("all", scores), *commonest_first]),
        _score_table("Answer length in tokens", by_length.items()),
        "\n".join([f"Worst misses ({len(worst)} of {len(misses):,})", *map(_describe_miss, worst)]),
    ]


def _question_word(question: str) -> str:
    words = split_words(question.lower())
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in _QUESTION_WORDS:
            return "how many/much" if word == "how" and following in ("many", "much") else _QUESTION_WORDS[word]
    return "other"


def _length_group(example: Example) -> str:
    if not example.answers:
        return "no answer"
    length = len(split_words(example.answers[0].text))
    return next((name for most, name in _ANSWER_LENGTHS.items() if length <= most), "longer")


def _agreement(example: Example) -> int:
    return max(Counter(answer.text for answer in example.answers or ()).values(), default=1)


def _describe_miss(miss: Scored) -> str:
    example, prediction, _, f1 = miss
    expected = " | ".join(dict.fromkeys(answer.text for answer in example.answers or ()))
    return (
        f"{excerpt(example.id)} (F1 {100 * f1:.0f}): {excerpt(example.question, 160)}\n"
        f"  expected:  {excerpt(expected, 160) or '(no answer)'}\n"
        f"  predicted: {excerpt(prediction or '', 160) or '(no answer)'}"
    )


def _score_table(title: str, groups: Iterable[tuple[str, list[Scored]]]) -> str:
    rows = [
        (name, f"{len(scores):,}", *(f"{value:.1f}" for value in percentages(scores)))
        for name, scores in groups
        if scores
    ]
    return _table((title, "count", "EM", "F1"), rows)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return tabulate(rows, header, "plain", stralign="right", colalign=["left"], disable_numparse=True)
