"""From raw trees to candidates: fit them all, then snap and tidy the few that deserve it."""

import math
from collections.abc import Sequence

import numpy as np

from editsr_jax.fitting.fitter import NO_SNAPPING
from editsr_jax.fitting.least_squares import Budget
from editsr_jax.search.engine import Engine
from editsr_jax.search.objective import Candidate, Objective, log_error
from editsr_jax.search.sizes import FIT_BATCH, FULL_FIT, QUICK_FIT
from editsr_jax.trees.canonical import Signed, canonical
from editsr_jax.trees.node import Node, num_padded_nodes
from editsr_jax.trees.operators import is_simple
from editsr_jax.trees.packing import pack, unpack
from editsr_jax.trees.padded import MAX_NODES, Tree, is_exponent
from editsr_jax.trees.size import measure

NUDGE = 1e-6  # An exponent this far from a simple fraction is one that the fitter may move.

_SNAP_EVERYTHING = 1e30
_SNAP_CHI_SQUARE = 12.0


def take(trees: Tree, indices: Sequence[int] | np.ndarray) -> Tree:
    return Tree(trees.op[indices], trees.params[indices])


def join(*batches: Tree) -> Tree:
    return Tree(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))


def loosened(trees: Tree, which: Sequence[bool] | bool = True) -> Tree:
    """Free the nonzero exponents of the leaves of some trees."""
    is_freed = (trees.params != 0) & np.asarray(which, bool).reshape(-1, 1, 1)
    is_freed[..., 0] = False
    return Tree(trees.op, trees.params + NUDGE * is_freed)


def fit(
    engine: Engine,
    objective: Objective,
    trees: Tree,
    budget: Budget,
    tolerance: np.ndarray | float = NO_SNAPPING,
) -> tuple[Tree, np.ndarray]:
    """Fit any number of trees; return them with their losses."""
    count = len(trees.op)
    padding = -count % FIT_BATCH if count else FIT_BATCH
    op, params, tolerances = (
        np.concatenate([array, np.zeros((padding, *array.shape[1:]), array.dtype)])
        for array in (*trees, np.broadcast_to(tolerance, count))
    )
    batches = [slice(start, start + FIT_BATCH) for start in range(0, len(op), FIT_BATCH)]
    fits = [
        engine.fit(Tree(op[b], params[b]), tolerances[b], objective.rows, budget) for b in batches
    ]
    params = np.concatenate([np.asarray(result.params) for result in fits])
    loss = np.concatenate([np.asarray(result.loss) for result in fits])
    return Tree(trees.op, params[:count]), loss[:count]


def shortlist(
    trees: Tree, loss: np.ndarray, count: int, pressure: float, sharpness: float
) -> list[int]:
    """The `count` most promising trees. Those of equal loss are one function, and count once."""
    exponents = trees.params[..., 1:]
    rough_size = 1.5 * np.count_nonzero(trees.op, axis=1) + np.sum(
        2.0 * (np.abs(exponents) > 0.1) + 1.0 * (np.abs(exponents - np.rint(exponents)) > 0.02),
        (1, 2),
    )
    error = sharpness * log_error(loss)
    order = np.argsort(error + pressure * rough_size, kind="stable")
    order = order[np.isfinite(loss[order])]
    _, first = np.unique(np.round(error[order], 3), return_index=True)
    return order[np.sort(first)[:count]].tolist()


def settle(engine: Engine, objective: Objective, signed: Signed, trees: Tree) -> list[Candidate]:
    """Fit to the end, twice: with the exponents snapped that the data allows, and with all."""
    has_fitted = np.flatnonzero(np.any(is_exponent(trees) & ~is_simple(trees.params), axis=(1, 2)))
    careful = _SNAP_CHI_SQUARE / len(objective.weight)
    tolerance = np.repeat([careful, _SNAP_EVERYTHING], [len(trees.op), len(has_fitted)])
    trees, loss = fit(engine, objective, join(trees, take(trees, has_fitted)), FULL_FIT, tolerance)
    return to_candidates(trees, loss, signed)


def to_candidates(trees: Tree, loss: np.ndarray, signed: Signed) -> list[Candidate]:
    candidates, seen = [], set()
    for op, params, value in zip(*trees, loss.tolist(), strict=True):
        if math.isfinite(value) and (key := (value, op.tobytes())) not in seen:
            seen.add(key)
            node = canonical(unpack(op, params), signed)
            if node and num_padded_nodes(node) <= MAX_NODES:
                candidates.append(Candidate(node, value, *measure(node)))
    return candidates


def promising(
    engine: Engine, objective: Objective, trees: Tree, count: int, pressure: float
) -> Tree:
    trees, loss = fit(engine, objective, trees, QUICK_FIT)
    return take(trees, shortlist(trees, loss, count, pressure, objective.sharpness))


def refit(
    engine: Engine, objective: Objective, signed: Signed, nodes: Sequence[Node]
) -> list[Candidate]:
    """The same formulas with their constants fitted under another objective."""
    return to_candidates(*fit(engine, objective, pack(nodes), FULL_FIT), signed)
