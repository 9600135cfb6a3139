"""Checks on a formula beyond its error: is what it leaves noise, and is it tame between rows?"""

from typing import NamedTuple

import numpy as np

from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node

_TESTED_ROWS = 512
_NEIGHBOURS = 3
_NOISY_CORRELATION = 0.25
_POINTS_BETWEEN = 2048
_GAUSSIAN_NATS = (np.log(2 * np.pi) + 1) / 2
_STUDENT_NORMALISER = np.log(np.pi * np.sqrt(3) / 2)  # For 3 degrees of freedom.


class Neighbours(NamedTuple):
    nearest: np.ndarray  # [rows, neighbours], for the first rows of the table.
    between: np.ndarray  # Points on the segments that join rows to their neighbours.


def find_neighbours(table: Table) -> Neighbours:
    X = table.X[:_TESTED_ROWS]
    z = np.argsort(np.argsort(X, axis=0), axis=0).astype(np.float32)
    distance = np.sum(z**2, axis=1)[None] - 2 * z @ z.T
    np.fill_diagonal(distance, np.inf)
    count = min(_NEIGHBOURS, len(X) - 1)
    nearest = np.argpartition(distance, count - 1, axis=1)[:, :count]
    share = np.linspace(0, 1, max(_POINTS_BETWEEN // max(nearest.size, 1), 1) + 2)[
        1:-1, None, None, None
    ]
    between = X[:, None] + share * (X[nearest] - X[:, None])
    return Neighbours(nearest, between.reshape(-1, X.shape[1]))


def _correlation(residual: np.ndarray, neighbours: Neighbours) -> float:
    ranks = np.argsort(np.argsort(residual[:_TESTED_ROWS]))
    ranks = ranks - ranks.mean()
    if not neighbours.nearest.size:
        return 0.0
    return float(np.mean(ranks[:, None] * ranks[neighbours.nearest]) / np.var(ranks))


def structure_score(residual: np.ndarray, neighbours: Neighbours) -> float:
    """How alike neighbouring rows' residuals are, in standard deviations of chance."""
    # Most pairs of neighbours are listed twice, once from each end.
    return _correlation(residual, neighbours) * (neighbours.nearest.size / 2) ** 0.5


def is_mostly_noise(node: Node, table: Table, neighbours: Neighbours) -> bool:
    table = table.rows(slice(_TESTED_ROWS))
    residual = table.y - evaluate(node, table.X, table.signed)
    return _correlation(residual, neighbours) < _NOISY_CORRELATION


def looks_like_noise(node: Node, table: Table, weight: np.ndarray, neighbours: Neighbours) -> bool:
    """Do neighbouring rows have unrelated residuals, and is most of the target explained?"""
    table = table.rows(slice(_TESTED_ROWS))
    residual = table.y - evaluate(node, table.X, table.signed)
    sound = np.flatnonzero(weight[:_TESTED_ROWS])
    is_explained = np.var(residual[sound]) <= 0.5 * np.var(table.y[sound])
    return bool(is_explained and structure_score(residual, neighbours) < 2.5)


def outlier_discount(node: Node, table: Table, weight: np.ndarray) -> float:
    """Nats saved by coding the residuals as Student's t in place of Gaussian, if any.

    A formula then gains little from terms that chase a few stray rows.
    """
    X, y = table.X[: len(weight)], table.y[: len(weight)]
    squares = (weight * (y - evaluate(node, X, table.signed)))[weight > 0] ** 2
    mean = squares.mean()
    if not 0 < mean < np.inf:
        return 0.0
    # A few tiny residuals are no sign of a tiny scale: fitted constants can make them.
    scales = np.array([[0.5], [0.25], [0.1], [0.04]])
    student = np.log(scales[:, 0]) / 2 + 2 * np.mean(
        np.log1p(squares / (3 * mean * scales)), axis=1
    )
    return len(squares) * max(_GAUSSIAN_NATS - _STUDENT_NORMALISER - student.min(), 0.0)


def is_tame(node: Node, table: Table, neighbours: Neighbours) -> bool:
    """Is the formula defined between neighbouring rows, and no wilder there than the data?"""
    values = evaluate(node, neighbours.between, table.signed)
    low, high = table.y.min(), table.y.max()
    return bool(np.all(np.abs(values - (low + high) / 2) <= 1.5 * (high - low) + 1e-9))
