"""Evidence from a formula's constants. A law's are often 1, 1/2 or pi; an impostor's are not."""

import math
from fractions import Fraction

import numpy as np

from editsr_jax.answer.constants import Data, uncertainty
from editsr_jax.trees.node import Node, walk
from editsr_jax.trees.numbers import plainest_near
from editsr_jax.trees.operators import POWERS, is_simple
from editsr_jax.trees.places import values_at

# A constant that is 1 to within this relative error is as likely to be 1 as to be anything else.
_EVEN_ODDS = 0.5
_RARITY = 1.5  # The odds of a tidy number fall with this power of its cost.
_MOST_DEVIATIONS = 3.0


def plainness(node: Node, data: Data) -> float:
    """Log odds that a formula, in the user's units, is a law."""
    exponents = [p for _, n in walk(node) for p in ([n.value] if n.op in POWERS else n.powers)]
    return _tidiness(node, data) - sum(map(_rarity, filter(is_simple, exponents)))


def _rarity(exponent: float) -> float:
    """Some fraction is near any fitted exponent, but laws have few besides 1/2, 1 and 2."""
    top, bottom = Fraction(abs(exponent)).limit_denominator(12).as_integer_ratio()
    return 2 * math.log(top * bottom) if top * bottom > 2 else 0.0


def _tidiness(node: Node, data: Data) -> float:
    """Each constant is judged given that the plainer ones are tidy."""
    spread = uncertainty(node, data)
    values, covariance = values_at(node, spread.places), spread.influence @ spread.influence.T
    left, nats = {*range(len(values))}, 0.0

    def support(k: int) -> tuple[float, int, float]:
        share = math.sqrt(max(covariance[k, k], 1e-24))
        tidy = plainest_near(values[k], _MOST_DEVIATIONS * share) if share < _EVEN_ODDS else None
        if not tidy:
            return -math.inf, k, 0.0
        change = float(tidy) / values[k] - 1
        odds = math.log(_EVEN_ODDS / share / tidy.cost**_RARITY) - (change / share) ** 2 / 2
        return odds, k, change

    while left and (best := max(map(support, left)))[0] > 0:
        odds, k, change = best
        response = covariance[k] / max(covariance[k, k], 1e-24)
        values = values * (1 + change * response)
        covariance = covariance - np.outer(response, covariance[k])
        left.remove(k)
        nats += odds
    return nats
