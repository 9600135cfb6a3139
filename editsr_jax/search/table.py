"""The table as the search sees it: a shuffled sample of the rows, free of units."""

from typing import NamedTuple

import numpy as np

from editsr_jax.fitting.rows import MAX_ROWS, typical_magnitude
from editsr_jax.search.columns import select_columns
from editsr_jax.trees.canonical import Signed
from editsr_jax.trees.operators import per_column

MIN_ROWS = 3
MAX_COLUMNS = 1000

_NARROW = 1e-3


class Table(NamedTuple):
    X: np.ndarray  # The user's columns `columns`, less their `origin`, divided by `x_scale`.
    y: np.ndarray  # The user's target, divided by `y_scale`.
    columns: np.ndarray
    origin: np.ndarray
    x_scale: np.ndarray
    y_scale: float
    signed: Signed
    has_zero: tuple[bool, ...]  # Also true past the last column: no leaf may take those up.


def _origin(column: np.ndarray) -> float:
    """Zero, or a round number just below a column that barely varies, as timestamps do."""
    span = np.ptp(column)
    if not 0 < span < _NARROW * np.abs(column).min():
        return 0.0
    step = 10.0 ** np.ceil(np.log10(span))
    return float(f"{np.floor(column.min() / step) * step:.15g}")


def make_table(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Table:
    if len(X) < MIN_ROWS:
        raise ValueError(
            f"a search needs at least {MIN_ROWS} complete rows, but there are {len(X)}"
        )
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"a search takes at most {MAX_COLUMNS} columns, but there are {X.shape[1]}"
        )
    sample = rng.choice(len(X), min(len(X), MAX_ROWS), replace=False)
    X, y = X[sample], y[sample]
    columns = select_columns(X, y)
    origin = np.array([_origin(column) for column in X[:, columns].T])
    X = X[:, columns] - origin
    x_scale, y_scale = typical_magnitude(X), float(typical_magnitude(y))
    signed = per_column(X.min(axis=0) < 0, padding=False)
    has_zero = per_column(np.any(X == 0, axis=0), padding=True)
    return Table(X / x_scale, y / y_scale, columns, origin, x_scale, y_scale, signed, has_zero)
