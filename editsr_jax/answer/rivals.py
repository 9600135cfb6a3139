"""Formulas that the data cannot tell from the chosen one, and a measurement that could."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from editsr_jax.answer.choice import Part
from editsr_jax.answer.constants import Data, in_user_units, uncertainty
from editsr_jax.answer.records import Equation, Rival
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, columns_of

_MOST_RIVALS = 3
_MOST_TRIED = 6
_POINTS = 400
_GROWTHS = (0, 0.3, 1, 3, 10)  # How far beyond the data to look, the nearest first.
_DECISIVE = 4.0  # Standard deviations.


def _points(X: np.ndarray, growth: float) -> np.ndarray:
    """Random points in a box around the data. Positive columns stay positive."""
    low, high = X.min(axis=0), X.max(axis=0)
    u = np.random.default_rng(0).uniform(-0.1, 1.1, (_POINTS, len(low))).clip(0, 1)
    geometric = low / (1 + growth) * (high / low * (1 + growth) ** 2) ** u
    linear = low + (high - low) * (u * (1 + 2 * growth) - growth * (low < 0))
    return np.where(low > 0, geometric, linear)


def _noise(node: Node, data: Data, values: np.ndarray, is_relative: bool) -> np.ndarray:
    """The likely error of a new measurement: that of the rows with a similar target."""
    order = np.argsort(np.abs(data.y))
    sizes, errors = np.abs(data.y)[order], np.std(data.residual(node)) / data.weight[order]
    beyond = np.maximum(np.abs(values) / sizes[-1], 1) if is_relative else 1
    return np.interp(np.abs(values), sizes, errors) * beyond


def _separate(chosen: Equation, other: Equation, part: Part) -> Rival | None:
    """None if the two never differ by more than their own uncertainty, even far away."""
    data, nodes = in_user_units(*part), (chosen.formula.node, other.formula.node)
    spreads = {node: uncertainty(node, data) for node in nodes}
    for growth in _GROWTHS:
        points = _points(data.X, growth)
        ours, theirs = (evaluate(node, points, data.signed) for node in nodes)
        variance = _noise(nodes[0], data, ours, part.objective.is_relative) ** 2
        variance += sum(s.of_prediction(node, points, data.signed) for node, s in spreads.items())
        score = np.nan_to_num(np.abs(ours - theirs) / np.sqrt(variance), nan=0, posinf=0)
        if score[best := score.argmax()] > _DECISIVE:
            used, table = sorted({*columns_of(nodes[0]), *columns_of(nodes[1])}), part.table
            point = {int(table.columns[j]): float(points[best, j] + table.origin[j]) for j in used}
            return Rival(other, point, (float(ours[best]), float(theirs[best])))
    return None


def find_rivals(chosen: Equation, runners_up: Iterable[Equation], part: Part) -> list[Rival]:
    """With groups of rows, the measurement is for the first group, which is `part`."""
    rivals = (_separate(chosen, other, part) for other in islice(runners_up, _MOST_TRIED))
    return list(islice(filter(None, rivals), _MOST_RIVALS))
