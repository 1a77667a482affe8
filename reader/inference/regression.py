"""The two small models behind the search's order and the score, fitted by Newton's method in NumPy.

A penalty pulls the weights towards 0, or towards earlier weights. It ignores units: each weight's part of it is scaled
by how much its value varies.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Values = Sequence[float]
Floats = NDArray[np.float64]
Loss = Callable[[Floats], tuple[float, Floats, Floats]]  # its value, its gradient, and a Hessian that is never negative

_ORDER_PENALTY, _SCORE_PENALTY = 0.01, 0.004  # towards 0, against the mean loss
# Towards earlier weights, against the summed loss, so that few questions move them little. It is a Gaussian prior under
# which one weight moves a logit by about 0.16. At 8, fits on five questions did four times the harm at worst.
_REFIT_PENALTY = 20
_LEAST_SIZE = 0.1  # of a value in a refit, where it may by chance be near 0 for all of a few questions
_STEPS, _HALVINGS, _TOLERANCE = 100, 20, 1e-9


def order_weights(lists: Sequence[tuple[Sequence[Values], Values, float]], start: Values | None = None) -> list[float]:
    """A softmax over each list of rows should fall on those with gain. Each list has its rows, gains and weight.

    With `start`, those weights are refitted, and a list's weight is the number of questions that it counts for.
    """
    kept = [one for one in lists if any(one[1])]
    if not kept and start is not None:
        return list(start)
    sizes = [len(rows) for rows, _, _ in kept]
    firsts, list_of_row = np.cumsum([0, *sizes[:-1]]), np.arange(len(kept)).repeat(sizes)
    values = np.array([row for rows, _, _ in kept for row in rows], np.float64)
    gains = np.array([gain for _, own, _ in kept for gain in own], np.float64)
    total = sum(weight for _, _, weight in kept)
    shares = np.array([weight for _, _, weight in kept]) / total

    def summed(by_row: Floats) -> Floats:
        return np.add.reduceat(by_row, firsts)

    def loss(weights: Floats) -> tuple[float, Floats, Floats]:
        logits = values @ weights
        odds = np.exp(np.maximum(logits - np.maximum.reduceat(logits, firsts)[list_of_row], -100))
        given = odds / summed(odds)[list_of_row]
        earned = summed(given * gains)
        wanted = given * gains / earned[list_of_row]
        centred = values - summed(given[:, None] * values)[list_of_row]
        hessian = (centred.T * (given * shares[list_of_row])) @ centred
        return -shares @ np.log(earned), ((given - wanted) * shares[list_of_row]) @ values, hessian

    variances = shares @ np.array([own.var(0) for own in np.split(values, firsts[1:])])
    if start is None:
        return _minimised(loss, np.zeros(len(variances)), _ORDER_PENALTY * variances, variances)
    return _minimised(loss, np.array(start), _REFIT_PENALTY / total * np.maximum(variances, _LEAST_SIZE), variances)


def score_weights(rows: Sequence[Values], targets: Values, weights: Values, start: Values | None = None) -> list[float]:
    """Logistic regression, whose constant comes last. `weights` and `start` are as in `order_weights`."""
    values, wanted = np.array([[*row, 1] for row in rows], np.float64), np.array(targets, np.float64)
    shares = np.array(weights) / sum(weights)

    def loss(fitted: Floats) -> tuple[float, Floats, Floats]:
        logits = values @ fitted
        given = 0.5 + np.tanh(logits / 2) / 2
        hessian = (values.T * (shares * given * (1 - given))) @ values
        return shares @ (np.logaddexp(0, logits) - wanted * logits), (shares * (given - wanted)) @ values, hessian

    sizes = shares @ values**2
    if start is None:
        variances = shares @ (values - shares @ values) ** 2
        return _minimised(loss, np.zeros(len(sizes)), _SCORE_PENALTY * variances, sizes)
    return _minimised(loss, np.array(start), _REFIT_PENALTY / sum(weights) * np.maximum(sizes, _LEAST_SIZE), sizes)


def _minimised(loss: Loss, start: Floats, penalties: Floats, sizes: Floats) -> list[float]:
    """A value that says nothing, and so has no size, keeps the weight that it starts with."""

    def penalised(weights: Floats) -> tuple[float, Floats, Floats]:
        (value, gradient, hessian), moved = loss(weights), weights - start
        return float(value + penalties @ moved**2), gradient + 2 * penalties * moved, hessian + np.diag(2 * penalties)

    is_free, weights = sizes > _TOLERANCE, start.astype(np.float64)
    for _ in range(_STEPS):
        (value, gradient, hessian), step = penalised(weights), np.zeros(len(weights))
        step[is_free] = np.linalg.lstsq(hessian[np.ix_(is_free, is_free)], gradient[is_free], rcond=None)[0]
        trials = (weights - step / 2**halvings for halvings in range(_HALVINGS))
        better = next((trial for trial in trials if penalised(trial)[0] < value - _TOLERANCE), None)
        if better is None:
            break
        weights = better
    return [round(weight, 2) + 0.0 for weight in weights.tolist()]
