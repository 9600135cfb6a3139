"""What residuals say of the noise: how it grows with the target, and which rows stray."""

import math
from operator import itemgetter

import numpy as np

from editsr_jax.search.engine import Engine
from editsr_jax.search.objective import (
    Objective,
    description_length,
    make_objective,
    weighted_objective,
)
from editsr_jax.search.refinement import refit
from editsr_jax.search.residuals import Neighbours
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node

# Where relative noise takes over from absolute noise, in multiples of the typical target.
_CROSSOVERS = (100, 10, 3, 1, 0.3, 0.03, 1e-3, 1e-6)
# Errors are taken as absolute, and every row as sound, unless the data says otherwise.
_RELATIVE_NATS, _OUTLIER_NATS = 4.0, 4.0
_STRAY_DEVIATIONS = 4.5
_ROWS_PER_OUTLIER = 7
_FEWEST_ROWS = 15
_ROUNDS = 3
_GROSS = 0.3  # Of the target, or of its typical size.


def _outliers(errors: np.ndarray, neighbours: Neighbours) -> np.ndarray:
    """Rows far off the formula. If their neighbours are off too, the formula is to blame."""
    deviation = 1.48 * np.median(errors) + 1e-13 * errors.max()
    strays = np.flatnonzero(errors > _STRAY_DEVIATIONS * deviation)
    strays = strays[np.argsort(-errors[strays])][: len(errors) // _ROWS_PER_OUTLIER]
    around = errors[neighbours.nearest[strays[strays < len(neighbours.nearest)]]]
    is_shared = around.size and np.median(around) > 2 * deviation
    return strays[:0] if is_shared or len(errors) < _FEWEST_ROWS else strays


def noise_objective(table: Table, node: Node, neighbours: Neighbours, num_rows: int) -> Objective:
    """The weights under which the formula's residuals have the shortest description."""
    table = table.rows(slice(num_rows))
    predicted = np.nan_to_num(evaluate(node, table.X, table.signed))
    residual, count = np.abs(table.y - predicted), len(table.y)
    typical = np.median(np.abs(predicted)) or 1
    options = []
    for crossover in (math.inf, *_CROSSOVERS):
        weight = np.sqrt(table.weight) / np.hypot(1, predicted / (crossover * typical))
        nats = _RELATIVE_NATS * (crossover < math.inf)
        choices = [(weight, nats)]
        if len(strays := _outliers(residual * weight, neighbours)):
            # A stray row must be named, and its value stated as coarsely as it errs.
            each = np.log(residual[strays] * count**1.5 / len(strays)) + 1
            is_sound = np.isin(np.arange(count), strays, invert=True)
            choices.append((weight * is_sound, nats + _OUTLIER_NATS + each.sum()))
        for weight, nats in choices:
            kept = weight[weight > 0]
            error = np.sum((weight * residual) ** 2) + 1e-300
            length = len(kept) / 2 * math.log(error) - np.log(kept).sum() + nats
            options.append((length, weight, crossover < math.inf, nats))
    _, weight, is_relative, nats = min(options, key=itemgetter(0))
    return weighted_objective(table, weight / np.linalg.norm(weight * table.y), is_relative, nats)


def fit_noise(
    engine: Engine, table: Table, neighbours: Neighbours, nodes: list[Node], num_rows: int
) -> tuple[Objective, Node]:
    """The weights and the formula that together describe the table most briefly."""

    def fitted(objective: Objective, nodes: list[Node]) -> tuple[float, Objective, Node]:
        fits = refit(engine, objective, table.signed, nodes)
        lengths = [(description_length(fit, objective), fit.node) for fit in fits]
        length, node = min(lengths, key=itemgetter(0), default=(math.inf, nodes[0]))
        return length, objective, node

    options = [fitted(make_objective(table, num_rows, is_relative=False), nodes)]
    # Each set of weights confirms the fit that it made, so there are two starts.
    for node in () if table.is_weighted else (options[0][2], nodes[0]):
        for _ in range(_ROUNDS):
            objective = noise_objective(table, node, neighbours, num_rows)
            if not objective.is_relative and objective.weight.all():
                break
            options.append(fitted(objective, [node]))
            node = options[-1][2]
    return min(options, key=itemgetter(0))[1:]


def gross_errors(node: Node, table: Table, objective: Objective) -> np.ndarray:
    """Of a formula that is not yet right, only these outliers can be told from its own faults."""
    table = table.rows(slice(len(objective.weight)))
    predicted = evaluate(node, table.X, table.signed)
    scale = np.abs(predicted) + np.median(np.abs(predicted))
    return (objective.weight == 0) & (np.abs(table.y - predicted) > _GROSS * scale)
