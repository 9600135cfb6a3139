"""Drafts by linear algebra alone: a power law, and sparse sums or ratios of small terms."""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from editsr_jax.search.dictionary import SCREENED_ROWS, Dictionary
from editsr_jax.search.refinement import NUDGE
from editsr_jax.search.table import Table
from editsr_jax.trees.node import Node, add, call, leaf, mul, power, scaled
from editsr_jax.trees.operators import Op

_MAX_TERMS = 10
_EXTRA_TERMS = 12  # Pursuit overshoots, and elimination then removes its early mistakes.


class Transform(NamedTuple):
    """A function of the target that may be simpler than the target itself."""

    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[Node], Node]


TRANSFORMS = (
    Transform(lambda y: y, lambda node: node),
    Transform(lambda y: 1 / y, lambda node: power(node, -1.0)),
    Transform(lambda y: np.where(y > 0, y, np.nan) ** 2, lambda node: power(node, 0.5)),
    Transform(lambda y: np.where(y > 0, y, np.nan) ** -2, lambda node: power(node, -0.5)),
    Transform(np.log, lambda node: call(Op.EXP, node)),
    Transform(np.sqrt, lambda node: power(node, 2.0)),
)
# These need the target in the user's own units.
UNIT_TRANSFORMS = (
    Transform(np.exp, lambda node: call(Op.LOG, node)),
    Transform(np.sin, lambda node: call(Op.ASIN, node)),
    Transform(np.cos, lambda node: add(leaf(np.pi / 2), mul(leaf(-1.0), call(Op.ASIN, node)))),
)


def power_law(table: Table) -> Node:
    """The least-squares line through the logarithms, with free exponents."""
    X, y = table.X[: 4 * SCREENED_ROWS], table.y[: 4 * SCREENED_ROWS]
    usable = np.all(X != 0, axis=1) & (y != 0)
    if not usable.any():
        return leaf(1.0)
    design = np.column_stack([np.ones(usable.sum()), np.log(np.abs(X[usable]))])
    intercept, *powers = np.linalg.lstsq(design, np.log(np.abs(y[usable])))[0].tolist()
    has_zero = np.any(table.X == 0, axis=0)
    powers = [0.0 if zero and p < 0.1 else p + NUDGE for p, zero in zip(powers, has_zero, strict=True)]
    return leaf(float(np.copysign(np.exp(intercept), np.median(y))), powers)


def first_drafts(table: Table) -> list[Node]:
    """A constant, a power law and a plane."""
    plane = [leaf(1.0, row) for row in np.eye(table.X.shape[1]).tolist()]
    return [leaf(1.0), power_law(table), add(leaf(1.0), *plane)]


def _pursue(
    terms: np.ndarray, preference: np.ndarray, target: np.ndarray, start: list[int], count: int
) -> list[int]:
    """Orthogonal least squares: add the term that lowers the residual most, `count` times."""
    lengths = np.einsum("tr,tr->t", terms, terms) + 1e-300
    novelty, residual = lengths.copy(), target.copy()
    correlation = terms @ residual
    basis = np.zeros((0, len(target)))
    chosen: list[int] = []
    for step in range(count):
        gain = np.where(novelty > 1e-12 * lengths, correlation**2 / novelty, 0)
        # A small term that explains nearly as much as a large one is the better guess.
        left = np.maximum(residual @ residual - gain, 1e-14 * (residual @ residual))
        score = np.where(gain > 0, np.log(left) + preference, np.inf)
        best = start[step] if step < len(start) else int(score.argmin())
        if not gain[best] > 0:
            continue
        direction = terms[best]
        for _ in range(2):
            direction = direction - (basis @ direction) @ basis
        direction /= np.linalg.norm(direction)
        overlap, along = terms @ direction, direction @ residual
        novelty -= overlap**2
        correlation -= along * overlap
        residual -= along * direction
        basis = np.vstack([basis, direction])
        chosen.append(best)
        if residual @ residual < 1e-24 * (target @ target):
            break
    return chosen


def _eliminate(terms: np.ndarray, target: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Ever smaller subsets of the terms, with their coefficients."""
    kept = list(range(len(terms)))
    reduced = np.linalg.qr(np.vstack([terms, target]).T, mode="r")
    while kept:
        reduced = np.linalg.qr(reduced, mode="r")
        inverse = np.linalg.inv(reduced[: len(kept), :-1])
        coefficients = inverse @ reduced[: len(kept), -1]
        yield list(kept), coefficients
        weakest = int(np.argmin(coefficients**2 / np.sum(inverse**2, axis=1)))
        del kept[weakest]
        reduced = np.delete(reduced, weakest, axis=1)


def sparse_drafts(
    table: Table, dictionary: Dictionary, weight: np.ndarray, rng: random.Random, attempt: int
) -> list[Node]:
    """Solve `g(y / m) * Q = P` for sparse sums P and Q, a transform g and a monomial m.

    The first attempts take the plainest choices in turn; later ones choose at random.
    """
    y = table.y[:SCREENED_ROWS]
    is_plain = attempt < 2 * len(TRANSFORMS)
    transform = TRANSFORMS[attempt // 2] if is_plain else rng.choice(TRANSFORMS + TRANSFORMS[:2])
    is_ratio = attempt % 2 == 1
    outer = leaf(1.0 if np.median(y) >= 0 else -1.0)
    if not is_plain and rng.random() < 0.15 and np.abs(y).max() * table.y_scale < 50:
        transform, outer = rng.choice(UNIT_TRANSFORMS), leaf(1 / table.y_scale)
    elif not is_plain and rng.random() < 0.7:
        rounded = [round(p + rng.uniform(-0.4, 0.4)) for p in power_law(table).powers]
        outer = leaf(outer.value, [float(p) for p in rounded])
    factor = outer.value * np.prod(table.X[: len(y)] ** outer.powers[: table.X.shape[1]], axis=1)

    target = transform.forward(y / factor)
    nudge = 1e-6 * (np.abs(y) + 1e-6)
    slope = np.abs(transform.forward((y + nudge) / factor) - target) / nudge
    weight = weight / np.maximum(slope, 1e-3 * np.median(slope))
    if not np.all(np.isfinite(target * weight)):
        return []

    num_terms = len(dictionary.values)
    terms = dictionary.values * weight
    sizes = dictionary.sizes
    if is_ratio:
        # Q is 1 plus its terms, so the constant is left out of them.
        terms, sizes = np.vstack([terms, -terms[1:] * target]), np.append(sizes, sizes[1:] + 1)
    is_polynomial = np.all((dictionary.powers >= 0) & (dictionary.powers % 1 == 0), axis=1)
    count = min(_MAX_TERMS + _EXTRA_TERMS, max(len(y) // 2, min(len(y) - 2, 4)))
    start = np.flatnonzero(is_polynomial)[: rng.randint(0, count * 2 // 3) * (attempt != 1)].tolist()
    chosen = _pursue(terms, rng.uniform(0.01, 0.1) * sizes, target * weight, start, count)

    drafts = []
    for kept, coefficients in _eliminate(terms[chosen], target * weight):
        if len(kept) > _MAX_TERMS:
            continue
        above, below = [], [leaf(1.0)]
        for position, coefficient in zip(kept, coefficients.tolist(), strict=True):
            index = chosen[position]
            side, index = (above, index) if index < num_terms else (below, index - num_terms + 1)
            side.append(scaled(dictionary.term(index), coefficient / dictionary.norms[index]))
        if above:
            inside = mul(add(*above), power(add(*below), -1.0)) if below[1:] else add(*above)
            drafts.append(mul(outer, transform.inverse(inside)))
    return drafts
