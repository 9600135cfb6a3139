"""Drafts of the form `power product * f(scale * group)**q`, for every basic bend f.

An impostor tends to find the right group of variables and the wrong function of it. In
logarithms, all but the scale is linear, so each bend and group gets a good start from a grid.
"""

import random
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from editsr_jax.search.moves.algebra import with_plane
from editsr_jax.search.refinement import NUDGE
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import shape
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    factors_of,
    leaf,
    mul,
    power,
    scaled,
    substituted,
    walk,
)
from editsr_jax.trees.operators import FUNCTIONS, Op

_U, _ONE = leaf(1.0, [1.0]), leaf(1.0)
_EXP, _MIRRORED = mul(_ONE, call(Op.EXP, _U)), mul(_ONE, call(Op.EXP, scaled(_U, -1.0)))
# Those that differ for a negative scale, then those that do not.
_ONE_SIDED = [
    add(_ONE, _U),
    call(Op.EXP, _U),
    call(Op.LOG, add(_ONE, _U)),
    *(add(leaf(sign), base) for sign in (1.0, -1.0) for base in (_EXP, power(add(_ONE, _U), 0.5))),
]
_SYMMETRIC = [
    *(call(op, _U) for op in (Op.LOG, Op.SIN, Op.COS, Op.TAN, Op.TANH, Op.ASIN, Op.ATAN)),
    *(add(_EXP, scaled(_MIRRORED, sign)) for sign in (1.0, -1.0)),
]
_BENDS = [(bend, 1) for bend in _ONE_SIDED + _SYMMETRIC] + [(bend, -1) for bend in _ONE_SIDED]
_EXPONENTS = np.array([1, -1, 2, -2, 0.5, -0.5, 3, 4, -4])
_NUM_SCALES = 8
_NUM_GROUPS = 5
_ROWS = 64


def _unit_powers(powers: np.ndarray) -> Iterator[list[float]]:
    """The exponents as they are and as small whole numbers: impostors hold a group to any power."""
    largest = np.abs(powers).max()
    if largest > 0:
        for top in (1, 2):
            yield (np.rint(powers / largest * top) + 0.0).tolist()
        yield (np.rint(2 * powers) / 2 + 0.0).tolist()


def _groups(parent: Node, num_columns: int, rng: random.Random) -> list[Node]:
    """A few of the parent's arguments and ratios of terms, and powers of them."""
    ratios, sums = [], []
    for _, node in walk(parent):
        if node.op == Op.ADD:
            fronts = [factors_of(term)[0] for term in node.children]
            ratios += [np.subtract(a.powers, b.powers) for a, b in combinations(fronts, 2)]
            sums += [node] if all(not term.children for term in node.children) else []
        elif node.op in FUNCTIONS and node.children[0].children:
            sums.append(node.children[0])
        elif node.op in FUNCTIONS:
            ratios += [np.array(node.children[0].powers)] * 2
    ratios.append(np.eye(len(parent.powers))[rng.randrange(num_columns)])
    groups = []
    for _ in range(3 * _NUM_GROUPS):
        if sums and rng.random() < 0.25:
            groups.append(power(rng.choice(sums), rng.choice((1.0, 1.0, 2.0, -1.0))))
        elif options := list(_unit_powers(rng.choice(ratios))):
            times = rng.choice((1, 1, -1, -1, 0.5, -0.5))
            groups.append(leaf(1.0, [p * times + 0.0 for p in rng.choice(options)]))
    return list({shape(group): group for group in groups}.values())[:_NUM_GROUPS]


def bent_drafts(
    parent: Node, table: Table, wanted: np.ndarray, count: int, rng: random.Random
) -> list[Node]:
    """The `count` drafts that best approximate `wanted`, with groups from `parent`."""
    X, wanted = table.X[:_ROWS], wanted[:_ROWS]
    is_usable = np.all(X != 0, axis=1) & np.isfinite(np.log(np.abs(wanted)))
    X, wanted = X[is_usable], wanted[is_usable]
    groups = _groups(parent, X.shape[1], rng)
    if len(X) < X.shape[1] + 4 or not groups:
        return []
    design = np.column_stack([np.ones(len(X)), np.log(np.abs(X))])
    to_plane = np.linalg.pinv(design)

    values = np.array([evaluate(group, X, table.signed) for group in groups])
    grid = 2 ** (0.8 * (np.arange(_NUM_SCALES) + rng.random()) - 1.6)
    scales = grid / np.abs(values).max(axis=1, keepdims=True)
    # An angle or a difference is often exact in the table's own units.
    units = [table.unit_of(group.powers) for group in groups]
    scales = np.hstack([scales, np.outer(units, (0.5, 1.0))])
    arguments = (scales[..., None] * values[:, None]).reshape(-1, 1)
    factors = np.array([evaluate(bend, sign * arguments) for bend, sign in _BENDS])
    factors = factors.reshape(len(_BENDS), *scales.shape, len(X))

    logs, target = np.log(np.abs(factors)), np.log(np.abs(wanted))
    bent, wanted_bend = (v - (v @ to_plane.T) @ design.T for v in (logs, target))
    length, overlap = np.sum(bent**2, axis=-1)[..., None], (bent @ wanted_bend)[..., None]
    misfit = np.nan_to_num(_EXPONENTS**2 * length - 2 * _EXPONENTS * overlap, nan=np.inf)
    misfit += wanted_bend @ wanted_bend
    misfit *= 1 + np.arange(len(_EXPONENTS)) // 2  # Plain exponents are likelier.

    drafts = []
    by_scale, best_scale = misfit.min(axis=2), misfit.argmin(axis=2)
    # The grid is too coarse to rank finely, so each bend and group gets one chance before any two.
    rank = by_scale.argsort(axis=-1).argsort(axis=-1)
    for index in np.argsort(by_scale * 30.0**rank, axis=None)[:count].tolist():
        b, g, e = np.unravel_index(index, by_scale.shape)
        if np.isfinite(by_scale[b, g, e]):
            (bend, sign), s, exponent = _BENDS[b], best_scale[b, g, e], float(_EXPONENTS[e])
            plane = (to_plane @ (target - exponent * logs[b, g, s])).tolist()
            if np.all(factors[b, g, s] > 0) and bend.op == Op.ADD and rng.random() < 0.25:
                exponent += NUDGE
            factor = power(substituted(bend, [scaled(groups[g], sign * scales[g, s])]), exponent)
            drafts.append(with_plane(plane, [factor], table, X, wanted))
    return drafts
