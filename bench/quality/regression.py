"""The two small models behind the search's order and the score, fitted with a penalty that ignores units."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

Values = Sequence[float]

_ORDER_PENALTY, _SCORE_PENALTY = 0.01, 0.004


def order_weights(lists: Sequence[tuple[Sequence[Values], Values, float]]) -> list[float]:
    """A softmax over each list of rows should fall on those with gain. Each list has its rows, gains and weight."""
    kept = [one for one in lists if any(one[1])]
    rows, gains = (pad_sequence([_tensor(one[part]) for one in kept], batch_first=True) for part in (0, 1))
    is_real = pad_sequence([torch.ones(len(one[1]), dtype=torch.bool) for one in kept], batch_first=True)
    shares = _tensor([one[2] for one in kept]) / sum(one[2] for one in kept)
    variances = shares @ torch.stack([_tensor(one[0]).var(0, correction=0) for one in kept])

    def loss(weights: Tensor) -> Tensor:
        logs = (rows @ weights).masked_fill(~is_real, -1e9).log_softmax(1)
        return -shares @ (logs + gains.log()).logsumexp(1) + _ORDER_PENALTY * variances @ weights**2

    return _minimised(loss, variances)


def score_weights(rows: Sequence[Values], targets: Values, weights: Values) -> list[float]:
    """Logistic regression. Its constant comes last."""
    values, shares = _tensor([[*row, 1] for row in rows]), _tensor(weights) / sum(weights)
    variances = shares @ (values - shares @ values) ** 2

    def loss(fitted: Tensor) -> Tensor:
        errors = torch.binary_cross_entropy_with_logits(values @ fitted, _tensor(targets), reduction=0)
        return shares @ errors + _SCORE_PENALTY * variances @ fitted**2

    return _minimised(loss, shares @ values**2)


def _minimised(loss: Callable[[Tensor], Tensor], sizes: Tensor) -> list[float]:
    """A value that says nothing, and so has no size, gets no weight."""
    scales = torch.where(sizes > 1e-9, sizes.rsqrt(), 0)
    scaled = torch.zeros_like(sizes, requires_grad=True)
    optimizer = torch.optim.LBFGS([scaled], max_iter=200, line_search_fn="strong_wolfe")

    def step() -> float:
        optimizer.zero_grad()
        (value := loss(scaled * scales)).backward()
        return value.item()

    optimizer.step(step)
    return [round(weight, 2) + 0.0 for weight in (scaled * scales).tolist()]


def _tensor(values: object) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)
