"""The constants of a formula as it is printed: how well the data fixes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from editsr_jax.search.objective import Objective
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import Signed
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node
from editsr_jax.trees.numbers import is_tidy
from editsr_jax.trees.places import Place, changed, printed_places, values_at

_STEP = 1e-6
_REDUNDANT = 1e-7


class Data(NamedTuple):
    """Rows in the user's units, with the weights of their errors."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    signed: Signed

    def residual(self, node: Node) -> np.ndarray:
        return self.weight * (self.y - evaluate(node, self.X, self.signed))


def without_outliers(table: Table, objective: Objective) -> tuple[Table, Objective]:
    sound = np.flatnonzero(objective.weight)
    return table.rows(sound), objective._replace(weight=objective.weight[sound])


def in_user_units(table: Table, objective: Objective) -> Data:
    table, objective = without_outliers(table, objective)
    weight = objective.weight / table.y_scale
    return Data(table.X * table.x_scale, table.y * table.y_scale, weight, table.signed)


def sensitivities(node: Node, places: Sequence[Place], X: np.ndarray, signed: Signed) -> np.ndarray:
    """[rows, places]: the formula's derivative by the logarithm of each constant."""
    columns = np.zeros((len(X), len(places)))
    for k, (place, value) in enumerate(zip(places, values_at(node, places), strict=True)):
        up, down = (changed(node, [place], [value * (1 + step)]) for step in (_STEP, -_STEP))
        columns[:, k] = (evaluate(up, X, signed) - evaluate(down, X, signed)) / (2 * _STEP)
    return np.where(np.isfinite(columns), columns, 0)


class Uncertainty(NamedTuple):
    places: list[Place]  # The constants that are neither tidy nor redundant.
    redundant: list[Place]
    influence: np.ndarray  # [places, rows]: each row's pull on each constant, relative to it.
    leverage: np.ndarray
    step: np.ndarray  # The relative change that would lower the error most.

    @property
    def relative_errors(self) -> np.ndarray:
        return np.linalg.norm(self.influence, axis=1)

    def of_prediction(self, node: Node, X: np.ndarray, signed: Signed) -> np.ndarray:
        """The variance of the formula's value at each point."""
        slopes = sensitivities(node, self.places, X, signed)
        return np.sum(slopes @ (self.influence @ self.influence.T) * slopes, axis=1)


def uncertainty(node: Node, data: Data) -> Uncertainty:
    """By the sandwich estimator HC3 (MacKinnon and White, 1985), which trusts no model of noise."""
    shown = printed_places([node])
    fitted = [
        p for p, value in zip(shown, values_at(node, shown), strict=True) if not is_tidy(value)
    ]
    jacobian = sensitivities(node, fitted, data.X, data.signed) * data.weight[:, None]
    novelty = np.abs(np.diag(np.linalg.qr(jacobian, mode="r")))
    is_free = np.zeros(len(fitted), bool)
    is_free[: len(novelty)] = (
        novelty > _REDUNDANT * np.linalg.norm(jacobian, axis=0)[: len(novelty)]
    )
    basis, triangle = np.linalg.qr(jacobian[:, is_free])
    inverse, leverage = np.linalg.solve(triangle, basis.T), np.sum(basis**2, axis=1).clip(max=0.999)
    free, redundant = ([fitted[k] for k in np.flatnonzero(kind)] for kind in (is_free, ~is_free))
    residual = data.residual(node)
    return Uncertainty(
        free, redundant, inverse * residual / (1 - leverage), leverage, inverse @ residual
    )


def refitted(node: Node, data: Data) -> Node:
    """Gauss-Newton steps for the constants that are not tidy, from a fit that is nearly done."""
    for _ in range(3):
        spread = uncertainty(node, data)
        node = changed(node, spread.places, values_at(node, spread.places) * (1 + spread.step))
    return node
