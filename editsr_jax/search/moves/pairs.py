"""Drafts from the best two formulas of a pool: as terms of a sum, or as factors of a product.

Two terms explain the target exactly if they are parallel once it is projected out of both. So
sorting finds an exact pair among millions. Pairs that are only close come from a greedy search.
"""

import random
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from editsr_jax.search.moves.algebra import Recipe, transformed, with_plane
from editsr_jax.search.moves.dictionary import Dictionary
from editsr_jax.search.moves.pool import Pool, make_pool
from editsr_jax.search.objective import NATS_PER_SIZE
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    columns_of,
    factors_of,
    leaf,
    mul,
    power,
    scaled,
    variable,
    walk,
)
from editsr_jax.trees.operators import FUNCTIONS, Op

_MONOMIALS = 100
_LANDMARKS, _LANDMARK_SHARE = 24, 0.5
_LEADERS = 16
_PARALLEL = 1e-4
_DRAFTS = 10


def _atoms(
    parent: Node, table: Table, dictionary: Dictionary, rng: random.Random
) -> tuple[list[Node], np.ndarray]:
    """Small monomials of the parent's columns, and the groups and functions that it has."""
    count = table.X.shape[1]
    is_absent = np.isin(np.arange(count), columns_of(parent), invert=True) & (rng.random() < 0.8)
    usable = np.flatnonzero(~dictionary.powers[:, is_absent & ~is_absent.all()].any(axis=1))
    usable = usable[1 : _MONOMIALS + 1]
    powers = dictionary.powers[usable]
    odds = np.exp(-NATS_PER_SIZE * dictionary.sizes[usable] - (powers.max(axis=1) < 0))

    groups, functions = [], []
    for _, node in walk(parent):
        if node.op == Op.ADD:
            fronts = [factors_of(term)[0].powers for term in node.children]
            groups += [np.subtract(a, b) for a, b in combinations(fronts[:4], 2)]
        elif node.op in FUNCTIONS:
            groups.append(np.array(factors_of(node.children[0])[0].powers))
            functions.append(node)
    groups = [
        g[:count] / np.abs(g).max() * rng.choice((1, 1, -1, -1, 2, -2)) for g in groups if any(g)
    ]
    powers = np.vstack([powers, *(np.rint(group) + 0.0 for group in groups)])
    monomials = [leaf(table.unit_of(row), row) for row in powers.tolist()]
    own = len(groups) + len(functions)
    return monomials + functions, np.append(odds, [odds.sum() / (3 + 3 * own)] * own)


def _landmarks(parent: Node, table: Table, rng: random.Random) -> list[Node]:
    """Columns as measured from some row, in some width: for peaks and steps."""
    baseline = rng.choice((evaluate(parent, table.X, table.signed), np.median(table.y)))
    stands_out = np.nan_to_num(np.abs(table.y - baseline)).clip(1e-30, 1e30) ** rng.choice((0, 4))
    rows = rng.choices(table.X, stands_out, k=_LANDMARKS)
    landmarks = []
    for row in rows:
        column = rng.randrange(len(row))
        width = float(np.ptp(table.X[:, column])) * 2 ** rng.uniform(-5, -1) or 1
        landmarks.append(add(leaf(-row[column] / width), variable(column, 1 / width)))
    return landmarks


def pool_for(
    parent: Node, table: Table, dictionary: Dictionary, num_rows: int, rng: random.Random
) -> Pool:
    table = table.rows(slice(num_rows))
    atoms, odds = _atoms(parent, table, dictionary, rng)
    if rng.random() < _LANDMARK_SHARE / table.X.shape[1]:
        atoms += _landmarks(parent, table, rng)
        odds = np.append(odds, [2 * odds.sum() / _LANDMARKS] * _LANDMARKS)
    return make_pool(atoms, odds, table, np.random.default_rng(rng.getrandbits(64)))


def best_pairs(
    terms: np.ndarray, given: np.ndarray, target: np.ndarray, penalty: np.ndarray
) -> Iterator[tuple[list[int], list[float]]]:
    """Single terms and pairs, with the coefficients of them and then of the `given` terms."""
    basis = np.linalg.qr(given.T)[0]
    rest, goal = terms - (terms @ basis) @ basis.T, target - basis @ (basis.T @ target)
    lengths = np.einsum("tr,tr->t", rest, rest)
    usable = np.flatnonzero(lengths > 1e-16 * np.einsum("tr,tr->t", terms, terms))
    if len(usable) <= _LEADERS:
        return
    rest, penalty = rest[usable] / np.sqrt(lengths[usable, None]), np.exp(penalty[usable])
    goal /= np.linalg.norm(goal)
    along = rest @ goal
    alone = np.maximum(1 - along**2, 1e-14)

    def left(i: np.ndarray, j: np.ndarray | slice, overlap: np.ndarray) -> np.ndarray:
        novelty = np.maximum(1 - overlap**2, 1e-13)
        return np.maximum(
            alone[i] - (along[j] - overlap * along[i]) ** 2 / novelty, 1e-13 / novelty
        )

    leaders = np.argpartition(alone * penalty, _LEADERS)[:_LEADERS]
    leaders = leaders[np.argsort((alone * penalty)[leaders])]
    overlaps = zip(leaders, rest[leaders] @ rest.T, strict=True)
    partners = [(left(i, slice(None), overlap) * penalty).argmin() for i, overlap in overlaps]
    probes = np.cos(np.outer(np.arange(len(goal)) ** 2, (1, 2)))
    seen = (rest @ probes - np.outer(along, goal @ probes)) / np.sqrt(alone[:, None])
    order = np.argsort(np.abs(seen[:, 0]))
    is_parallel = np.abs(np.diff(np.abs(seen[order, 1]))) < _PARALLEL
    i = np.append(leaders, order[:-1][is_parallel])
    j = np.append(partners, order[1:][is_parallel])
    costs = left(i, j, np.einsum("pr,pr->p", rest[i], rest[j])) * penalty[i] * penalty[j]
    chosen = [[k] for k in leaders[: _DRAFTS // 2]]
    chosen += [[i[k], j[k]] for k in np.argsort(costs)[: _DRAFTS // 2]]
    for indices in (usable[pair].tolist() for pair in chosen):
        design = np.vstack([terms[indices], given])
        norms = np.linalg.norm(design, axis=1) + 1e-300
        yield indices, (np.linalg.lstsq(design.T / norms, target)[0] / norms).tolist()


def sum_drafts(
    pool: Pool,
    table: Table,
    wanted: np.ndarray,
    weight: np.ndarray,
    recipe: Recipe,
    given: list[Node],
    pressure: float,
) -> Iterator[Node]:
    """`transform(wanted / outer)` as the `given` terms and one or two more."""
    X = table.X[: len(wanted)]
    usable = transformed(wanted, weight, evaluate(recipe.outer, X, table.signed), recipe.transform)
    if usable is None:
        return
    target, weight = usable
    known = np.array([evaluate(term, X, table.signed) for term in given]) * weight
    found = best_pairs(pool.values * weight, known, target * weight, pressure * pool.nats)
    for indices, coefficients in found:
        terms = map(scaled, [*map(pool.formula, indices), *given], coefficients)
        yield mul(recipe.outer, recipe.transform.inverse(add(*terms)))


def product_drafts(
    pool: Pool, table: Table, wanted: np.ndarray, weight: np.ndarray, pressure: float
) -> Iterator[Node]:
    """A power product times one or two factors: powers of formulas, or their exponentials."""
    X, count = table.X[: len(wanted)], len(pool.values)
    is_usable = np.all(X != 0, axis=1) & (wanted != 0) & np.isfinite(wanted * weight)
    if is_usable.sum() < X.shape[1] + 4:
        return
    X, values, wanted = X[is_usable], pool.values[:, is_usable], wanted[is_usable]
    weight = np.abs(wanted) * weight[is_usable]
    terms = np.vstack([np.log(np.abs(values)), values[: count // 2]]) * weight
    plane = np.vstack([np.ones(len(X)), np.log(np.abs(X.T))]) * weight
    penalty = pressure * np.append(pool.nats, pool.nats[: count // 2] + 2)

    def factor(index: int, exponent: float) -> Node:
        if index >= count:
            return call(Op.EXP, scaled(pool.formula(index - count), exponent))
        if values[index].min() * values[index].max() <= 0:
            return power(pool.formula(index), float(round(exponent) or 1))
        nearest = round(2 * exponent) / 2
        base = scaled(pool.formula(index), float(np.sign(values[index, 0])))
        return power(base, nearest if nearest and abs(exponent - nearest) < 0.1 else exponent)

    for indices, numbers in best_pairs(terms, plane, np.log(np.abs(wanted)) * weight, penalty):
        factors = list(map(factor, indices, numbers))
        yield with_plane(numbers[len(indices) :], factors, table, X, wanted)
