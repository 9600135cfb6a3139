"""What a search minimises: a weighted error on some of the rows, traded against size."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from editsr_jax.fitting.rows import Rows, to_rows
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.table import Table
from editsr_jax.trees.node import Node

NATS_PER_SIZE = 0.8


class Candidate(NamedTuple):
    """A canonical formula with fitted constants."""

    node: Node
    loss: float
    size: int
    num_constants: int

    @property
    def is_surely_exact(self) -> bool:
        """A long series can come within EXACT_LOSS too, but seldom within rounding error."""
        return self.loss <= EXACT_LOSS * (1 if self.size < 25 else 1e-4)


def log_error(loss: Any) -> Any:
    """Log odds, so that progress shows even while most of the target is unexplained."""
    loss = np.clip(loss, EXACT_LOSS, None)
    return np.log(loss / np.maximum(1 - loss, 0.01)) / 2


class Objective(NamedTuple):
    """Weights are scaled so that the loss of the formula `0` is 1."""

    rows: Rows
    weight: np.ndarray  # For each row in use: the first ones of the table.
    is_relative: bool
    nats: float  # What the weights add to a description.
    sharpness: float = 1.0  # Where most of a loss is noise, a small fall in it means much.

    @property
    def num_rows(self) -> int:
        """Outliers have no weight, and do not count."""
        return int(np.count_nonzero(self.weight))


def make_objective(
    table: Table, num_rows: int, is_relative: bool, is_sound: np.ndarray | None = None
) -> Objective:
    """A relative objective expects errors in proportion to the target, except near zero."""
    y, is_relative = table.y[:num_rows], is_relative and not table.is_weighted
    # Where the target changes sign, small values come from large terms that cancel.
    floor = (np.median(np.abs(y)) or 1) * (0.5 if y.min() * y.max() > 0 else 3)
    weight = 1 / (np.abs(y) + floor) if is_relative else np.ones(len(y))
    weight *= np.sqrt(table.weight[:num_rows] / table.weight.max())
    weight *= 1 if is_sound is None else is_sound[:num_rows]
    weight /= np.linalg.norm(weight * y) or 1
    return weighted_objective(table, weight, is_relative)


def weighted_objective(
    table: Table, weight: np.ndarray, is_relative: bool, nats: float = 0.0
) -> Objective:
    rows = jax.device_put(to_rows(table.X[: len(weight)], table.y[: len(weight)], weight))
    return Objective(rows, weight, is_relative, nats - float(np.log(weight[weight > 0]).sum()))


def description_length(candidate: Candidate, objective: Objective) -> float:
    """Nats to state the formula, its constants and its residuals.

    A constant costs as many digits as the fit is precise, so one that only absorbs a row gains
    nothing. Lengths under different weights are comparable.
    """
    num_rows = objective.num_rows
    spare_rows = num_rows - candidate.num_constants
    if spare_rows < min(2, num_rows - 1):
        return math.inf
    variance = max(candidate.loss, EXACT_LOSS) * num_rows / max(spare_rows, 1)
    residuals = spare_rows / 2 * math.log(variance) + objective.nats
    return residuals + NATS_PER_SIZE * candidate.size
