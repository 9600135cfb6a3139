"""Tidy constants under noise: 1/2 or pi in place of a decimal, where the data supports it."""

import math

import numpy as np

from editsr_jax.answer.constants import Data, refitted, uncertainty
from editsr_jax.trees.node import Node
from editsr_jax.trees.numbers import plainest_near
from editsr_jax.trees.places import changed, values_at

# Some tidy number is near any decimal. The number 1 needs this relative error or less, and one
# of cost c needs c**1.5 times less. Under 1% of arbitrary constants then pass for tidy.
_COARSEST = 0.005
_MOST_DEVIATIONS = 4.5


def _support(value: float, share: float) -> tuple[float, float] | None:
    """The log odds for the plainest number near a constant with this relative error; and it."""
    if not share or not (tidy := plainest_near(value, _MOST_DEVIATIONS * share)):
        return None
    precision = math.log(_COARSEST / (share * tidy.cost**1.5))
    deviations = (value / float(tidy) - 1) / share
    odds = min(precision, precision + 2 - deviations**2 / 2)
    return (odds, float(tidy)) if odds > 0 else None


def snapped(node: Node, data: Data) -> Node:
    """Fix one constant at a time, the best supported first, and fit the others again."""

    def error(node: Node) -> float:
        return float(np.sum(data.residual(node) ** 2))

    while True:
        spread = uncertainty(node, data)
        # The data says nothing of a redundant constant, as in log(c*x) + d.
        options = [(math.inf, np.sign(*values_at(node, [p])), p) for p in spread.redundant]
        values = values_at(node, spread.places)
        for place, value, share in zip(spread.places, values, spread.relative_errors, strict=True):
            if place[1] == 0 and (support := _support(value, share)):
                options.append((*support, place))
        trials = (refitted(changed(node, [p], [v]), data) for _, v, p in sorted(options)[::-1])
        allowed = error(node) * (1 + _MOST_DEVIATIONS**2 / len(data.y))
        if not (tidier := next((trial for trial in trials if error(trial) <= allowed), None)):
            return node
        node = tidier
