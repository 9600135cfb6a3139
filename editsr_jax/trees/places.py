"""The places in a formula where its fitted numbers stand."""

from collections.abc import Sequence

import numpy as np

from editsr_jax.trees.node import Node, numbers_of, walk, with_numbers
from editsr_jax.trees.operators import Op, is_simple

Place = tuple[int, int]  # An index into `numbers_of`.


def printed_places(nodes: Sequence[Node]) -> list[Place]:
    """Where any of these formulas, which have one shape, shows a number that was fitted."""
    numbers = np.array([numbers_of(node) for node in nodes])
    is_shown, is_leaf = ~is_simple(numbers), [part.op == Op.LEAF for _, part in walk(nodes[0])]
    is_shown[:, is_leaf, 0] = np.abs(numbers[:, is_leaf, 0]) != 1
    is_shown = is_shown.any(axis=0) | (np.ptp(numbers, axis=0) > 0)
    return [(node, slot) for node, slot in np.argwhere(is_shown).tolist()]


def changed(node: Node, places: Sequence[Place], values: Sequence[float] | np.ndarray) -> Node:
    numbers = numbers_of(node)
    for (index, slot), value in zip(places, values, strict=True):
        numbers[index][slot] = float(value)
    return with_numbers(node, numbers)


def values_at(node: Node, places: Sequence[Place]) -> np.ndarray:
    numbers = numbers_of(node)
    return np.array([numbers[index][slot] for index, slot in places])
