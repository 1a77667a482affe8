"""Fitting the weights that order and score answers, on questions whose answers are known."""

from collections.abc import Sequence
from typing import NamedTuple

from reader.inference import regression, scoring
from reader.inference.asking import Candidate
from reader.model.calibration import Evidence, Weights

FOLDS = 5


class Trial(NamedTuple):
    """A question's candidates, and how good each is."""

    found: list[Candidate]
    right: list[bool]
    goals: list[list[float]]  # each gives every candidate's gain, and the order serves them all
    weight: float = 1


def fitted(trials: Sequence[Trial], start: Weights | None = None) -> Weights:
    """The order is fitted on all candidates, and then the score on first answers.

    With `start`, the weights leave those only as far as the trials give reason to, and the threshold stays. Without it
    the threshold is 0, for the caller to choose.
    """
    trials = [trial for trial in trials if trial.found]
    if start and not trials:
        return start
    lists = [([one.evidence for one in x.found], gains, x.weight) for x in trials for gains in x.goals]
    order = Evidence(*regression.order_weights(lists, start.order if start else None))
    rows, right = [], []
    for trial in trials:
        first, agreement = next(scoring.ordered(trial.found, order))
        rows.append([*first.evidence, agreement])
        right.append(trial.right[trial.found.index(first)])
    earlier = [*start.score, start.agreement, start.constant] if start else None
    *score, agreement, constant = regression.score_weights(rows, right, [trial.weight for trial in trials], earlier)
    return Weights(order, Evidence(*score), agreement, constant, start.threshold if start else 0)


def held_out(trials: Sequence[Trial], start: Weights) -> list[Weights]:
    """For each trial, weights that were refitted without it, by cross-validation."""
    folds = [
        fitted([trial for number, trial in enumerate(trials) if number % FOLDS != fold], start) for fold in range(FOLDS)
    ]
    return [folds[number % FOLDS] for number in range(len(trials))]
