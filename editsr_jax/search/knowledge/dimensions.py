"""Dimensional analysis: the smaller table on which a law without dimensional constants lives.

By Buckingham's theorem, such a law is a power product with the target's units, times a function
of a few dimensionless power products.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from editsr_jax.search.table import Table, as_table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, leaf, mul, with_children
from editsr_jax.trees.operators import is_simple


class Reduction(NamedTuple):
    """Exponents of the table's columns."""

    prefactor: np.ndarray
    groups: np.ndarray  # [groups, columns]

    def apply(self, table: Table) -> Table | None:
        """The target over the prefactor, against the groups. None if there are no groups."""
        products = (leaf(1.0, row.tolist()) for row in (self.prefactor, *self.groups))
        prefactor, *groups = (evaluate(product, table.X, table.signed) for product in products)
        if not groups:
            return None
        return as_table(np.column_stack(groups), table.y / prefactor)._replace(
            weight=table.weight * (prefactor**2 if table.is_weighted else 1),
            is_weighted=table.is_weighted,
            x_scale=np.exp(self.groups @ np.log(table.x_scale)),  # So that angles stay in radians.
            y_scale=table.y_scale / table.unit_of(self.prefactor.tolist()),
        )

    def lift(self, node: Node) -> Node:
        """A formula for that smaller table, as one for the whole."""

        def over_columns(node: Node) -> Node:
            if node.children:
                return with_children(node, [over_columns(child) for child in node.children])
            return leaf(node.value, (node.powers[: len(self.groups)] @ self.groups).tolist())

        return mul(leaf(1.0, self.prefactor.tolist()), over_columns(node))


def _circuits(dimensions: np.ndarray) -> list[np.ndarray]:
    """The dimensionless products from which no factor can be dropped, the simplest first."""
    count, found = len(dimensions), []
    for size in range(1, np.linalg.matrix_rank(dimensions) + 2):
        subsets = np.array(list(combinations(range(count), size)), int).reshape(-1, size)
        vectors, strengths, _ = np.linalg.svd(dimensions[subsets])
        null = vectors[..., -1]
        is_circuit = (np.sum(strengths > 1e-9, axis=1) == size - 1) & np.all(np.abs(null) > 1e-9, 1)
        for subset, exponents in zip(subsets[is_circuit], null[is_circuit], strict=True):
            found.append(np.zeros(count))
            found[-1][subset] = exponents / np.abs(exponents).min()
    return sorted(found, key=lambda exponents: round(np.abs(exponents).sum(), 6))


def _usable(exponents: np.ndarray, table: Table) -> np.ndarray | None:
    """The exponents without rounding error, if their product is defined on every row."""
    exact, count = np.rint(12 * exponents) / 12, len(exponents)
    is_root_of_negative = (exact % 1 > 0) & table.signed[:count]
    is_defined = not np.any(is_root_of_negative | ((exact < 0) & table.has_zero[:count]))
    return exact if is_defined and np.all(is_simple(exponents.round(12))) else None


def reduce(table: Table, dimensions: np.ndarray) -> Reduction | None:
    """`dimensions` has a row for each of the table's columns, and then one for its target.

    None if the columns cannot make the target's units, or if nothing would be gained.
    """
    prefactors, groups = [], np.zeros((0, len(table.columns)))
    for *exponents, of_target in _circuits(dimensions):
        if of_target:
            prefactors.append(_usable(np.array(exponents) / -of_target, table))
            continue
        forms = (_usable(times * np.array(exponents), table) for times in (1, -1, 2, -2))
        if (group := next((form for form in forms if form is not None), None)) is not None:
            wider = np.vstack([groups, group])
            groups = wider if np.linalg.matrix_rank(wider) == len(wider) else groups
    usable = [p for p in prefactors if p is not None and not p[[*table.has_zero[: len(p)]]].any()]
    return Reduction(usable[0], groups) if usable and len(groups) < len(table.columns) else None
