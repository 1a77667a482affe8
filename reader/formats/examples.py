"""Questions with their contexts and answers, in the form that every file format is read into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from reader.errors import printable

_IDS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Answer:
    """A labelled answer, with its offset in code points.

    `start` is None if the text is not in the context. Such an answer is scored, but not trained on.
    """

    text: str
    start: int | None


@dataclass(frozen=True, slots=True)
class Example:
    """A question with its context. `answers` is () if the context has no answer, and None if it is unlabelled."""

    id: str
    question: str
    context: str
    answers: tuple[Answer, ...] | None


class Examples(list[Example]):
    """The usable examples of a file, as a list, with a record of those that were repaired or skipped.

    `repaired` and `skipped` map each reason to the ids that it applies to. `unanswered` holds the skipped
    examples that have a label: no model sees them, so a score counts them as missing.
    """

    def __init__(
        self,
        examples: Iterable[Example] = (),
        *,
        repaired: Mapping[str, list[str]] | None = None,
        skipped: Mapping[str, list[str]] | None = None,
        unanswered: Iterable[Example] = (),
        names: tuple[str, ...] = (),
    ) -> None:
        super().__init__(examples)
        self.repaired = dict(repaired or {})
        self.skipped = dict(skipped or {})
        self.unanswered = list(unanswered)
        self.names = names  # the first record's keys or column titles

    def __repr__(self) -> str:
        return "; ".join([f"<{len(self):,} examples", *self.describe()]) + ">"

    def describe(self) -> list[str]:
        """One line for each reason that examples were repaired or skipped."""
        return describe_counts("repaired", self.repaired) + describe_counts("skipped", self.skipped)


def describe_counts(verb: str, by_reason: Mapping[str, Sequence[str]]) -> list[str]:
    """Lines such as "skipped 2 examples: question is empty (ids 7, 12)". Reasons with no ids are left out."""
    lines = []
    for reason, ids in by_reason.items():
        if ids:
            plural = "s" if len(ids) > 1 else ""
            shown = ", ".join(map(excerpt, ids[:_IDS_SHOWN])) + (", ..." if len(ids) > _IDS_SHOWN else "")
            lines.append(f"{verb} {len(ids):,} example{plural}: {reason} (id{plural} {shown})")
    return lines


def excerpt(text: str, width: int = 80) -> str:
    """A user's text made fit for one line of a message: cut to `width`, with control characters escaped."""
    return printable(text if len(text) <= width else text[: width - 3] + "...")
