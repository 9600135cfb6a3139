"""The table as the search sees it: a shuffled sample of the rows, free of units."""

from typing import NamedTuple

import numpy as np

from editsr_jax.fitting.rows import MAX_ROWS, typical_magnitude
from editsr_jax.search.columns import select_columns
from editsr_jax.trees.canonical import Signed
from editsr_jax.trees.operators import MAX_VARIABLES


class Table(NamedTuple):
    X: np.ndarray  # The user's columns `columns`, each divided by its `x_scale`.
    y: np.ndarray  # The user's target, divided by `y_scale`.
    columns: np.ndarray
    x_scale: np.ndarray
    y_scale: float
    signed: Signed


def make_table(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Table:
    sample = rng.choice(len(X), min(len(X), MAX_ROWS), replace=False)
    X, y = X[sample], y[sample]
    columns = select_columns(X, y)
    X = X[:, columns]
    x_scale, y_scale = typical_magnitude(X), float(typical_magnitude(y))
    signed = (*(X.min(axis=0) < 0).tolist(), *[False] * (MAX_VARIABLES - len(columns)))
    return Table(X / x_scale, y / y_scale, columns, x_scale, y_scale, signed)
