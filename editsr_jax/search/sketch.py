"""A few rows that speak for many noisy ones.

Drafts and edits are tried on SCREENED_ROWS, which noise would drown. So all the rows are first
projected on a space of smooth functions around the best formulas. That keeps most of what tells
one formula from another, and little of the noise.
"""

import random
from itertools import combinations_with_replacement, count, islice
from typing import NamedTuple

import numpy as np

from editsr_jax.search.moves.dictionary import SCREENED_ROWS
from editsr_jax.search.objective import Objective, weighted_objective
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, columns_of

_HIGHEST_DEGREE = 12
_DIMENSIONS = (20, 100)
_DIMENSIONS_PER_SHARPNESS = 25


class Sketch(NamedTuple):
    table: Table
    objective: Objective


def _polynomials(X: np.ndarray, most: int, rng: random.Random) -> list[np.ndarray]:
    """Of the lowest degrees, in the columns or their logarithms."""
    axes = np.where((X.min(axis=0) > 0) & (rng.random() < 0.7), np.log(np.abs(X)), X)
    z = list((2 * (axes - axes.min(axis=0)) / (np.ptp(axes, axis=0) + 1e-300) - 1).T)
    rng.shuffle(z)
    degrees = islice(count(1), _HIGHEST_DEGREE)
    monomials = (m for d in degrees for m in combinations_with_replacement(range(len(z)), d))
    products: dict[tuple[int, ...], np.ndarray] = {(): np.ones(len(X))}
    for monomial in islice(monomials, most):
        products[monomial] = products[monomial[:-1]] * z[monomial[-1]]
    return list(products.values())


def first_rows(table: Table, objective: Objective, sharpness: float = 1.0) -> Sketch:
    weight = objective.weight[:SCREENED_ROWS]
    weight = weight / np.linalg.norm(weight * table.y[:SCREENED_ROWS])
    few = weighted_objective(table, weight, objective.is_relative)
    return Sketch(table, few._replace(sharpness=sharpness))


def make_sketch(
    table: Table, objective: Objective, formulas: list[Node], rng: random.Random
) -> Sketch:
    table, weight = table.rows(slice(len(objective.weight))), objective.weight
    fits = np.nan_to_num([evaluate(node, table.X, table.signed) for node in formulas])
    used = sorted({j for node in formulas for j in columns_of(node)})
    X = table.X[:, used] if used and rng.random() < 0.7 else table.X
    shapes = np.array(_polynomials(X, min(rng.randint(*_DIMENSIONS), len(X) // 5), rng))
    # What a formula lacks may scale with it, or be added to it.
    major, minor = (fits[0], 1.0) if rng.random() < 0.75 else (1.0, fits[0])
    basis = np.vstack([fits, major * shapes, minor * shapes[: len(shapes) // 4]])
    basis /= np.linalg.norm(basis * weight, axis=1, keepdims=True) + 1e-300
    weighted = basis * weight
    gram = weighted @ weighted.T + 1e-9 * np.eye(len(basis))
    correction = np.linalg.solve(gram, weighted @ (weight * (table.y - fits[0])))
    smoothed = table._replace(y=fits[0] + correction @ basis)
    return first_rows(smoothed, objective, max(len(basis) / _DIMENSIONS_PER_SHARPNESS, 1))
