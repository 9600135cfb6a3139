"""Is a formula from the prior a benchmark's law, but for its constants and its columns' order?"""

import numpy as np

from editsr_jax.trees.canonical import shape
from editsr_jax.trees.node import NO_POWERS, Node


def skeleton(node: Node) -> tuple:
    """A key that is equal for canonical formulas that differ only in constants and column order.

    It holds the shape with anonymous columns, and where each column occurs. A few different
    formulas share a key, so a count of matches is an upper bound.
    """
    places: list[list[tuple]] = [[] for _ in NO_POWERS]

    def anonymous(node: Node, above: tuple) -> tuple:
        op, exponents, *_ = shape(node)
        if node.children:
            here = (op, (exponents,))
            return (*here, *sorted(anonymous(child, (*above, here)) for child in node.children))
        here = (op, tuple(sorted(filter(None, exponents))))
        for column in np.flatnonzero(exponents):
            places[column].append((exponents[column], here, above))
        return here

    return anonymous(node, ()), *sorted(tuple(sorted(column)) for column in places)
