"""Edits that make a formula smaller, by taking a part away or straightening it."""

from collections.abc import Iterator

import numpy as np

from editsr_jax.search.moves.reshaping import fitted_to, with_exponent
from editsr_jax.search.moves.screening import Site
from editsr_jax.trees.canonical import shape
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    columns_of,
    leaf,
    mul,
    replace,
    variable,
)
from editsr_jax.trees.operators import Op
from editsr_jax.trees.size import LARGE_EXPONENT


def removals(root: Node, sites: list[Site]) -> Iterator[Node]:
    """Every formula with one term, factor, function, variable or large exponent fewer."""
    for site in sites:
        node, parent = site.node, site.parent
        if parent and parent.op == Op.ADD:
            others = [child for k, child in enumerate(parent.children) if k != site.path[-1]]
            yield replace(root, site.path[:-1], add(*others))
        elif parent and node.children:
            yield replace(root, site.path, leaf(float(site.value.mean())))
        if len(node.children) == 1:
            inside = next(other for other in sites if other.path == (*site.path, 0))
            yield replace(root, site.path, fitted_to(inside.node, inside.value, site.value))
        for column, exponent in enumerate(node.powers):
            if exponent:
                yield replace(root, site.path, rest := with_exponent(node, column, 0.0))
            if abs(exponent) > LARGE_EXPONENT / 2:  # Near x = 1, it imitates an exponential.
                growth = call(Op.EXP, add(leaf(-exponent), variable(column, exponent)))
                yield replace(root, site.path, mul(rest, growth))


def straightenings(root: Node, sites: list[Site], X: np.ndarray) -> Iterator[Node]:
    """A sum of one column as a straight line in it. Near a peak, any curve passes for one."""
    for site in sites[1:]:
        columns = columns_of(site.node) if site.node.op == Op.ADD else []
        if len(columns) == 1 and np.isfinite(weight := np.abs(site.adjoint)).all():
            design = np.column_stack([weight, weight * X[: len(weight), columns[0]]])
            offset, slope = np.linalg.lstsq(design, weight * site.value)[0].tolist()
            line = add(leaf(offset), variable(columns[0], slope))
            if shape(line) != shape(site.node):
                yield replace(root, site.path, line)
