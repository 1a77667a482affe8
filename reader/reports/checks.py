"""How often `ask` is right on questions whose answers are known, and which it misses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tqdm import tqdm

from reader.errors import printable
from reader.formats.examples import excerpt
from reader.inference.quoting import words_of
from reader.reports.citations import SURE, Answers, citation

SPARE_WORDS = 8  # that a right answer may have beside an accepted one

_MEASURES = {
    "right_first": "The first answer is right",
    "passage_first": "The first passage holds the answer",
    "passage_given": "One of the passages holds it",
    "right_when_sure": f"Right when it scores {SURE} or more",
    "answered": "Answered, where there is an answer",
    "declined": "Declined, where there is none",
}


def holds(text: str, accepted: str) -> bool:
    """Whether the text has the answer as whole words, so 15 is not in 1.5 or in 150.

    A sign before a number counts, and a % after it need not.
    """
    wanted, words = (" ".join(words_of(one)) for one in (accepted, text))
    if not wanted:
        return accepted in text
    return any(f" {wanted} " in f" {form} " for form in (words, words.replace("%", "")))


def is_right(answer: str, accepted: Sequence[str]) -> bool:
    return any(holds(answer, one) and len(answer.split()) <= len(one.split()) + SPARE_WORDS for one in accepted)


def checked(known: Mapping[str, Sequence[str]], closest: Callable[[str], Answers], threshold: float) -> dict[str, Any]:
    """Each measure as a count and a total, and the misses. `closest` gives a question's results whatever they score."""
    flags: dict[str, list[bool]] = {name: [] for name in _MEASURES}
    misses = []
    for question, accepted in tqdm(known.items(), "checking", unit="question", disable=None, leave=False):
        found = closest(question)
        score = found[0]["score"] if found else -1
        right = bool(found) and is_right(found[0]["answer"], accepted)
        held = [any(holds(one["passage"], answer) for answer in accepted) for one in found]
        if accepted:
            flags["right_first"].append(right)
            flags["passage_first"].append(any(held[:1]))
            flags["passage_given"].append(any(held))
        flags["answered" if accepted else "declined"].append((score >= threshold) == bool(accepted))
        if score >= SURE:
            flags["right_when_sure"].append(right)
        if not right if accepted else score >= threshold:
            rank = held.index(True) + 1 if any(held) else None
            first = found[0] if found else None
            misses.append({"question": question, "expected": accepted, "first": first, "passage_with_answer": rank})
    measures = {name: {"count": sum(each), "of": len(each)} for name, each in flags.items()}
    return {"questions": len(known)} | measures | {"misses": misses}


def as_text(report: Mapping[str, Any]) -> str:
    lines = [*_measures(report), "", f"Missed {len(report['misses'])} of {report['questions']}."]
    for miss in report["misses"]:
        first, expected = miss["first"], " | ".join(map(_short, miss["expected"])) or "no answer"
        got = f"{_short(first['answer'])} (score {first['score']:.2f}; {citation(first)})" if first else "nothing"
        lines += ["", _short(miss["question"]), f"   expected: {expected}", f"   got:      {got}"]
        if rank := miss["passage_with_answer"]:
            lines.append(f"   Passage {rank} holds the answer.")
    if refit := report.get("refitted"):
        lines += ["", f"The score has been refitted, in {refit['file']}."]
        lines += ["With each question left out of its own fit, it now gives:", *_measures(refit)]
    return "\n".join(map(printable, lines))


def _measures(report: Mapping[str, Any]) -> list[str]:
    lines = []
    for name, title in _MEASURES.items():
        if total := report[name]["of"]:
            count = report[name]["count"]
            lines.append(f"{title + ':':<36}{count:>5} of {total} ({count / total:.0%})")
    return lines


def _short(text: str) -> str:
    return excerpt(" ".join(text.split()), 200)
