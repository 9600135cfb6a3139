"""Drafts from polynomial relations `C - B*g + A*g**2 = 0` in a transform `g` of the target.

List the monomials, and `g` times the monomials, by degree. One QR factorisation shows the first
that depends on those before it: the relation of lowest degree. A parent formula lends its
functions as extra variables, and shows which columns only multiply and so can be divided out.
"""

import math
import random
from collections.abc import Iterator
from itertools import combinations_with_replacement, islice, product, starmap
from typing import NamedTuple

import numpy as np

from editsr_jax.search.moves.algebra import (
    MAX_TERMS,
    TRANSFORMS,
    UNIT_TRANSFORMS,
    Transform,
    eliminate,
    power_law,
    transformed,
    triangular_factor,
)
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import canonical, shape
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    factors_of,
    leaf,
    mul,
    power,
    quotient,
    scaled,
    walk,
)
from editsr_jax.trees.operators import FUNCTIONS, Op

_ROWS = 224
_SLOPE_ROWS = 1000
_MAX_DEGREE = 10
_LAGS = (0, 0, 1, 1, -1, 2, -2, 4, 9)
_DEPENDENT = 1e-10
_TRIED = 4


Label = tuple[int, tuple[int, ...]]  # The power of g, and the factors among the atoms.


class Relation(NamedTuple):
    surprise: float  # How much nearer to dependence the last term is than the ones before it.
    terms: np.ndarray
    labels: list[Label]


def _with_tidy_frequencies(function: Node, table: Table) -> Node:
    """A wave's fitted frequency, moved to a whole or half number of radians if that is near."""
    (argument,) = function.children
    terms = argument.children if argument.op == Op.ADD else (argument,)
    if function.op not in (Op.SIN, Op.COS) or any(term.children for term in terms):
        return function
    tidied = []
    for term in terms:
        powers = [float(round(p)) for p in term.powers]
        unit = table.unit_of(powers)
        nearest = np.rint(2 * term.value / unit) / 2 * unit
        is_near = abs(nearest - term.value) < 0.15 * max(abs(term.value), not any(powers))
        tidied.append(leaf(float(nearest), powers) if is_near else term)
    return call(function.op, add(*tidied))


def _outside_functions(node: Node) -> Iterator[Node]:
    """The leaves and functions of a formula that are inside no function."""
    if node.op in FUNCTIONS or not node.children:
        yield node
    else:
        for child in node.children:
            yield from _outside_functions(child)


def _atoms(parent: Node, table: Table, rng: random.Random) -> tuple[Node, list[Node]]:
    """A factor to divide out, and the quantities that the rest may be a ratio of polynomials in."""
    front, *factors = factors_of(mul(leaf(1.0), parent) if parent.op == Op.ADD else parent)
    kept = [f for f in factors if f.op in FUNCTIONS and rng.random() < 0.5]
    parts = [part for f in factors if f not in kept for part in _outside_functions(f)]
    functions = [part for part in parts if part.children and rng.random() < 0.85]
    atoms = list({shape(f): _with_tidy_frequencies(f, table) for f in functions}.values())
    outer = [0.0] * table.X.shape[1]
    for j, unit in enumerate(np.eye(len(outer)).tolist()):
        is_inside = any(node.powers[j] for f in functions + kept for _, node in walk(f))
        exponent = round(2 * front.powers[j]) / 2
        is_unsure = abs(front.powers[j] - exponent) > rng.uniform(0, 0.03 if exponent % 1 else 0.15)
        if is_unsure or any(part.powers[j] for part in parts) or not (is_inside or exponent):
            atoms.append(leaf(1.0, unit))
            outer[j] = float(round(exponent)) if rng.random() < 0.3 else 0.0
        else:
            outer[j] = exponent
    return mul(leaf(1.0, outer), *(_with_tidy_frequencies(f, table) for f in kept)), atoms


def _find_relation(
    values: np.ndarray, target: np.ndarray, weight: np.ndarray, lag: int, highest: int
) -> Relation:
    """The target counts as being of degree `lag`, and appears up to the power `highest`."""

    def listed() -> Iterator[Label]:
        for degree, k in product(range(_MAX_DEGREE + 1), range(highest + 1)):
            if (left := degree - k * lag + highest * min(lag, 0)) >= 0:
                factors = combinations_with_replacement(range(len(values)), left)
                yield from ((k, monomial) for monomial in factors)

    labels = list(islice(listed(), max(len(target) * 3 // 4, 3)))
    products: dict[tuple[int, ...], np.ndarray] = {(): weight}
    for _, monomial in sorted(labels, key=lambda label: len(label[1])):
        if monomial not in products:
            products[monomial] = products[monomial[:-1]] * values[monomial[-1]]
    factors = (1.0, -target, target**2)
    return first_relation(np.array([factors[k] * products[m] for k, m in labels]), labels)


def first_relation(terms: np.ndarray, labels: list[Label]) -> Relation:
    """The terms up to the one that most surprisingly depends on those before it."""
    unit_terms = terms / np.linalg.norm(terms, axis=1, keepdims=True)
    novelty = np.abs(triangular_factor(np.nan_to_num(unit_terms).T).diagonal())
    end = np.append(np.flatnonzero(novelty < _DEPENDENT), len(novelty) - 1)[0] + 1
    surprise = np.minimum.accumulate(novelty)[: end - 1] / (novelty[1:end] + 1e-16)
    last = int(np.argmax(np.append(0.0, surprise)))
    return Relation(float(surprise.max(initial=0)), terms[: last + 1], labels[: last + 1])


def solved_for_target(relation: Relation, atoms: list[Node], table: Table) -> Iterator[Node]:
    """Formulas for `g`, from ever fewer of the relation's terms."""

    def term(coefficient: float, monomial: tuple[int, ...]) -> Node:
        powers = np.sum([leaf(1.0).powers, *(atoms[k].powers for k in monomial)], axis=0)
        functions = [
            power(atoms[k], float(monomial.count(k))) for k in set(monomial) if atoms[k].children
        ]
        return mul(leaf(coefficient, powers.tolist()), *functions)

    for kept, coefficients in eliminate(relation.terms[:-1], -relation.terms[-1]):
        if len(kept) > MAX_TERMS:
            continue
        sides: list[list[Node]] = [[], [], []]
        for index, coefficient in zip([*kept, -1], [*coefficients.tolist(), 1.0], strict=True):
            k, monomial = relation.labels[index]
            sides[k].append(term(coefficient, monomial))
        C, B, A = sides
        if C and B and not A:
            yield mul(add(*C), power(add(*B), -1.0))
        elif C and B and len(A) == 1:
            half = [scaled(quotient(b, A[0]), 0.5) for b in B]
            rest = [scaled(quotient(c, A[0]), -1.0) for c in C]
            if square := canonical(add(*starmap(mul, product(half, half)), *rest), table.signed):
                yield from (add(*half, scaled(power(square, 0.5), sign)) for sign in (1.0, -1.0))


def _stand_in(table: Table, rng: random.Random) -> Node:
    """A parent that comes from the table alone, since a poor one from the archive misleads."""
    choice = rng.random()
    if choice < 0.35:
        return power_law(table.X[:_SLOPE_ROWS], table.y[:_SLOPE_ROWS])
    if choice < 0.7:
        return leaf(1.0)
    column = leaf(1.0, rng.choice(np.eye(table.X.shape[1]).tolist()))
    in_units = scaled(column, table.unit_of(column.powers))
    return add(leaf(1.0), call(rng.choice((Op.COS, Op.COS, Op.SIN, Op.LOG)), in_units))


def relation_drafts(parent: Node, table: Table, rng: random.Random) -> list[Node]:
    parent = parent if rng.random() < 0.6 else _stand_in(table, rng)
    return _drafts(parent, table, _TRIED, rng)


def as_ratio(parent: Node, table: Table, rng: random.Random) -> list[Node]:
    """The target itself in the parent's functions, in case a root or logarithm is needless."""
    return _drafts(parent, table, 1, rng)


def _drafts(parent: Node, table: Table, num_transforms: int, rng: random.Random) -> list[Node]:
    X, y = table.X[:_ROWS], table.y[:_ROWS]
    outer, atoms = _atoms(parent, table, rng)
    if not atoms:
        return []
    values = np.array([evaluate(atom, X, table.signed) for atom in atoms])
    outer = scaled(outer, math.copysign(1.0, np.median(y / evaluate(outer, X, table.signed))))
    options = [(outer, g) for g in TRANSFORMS] + [
        (leaf(1 / table.y_scale), g) for g in UNIT_TRANSFORMS
    ]
    options = [options[0], *rng.sample(options[1:], len(options) - 1)]
    found: list[tuple[Relation, Node, Transform]] = []
    for factor, g in options:
        usable = transformed(y, 1 / (np.abs(y) + 0.5), evaluate(factor, X, table.signed), g)
        if usable and len(found) < num_transforms:
            found.append((_find_relation(values, *usable, rng.choice(_LAGS), 1), factor, g))
        if usable and g is TRANSFORMS[0] and rng.random() < 0.4:
            found.append((_find_relation(values, *usable, rng.choice((1, 1, 2, 3)), 2), factor, g))
    if not found:
        return []
    relation, factor, g = max(found, key=lambda item: item[0].surprise)
    return [mul(factor, g.inverse(draft)) for draft in solved_for_target(relation, atoms, table)]
