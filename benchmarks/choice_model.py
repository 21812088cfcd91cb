"""A multinomial logistic regression for choosing among candidates, such as an app's tools, by their features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from sklearn.feature_extraction import DictVectorizer

MOST_STEPS = 500


@dataclass(frozen=True)
class Choice:
    """The `features` of each candidate, and which of those are `right`."""

    source: str
    features: list[dict[str, float]]
    right: list[bool]
    weight: float = 1.0

    def scores(self, weights: dict[str, float]) -> list[float]:
        return [sum(weights.get(name, 0) * value for name, value in own.items()) for own in self.features]


def fit(choices: Iterable[Choice], ridge: float) -> dict[str, float]:
    """The choices are gone through once, since the features of many would not fit in memory."""
    rights, counts = [], []

    def candidates():
        for choice in choices:
            rights.append(choice.right)
            counts.append(choice.weight)
            yield from choice.features

    table = DictVectorizer()
    rows = table.fit_transform(candidates())
    right = np.concatenate(rights)
    sizes = list(map(len, rights))
    starts = np.cumsum([0, *sizes[:-1]])

    def loss_and_slope(weights):
        shares = np.exp(rows @ weights)
        whole, of_the_right = np.add.reduceat(shares, starts), np.add.reduceat(shares * right, starts)
        errors = shares * (np.repeat(counts / whole, sizes) - right * np.repeat(counts / of_the_right, sizes))
        return counts @ np.log(whole / of_the_right) + ridge * weights @ weights / 2, rows.T @ errors + ridge * weights

    start = np.zeros(rows.shape[1])
    best = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options={"maxiter": MOST_STEPS})
    return dict(zip(table.feature_names_, best.x.tolist(), strict=True))
