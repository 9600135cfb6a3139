"""The table as the search sees it: a shuffled sample of the rows, free of units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from editsr_jax.fitting.rows import MAX_ROWS, typical_magnitude
from editsr_jax.search.columns import select_columns
from editsr_jax.search.knowledge.records import Knowledge
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.trees.canonical import Signed
from editsr_jax.trees.operators import per_column

MIN_ROWS = 3
MAX_COLUMNS = 1000
MAX_GROUPS = 500

_NARROW = 1e-3


class Table(NamedTuple):
    X: np.ndarray  # The user's columns `columns`, less their `origin`, divided by `x_scale`.
    y: np.ndarray  # The user's target, divided by `y_scale`.
    weight: np.ndarray  # Of each row's squared error: the user's, summed over repeated rows.
    group: np.ndarray
    is_weighted: bool  # By the user, who has thereby said how errors scale.
    columns: np.ndarray
    origin: np.ndarray
    x_scale: np.ndarray
    y_scale: float
    signed: Signed
    has_zero: tuple[bool, ...]  # Also true past the last column: no leaf may take those up.

    def rows(self, which: np.ndarray | slice) -> "Table":
        by_row = {name: getattr(self, name)[which] for name in ("X", "y", "weight", "group")}
        return self._replace(**by_row)

    def unit_of(self, powers: Sequence[float]) -> float:
        """The coefficient with which a power product has its value in the user's units."""
        return float(np.exp(np.dot(powers[: len(self.x_scale)], np.log(self.x_scale))))

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weight))

    def variance(self, values: np.ndarray) -> float:
        return self.mean((values - self.mean(values)) ** 2) if np.ptp(values) else 0.0

    def r_squared(self, mean_squared_error: float) -> float:
        spread = self.variance(self.y)
        return 1 - mean_squared_error / spread if spread else float(mean_squared_error < EXACT_LOSS)


def as_table(X: np.ndarray, y: np.ndarray) -> Table:
    """Rows that are already shuffled and free of units."""
    by_row, count = (X, y, np.ones(len(y)), np.zeros(len(y), int)), X.shape[1]
    scales = np.arange(count), np.zeros(count), np.ones(count), 1.0
    signed = per_column(X.min(axis=0) < 0, padding=False)
    return Table(*by_row, False, *scales, signed, per_column(np.any(X == 0, axis=0), padding=True))


def _origin(column: np.ndarray) -> float:
    """Zero, or a round number just below a column that barely varies, as timestamps do."""
    span = np.ptp(column)
    if not 0 < span < _NARROW * np.abs(column).min():
        return 0.0
    step = 10.0 ** np.ceil(np.log10(span))
    return float(f"{np.floor(column.min() / step) * step:.15g}")


def _sample(group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At most MAX_ROWS rows. Large groups give up theirs first."""
    if len(group) <= MAX_ROWS or not group.any():
        return rng.choice(len(group), min(len(group), MAX_ROWS), replace=False)
    rows = rng.permutation(len(group))
    rows = rows[np.argsort(group[rows], kind="stable")]
    place_in_group = np.arange(len(rows)) - np.searchsorted(group[rows], group[rows])
    return rows[np.argsort(place_in_group, kind="stable")[:MAX_ROWS]]


def _distinct(rows: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A repeated row is no more evidence for a formula than one, so it only adds its weight."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], np.bincount(which, weight)


def check_size(X: np.ndarray) -> None:
    if len(X) < MIN_ROWS:
        raise ValueError(
            f"a search needs at least {MIN_ROWS} complete rows, but there are {len(X)}"
        )
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"a search takes at most {MAX_COLUMNS} columns, but there are {X.shape[1]}"
        )


def make_table(X: np.ndarray, y: np.ndarray, knowledge: Knowledge, seed: int) -> Table:
    check_size(X)
    group = np.zeros(len(y), int) if knowledge.groups is None else knowledge.groups
    sample = _sample(group, np.random.default_rng(seed))
    weight = np.ones(len(sample)) if knowledge.weights is None else knowledge.weights[sample]
    rows, weight = _distinct(np.column_stack([X[sample], y[sample], group[sample]]), weight)
    order = np.random.default_rng(seed).permutation(len(rows))
    X, y, group = rows[order, :-2], rows[order, -2], rows[order, -1].astype(int)

    columns = select_columns(X, y, knowledge.named_columns)
    origin = np.array([_origin(column) for column in X[:, columns].T])
    X = X[:, columns] - origin
    x_scale, y_scale = typical_magnitude(X), float(typical_magnitude(y))
    return as_table(X / x_scale, y / y_scale)._replace(
        weight=weight[order],
        group=group,
        is_weighted=knowledge.weights is not None,
        columns=columns,
        origin=origin,
        x_scale=x_scale,
        y_scale=y_scale,
    )
