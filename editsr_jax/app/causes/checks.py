"""Checking a table, and the edges that a user gives, before any search. No JAX is imported."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack

from editsr_jax.app.measurements import Column, Measurements, find_column, without_idle_columns
from editsr_jax.causal.graphs import Edges, Mask, ancestors, no_edges
from editsr_jax.causal.settings import MAX_COLUMNS
from editsr_jax.causal.units import standardise

Pairs = Iterable[Sequence[Any]]  # Causes and effects, by name or by position.

SPARE_ROWS = 20  # Beyond one for each column.

_EXACT = 1e-13  # Of a column's variance.


def _check_independent(data: Measurements) -> None:
    Z = standardise(data.X)
    gram = Z.T @ Z / len(Z)
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=_EXACT)
    if rank < len(gram):
        weights = np.linalg.solve(np.triu(factor[:rank, :rank]), factor[:rank, rank])
        *others, last = sorted([*pivots[:rank][np.abs(weights) > 1e-5], pivots[rank]])
        listed = ", ".join(repr(data.inputs[j - 1].header) for j in others[:8])
        raise ValueError(
            f"{data.inputs[last - 1].header!r} is an exact linear function of {listed}"
            f"{', ...' * (len(others) > 8)}, so no data can tell which drives which:"
            " leave one of them out"
        )


def searchable(data: Measurements) -> Measurements:
    """Without the columns that are constant, repeat another or count the rows."""
    if (count := len(data.inputs)) > MAX_COLUMNS:
        raise ValueError(f"there may be at most {MAX_COLUMNS} columns, not {count}: leave some out")
    if len(data.X) < count + SPARE_ROWS:
        raise ValueError(
            f"{count} columns need at least {count + SPARE_ROWS} complete rows, but there are"
            f" {len(data.X)}: add rows, or leave out columns"
        )
    data = without_idle_columns(data, named=())
    if len(data.inputs) < 2 or not np.ptp(data.X, axis=0).all():
        raise ValueError(" ".join([*data.notes, "A graph needs two columns of numbers that vary."]))
    _check_independent(data)
    return data


def _marked(pairs: Pairs | None, kind: str, columns: list[Column], mask: Mask) -> Mask:
    def find(name: Any) -> int | slice:
        if kind == "forbidden" and name == "*" and all(c.name != "*" for c in columns):
            return slice(None)
        return columns.index(find_column(columns, name, "the graph"))

    for pair in () if pairs is None else pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"each {kind} edge must be a (cause, effect) pair, not {pair!r}")
        cause, effect = map(find, pair)
        mask[effect, cause] = True
    return mask


def read_edges(known: Pairs | None, forbidden: Pairs | None, columns: list[Column]) -> Edges:
    blank = no_edges(len(columns))
    edges = Edges(
        _marked(known, "known", columns, blank.known),
        _marked(forbidden, "forbidden", columns, blank.forbidden),
    )
    names = [repr(column.name) for column in columns]
    if cycle := [names[j] for j in np.flatnonzero(ancestors(edges.known).diagonal())]:
        raise ValueError(f"the known edges form a cycle through {', '.join(cycle)}: remove one")
    for effect, cause in np.argwhere(edges.known & edges.forbidden):
        raise ValueError(f"{names[cause]} -> {names[effect]} cannot be both known and forbidden")
    return edges
