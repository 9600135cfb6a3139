"""Graphs as masks: ancestry, and the edges that independences alone leave undecided.

Every mask in this package is indexed [effect, cause], so that a row holds one variable's parents.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

Mask = Bool[np.ndarray, "effects causes"]


class Edges(NamedTuple):
    """What the user knows."""

    known: Mask
    forbidden: Mask


def no_edges(count: int) -> Edges:
    return Edges(*np.zeros((2, count, count), bool))


def _through(later: Mask, earlier: Mask) -> Mask:
    """Paths of two edges. Floats let BLAS do it."""
    return later.astype(np.float32) @ earlier.astype(np.float32) > 0


def ancestors(graph: Mask) -> Mask:
    reached = graph
    while np.any((further := reached | _through(reached, reached)) != reached):
        reached = further
    return reached


def places_in(graph: Mask) -> np.ndarray:
    """Each variable's position in an order that has causes first."""
    return np.argsort(np.argsort(ancestors(graph).sum(axis=1), kind="stable"))


def compelled(dag: Mask, settled: Mask) -> Mask:
    """The edges that point the same way in every equivalent graph that has the `settled` ones.

    These are the colliders, and what follows from them by the four rules of Meek (1995).
    """
    linked = dag | dag.T
    apart = ~linked & ~np.eye(len(dag), dtype=bool)
    directed = dag & (settled | _through(dag, apart))

    def follows(effect: int, cause: int) -> bool:
        into_effect, undecided = directed[effect], linked[cause] & ~directed[cause]
        undecided &= ~directed[:, cause]
        sides = into_effect & undecided
        return bool(
            np.any(directed[cause] & apart[effect])
            or np.any(into_effect & directed[:, cause])
            or np.any(apart[sides][:, sides])
            or np.any(directed[into_effect & linked[cause]][:, undecided & apart[effect]])
        )

    while more := [edge for edge in np.argwhere(dag & ~directed) if follows(*edge)]:
        directed[*np.transpose(more)] = True
    return directed


def equivalence_class(dag: Mask, settled: Mask | None = None) -> Mask:
    """The graph with each undecided edge entered both ways."""
    return dag | (dag & ~compelled(dag, np.zeros_like(dag) if settled is None else settled)).T
