"""Drafts by linear algebra alone: a power law, and sparse sums or ratios of small terms."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from editsr_jax.search.dictionary import SCREENED_ROWS, Dictionary
from editsr_jax.search.refinement import NUDGE
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, add, call, leaf, mul, power, scaled
from editsr_jax.trees.operators import Op

_MAX_TERMS = 10
_MAX_POLYNOMIALS = 90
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


def power_law(X: np.ndarray, y: np.ndarray) -> Node:
    """The least-squares plane through the logarithms, with free exponents."""
    usable = np.all(X != 0, axis=1) & (y != 0) & np.isfinite(y)
    if not usable.any():
        return leaf(1.0)
    design = np.column_stack([np.ones(usable.sum()), np.log(np.abs(X[usable]))])
    intercept, *powers = np.linalg.lstsq(design, np.log(np.abs(y[usable])))[0].tolist()
    has_zero = np.any(X == 0, axis=0)
    powers = [0.0 if zero and p < 0.1 else p + NUDGE for p, zero in zip(powers, has_zero, strict=True)]
    return leaf(float(np.copysign(np.exp(intercept), np.median(y))), powers)


def first_drafts(table: Table) -> list[Node]:
    """A constant, a power law and a plane."""
    plane = [leaf(1.0, row) for row in np.eye(table.X.shape[1]).tolist()]
    return [leaf(1.0), power_law(table.X, table.y), add(leaf(1.0), *plane)]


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
        saliency = coefficients**2 / np.sum(inverse**2, axis=1)
        is_kept = saliency > max(saliency.min(), 1e-20 * (target @ target))
        kept = np.compress(is_kept, kept).tolist()
        reduced = reduced[:, [*is_kept, True]]


class Recipe(NamedTuple):
    """Solve `transform(target / outer) * Q = P` for sparse sums P and Q."""

    outer: Node
    transform: Transform
    is_ratio: bool  # If not, Q is 1.
    is_polynomial: bool = False  # Few terms to choose from, but many are tried together.


def random_recipe(X: np.ndarray, target: np.ndarray, kept: Sequence[Node], rng: random.Random) -> Recipe:
    """`kept` are factors that the target is taken to have; `target` is what is left without them."""
    outer = leaf(1.0 if np.median(target) >= 0 else -1.0)
    is_polynomial = rng.random() < 0.3
    if rng.random() < (0.3 if is_polynomial else 0.6):
        powers = [float(round(p + rng.uniform(-0.4, 0.4))) for p in power_law(X, target).powers]
        outer = leaf(outer.value, powers)
    transform = rng.choice(TRANSFORMS) if rng.random() < 0.6 else TRANSFORMS[0]
    return Recipe(mul(outer, *kept), transform, rng.random() < 0.5, is_polynomial)


def whole_table_recipe(table: Table, attempt: int, rng: random.Random) -> Recipe:
    """The first attempts take the plainest recipes in turn; later ones are random."""
    outer = leaf(1.0 if np.median(table.y) >= 0 else -1.0)
    if attempt < 2:
        return Recipe(leaf(1.0), TRANSFORMS[0], is_ratio=bool(attempt), is_polynomial=True)
    if attempt < 2 + len(TRANSFORMS):
        return Recipe(outer, TRANSFORMS[attempt - 2], is_ratio=False)
    if rng.random() < 0.15 and np.abs(table.y).max() * table.y_scale < 50:
        return Recipe(leaf(1 / table.y_scale), rng.choice(UNIT_TRANSFORMS), rng.random() < 0.5)
    return random_recipe(table.X[:SCREENED_ROWS], table.y[:SCREENED_ROWS], (), rng)


def sparse_drafts(
    table: Table,
    dictionary: Dictionary,
    wanted: np.ndarray,
    weight: np.ndarray,
    recipe: Recipe,
    rng: random.Random,
) -> list[Node]:
    """Formulas of 1 to 10 terms that approximate `wanted` on the screened rows, largest first."""
    factor = evaluate(recipe.outer, table.X[: len(wanted)], table.signed)
    target = recipe.transform.forward(wanted / factor)
    nudge = 1e-6 * (np.abs(wanted) + 1e-6)
    slope = np.abs(recipe.transform.forward((wanted + nudge) / factor) - target) / nudge
    weight = weight / np.maximum(slope, 1e-3 * np.median(slope))
    if not np.all(np.abs(target * weight) < 1e100):
        return []

    is_polynomial = np.all((dictionary.powers >= 0) & (dictionary.powers % 1 == 0), axis=1)
    polynomials = np.flatnonzero(is_polynomial)[:_MAX_POLYNOMIALS]
    pool = polynomials if recipe.is_polynomial else np.arange(len(dictionary.values))
    most = _MAX_POLYNOMIALS // 2 if recipe.is_polynomial else _MAX_TERMS + _EXTRA_TERMS
    count = min(most, max(len(wanted) // 2, min(len(wanted) - 2, 4)))
    # One term of Q has coefficient 1. Among polynomials, that need not be the constant.
    pivot = 0
    if recipe.is_ratio and recipe.is_polynomial:
        pivot = rng.choice(pool[: 1 + table.X.shape[1]].tolist())
        weight = weight / np.maximum(np.abs(dictionary.values[pivot]), 0.02)
    below = pool[pool != pivot] if recipe.is_ratio else pool[:0]
    indices = np.append(pool, below)
    terms = dictionary.values[indices]
    terms[: len(pool)] *= weight
    terms[len(pool) :] *= -weight * target
    target = target * weight * dictionary.values[pivot]
    preference = rng.uniform(0.01, 0.1) * dictionary.sizes[indices]
    start = range(0 if recipe.is_ratio else rng.randint(0, min(count, len(polynomials)) * 2 // 3))
    first = [k if recipe.is_polynomial else int(polynomials[k]) for k in start]
    chosen = _pursue(terms, preference, target, first, count)

    def term(index: int, coefficient: float) -> Node:
        return scaled(dictionary.term(index), coefficient / dictionary.norms[index])

    drafts = []
    for kept, coefficients in _eliminate(terms[chosen], target):
        if len(kept) <= _MAX_TERMS:
            P, Q = [], [term(pivot, 1.0)]
            for k, coefficient in zip(kept, coefficients.tolist(), strict=True):
                (P if chosen[k] < len(pool) else Q).append(term(indices[chosen[k]], coefficient))
            if P:
                ratio = mul(add(*P), power(add(*Q), -1.0))
                inside = ratio if Q[1:] or pivot else scaled(add(*P), 1 / Q[0].value)
                drafts.append(mul(recipe.outer, recipe.transform.inverse(inside)))
    return drafts
