"""Drafts by linear algebra alone: a power law, and sparse sums or ratios of small terms."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from editsr_jax.search.moves.dictionary import SCREENED_ROWS, Dictionary
from editsr_jax.search.refinement import NUDGE
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, add, call, leaf, mul, power, scaled
from editsr_jax.trees.operators import Op

MAX_TERMS = 12
_EXTRA_TERMS = 10  # Pursuit overshoots, and elimination then removes its early mistakes.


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


def power_transform(exponent: Any) -> Transform:
    return Transform(lambda y: y**exponent, lambda node: power(node, 1 / exponent))


def _scaled_transform(
    forward: Callable, low: float, high: float, inverse: Callable[[Node], Node]
) -> Callable[[Any], Transform]:
    """`forward(rate * y)`, which has an inverse between `low` and `high`."""
    return lambda rate: Transform(
        lambda y: forward(np.where((low < rate * y) & (rate * y < high), rate * y, np.nan)),
        lambda node: scaled(inverse(node), 1 / rate),
    )


def _acos(node: Node) -> Node:
    return add(leaf(np.pi / 2), mul(leaf(-1.0), call(Op.ASIN, node)))


SCALED_TRANSFORMS = (
    _scaled_transform(np.exp, -50, 50, partial(call, Op.LOG)),
    _scaled_transform(np.tan, -np.pi / 2, np.pi / 2, partial(call, Op.ATAN)),
    _scaled_transform(np.sin, -np.pi / 2, np.pi / 2, partial(call, Op.ASIN)),
    _scaled_transform(np.cos, 0, np.pi, _acos),
)
# These need the target in the user's own units.
UNIT_TRANSFORMS = tuple(transform(1.0) for transform in SCALED_TRANSFORMS)


def power_law(X: np.ndarray, y: np.ndarray) -> Node:
    """The least-squares plane through the logarithms, with free exponents."""
    usable = np.all(X != 0, axis=1) & (y != 0) & np.isfinite(y)
    if not usable.any():
        return leaf(1.0)
    design = np.column_stack([np.ones(usable.sum()), np.log(np.abs(X[usable]))])
    intercept, *powers = np.linalg.lstsq(design, np.log(np.abs(y[usable])))[0].tolist()
    has_zero = np.any(X == 0, axis=0)
    powers = [
        0.0 if zero and p < 0.1 else p + NUDGE for p, zero in zip(powers, has_zero, strict=True)
    ]
    return leaf(float(np.copysign(np.exp(intercept), np.median(y))), powers)


def with_plane(
    plane: Sequence[float], factors: Sequence[Node], table: Table, X: np.ndarray, wanted: np.ndarray
) -> Node:
    """The factors times the power product that has this plane in logarithms, signed as `wanted`."""
    pairs = zip(plane[1:], table.has_zero, strict=False)
    powers = [round(p) if has_zero else p + NUDGE for p, has_zero in pairs]
    draft = mul(leaf(float(np.exp(plane[0])), powers), *factors)
    agreement = np.sign(evaluate(draft, X, table.signed)) @ np.sign(wanted)
    return scaled(draft, 1.0 if agreement >= 0 else -1.0)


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


def triangular_factor(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def eliminate(terms: np.ndarray, target: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Ever smaller subsets of the terms, with their coefficients."""
    kept = list(range(len(terms)))
    reduced = np.vstack([terms, target]).T
    while kept:
        reduced = triangular_factor(reduced)
        inverse = np.linalg.inv(reduced[: len(kept), :-1] + 1e-150 * np.eye(len(kept)))
        coefficients = inverse @ reduced[: len(kept), -1]
        yield list(kept), coefficients
        saliency = coefficients**2 / np.sum(inverse**2, axis=1)
        # Many terms go several at a time; the last few, one by one.
        cutoff = np.sort(saliency)[max(len(kept) - 2 * MAX_TERMS, 0) // 3]
        is_kept = saliency > max(cutoff, 1e-20 * (target @ target))
        kept = np.compress(is_kept, kept).tolist()
        reduced = reduced[:, [*is_kept, True]]


class Recipe(NamedTuple):
    """Solve `transform(target / outer) * Q = P` for sparse sums P and Q."""

    outer: Node
    transform: Transform
    is_ratio: bool  # If not, Q is 1.


def random_recipe(
    X: np.ndarray, target: np.ndarray, kept: Sequence[Node], rng: random.Random
) -> Recipe:
    """`target` is what is left to explain once the factors `kept` are divided out."""
    outer = leaf(1.0 if np.median(target) >= 0 else -1.0)
    if rng.random() < 0.6:
        powers = [float(round(p + rng.uniform(-0.4, 0.4))) for p in power_law(X, target).powers]
        outer = leaf(outer.value, powers)
    transform = rng.choice(TRANSFORMS) if rng.random() < 0.6 else TRANSFORMS[0]
    return Recipe(mul(outer, *kept), transform, rng.random() < 0.4)


def whole_table_recipe(table: Table, attempt: int, rng: random.Random) -> Recipe:
    """The first attempts take the plainest recipes in turn; later ones are random."""
    outer = leaf(1.0 if np.median(table.y) >= 0 else -1.0)
    if attempt < len(TRANSFORMS):
        return Recipe(outer, TRANSFORMS[attempt], is_ratio=False)
    if rng.random() < 0.15:
        return Recipe(leaf(1 / table.y_scale), rng.choice(UNIT_TRANSFORMS), rng.random() < 0.5)
    return random_recipe(table.X[:SCREENED_ROWS], table.y[:SCREENED_ROWS], (), rng)


def carried_over(
    wanted: np.ndarray, weight: np.ndarray, factor: np.ndarray, transform: Transform
) -> tuple[np.ndarray, np.ndarray]:
    """`transform(wanted / factor)`, and the weights of errors in it."""
    target = transform.forward(wanted / factor)
    nudge = 1e-6 * (np.abs(wanted) + 1e-6)
    slope = np.abs(transform.forward((wanted + nudge) / factor) - target) / nudge
    typical = np.sort(slope)[..., slope.shape[-1] // 2, None]
    return target, weight / np.maximum(slope, 1e-3 * typical)


def transformed(
    wanted: np.ndarray, weight: np.ndarray, factor: np.ndarray, transform: Transform
) -> tuple[np.ndarray, np.ndarray] | None:
    """`carried_over`, if it is defined."""
    target, weight = carried_over(wanted, weight, factor, transform)
    return (target, weight) if np.all(np.abs(target * weight) < 1e100) else None


def sparse_drafts(
    table: Table,
    dictionary: Dictionary,
    wanted: np.ndarray,
    weight: np.ndarray,
    recipe: Recipe,
    rng: random.Random,
) -> list[Node]:
    """Ever shorter formulas that approximate `wanted` on the screened rows."""
    factor = evaluate(recipe.outer, table.X[: len(wanted)], table.signed)
    usable = transformed(wanted, weight, factor, recipe.transform)
    if usable is None:
        return []
    target, weight = usable

    num_terms = len(dictionary.values)
    indices = np.r_[:num_terms, 1 : num_terms if recipe.is_ratio else 0]  # P's terms, then Q's.
    terms = dictionary.values[indices]
    terms[:num_terms] *= weight
    target = target * weight
    terms[num_terms:] *= -target
    count = min(MAX_TERMS + _EXTRA_TERMS, max(len(wanted) // 2, min(len(wanted) - 2, 4)))
    # Greedy choice is poor among the nearly collinear terms of a polynomial, so some are given.
    is_polynomial = np.all((dictionary.powers >= 0) & (dictionary.powers % 1 == 0), axis=1)
    start = np.flatnonzero(is_polynomial)[: rng.randint(0, count * 2 // 3)].tolist()
    preference = rng.uniform(0.01, 0.1) * dictionary.sizes[indices]
    chosen = _pursue(terms, preference, target, start, count)

    def term(index: int, coefficient: float) -> Node:
        return scaled(dictionary.term(index), coefficient / dictionary.norms[index])

    drafts = []
    for kept, coefficients in eliminate(terms[chosen], target):
        if len(kept) <= MAX_TERMS:
            P: list[Node] = []
            Q = [leaf(1.0)]
            for k, coefficient in zip(kept, coefficients.tolist(), strict=True):
                (P if chosen[k] < num_terms else Q).append(term(indices[chosen[k]], coefficient))
            if P:
                inside = mul(add(*P), power(add(*Q), -1.0)) if Q[1:] else add(*P)
                drafts.append(mul(recipe.outer, recipe.transform.inverse(inside)))
    return drafts
