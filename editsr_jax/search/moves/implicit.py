"""Drafts from relations `g(y) * Q = P`, where P and Q hold functions whose rates are unknown.

P and Q are short polynomials in the columns and in a few functions such as `exp(k*x)`. Given the
rates, their coefficients follow by least squares, so only the rates need a search. One right
function then reveals every law that is rational in it, however far from the archive that law is.
"""

import math
import random
from collections.abc import Callable
from functools import partial
from itertools import combinations, combinations_with_replacement, compress, product
from typing import Any, NamedTuple

import numpy as np

from editsr_jax.search.moves.algebra import (
    SCALED_TRANSFORMS,
    Transform,
    carried_over,
    power_law,
    power_transform,
)
from editsr_jax.search.moves.dictionary import SCREENED_ROWS, Dictionary
from editsr_jax.search.moves.projection import best_rates
from editsr_jax.search.moves.relations import Label, first_relation, solved_for_target
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import ALL_POSITIVE
from editsr_jax.trees.interpret import evaluate, interpret
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    leaf,
    mul,
    power,
    scaled,
    substituted,
    variable,
    walk,
)
from editsr_jax.trees.operators import FUNCTIONS, Op

MOST_COLUMNS = 4

_U, _ONE = variable(0), leaf(1.0)
_BENDS = [call(Op.EXP, _U), call(Op.LOG, add(_ONE, _U)), power(add(_ONE, _U), 0.5)]
_BENDS += [call(op, _U) for op in (Op.ATAN, Op.SIN, Op.COS)]
_BEND_ODDS = np.array([0.58, 0.18, 0.12, 0.04, 0.04, 0.04])
# How far from zero each one's argument may start, upwards and downwards.
_REACHES = np.array([[25, 100, 100, 30, 10, 10], [50, 0.99, 0.99, 30, 10, 10]])
_IS_SHIFT_FREE = np.array([1, 0, 0, 0, 1, 1])  # So only the span of its argument matters.
_LOGARITHM = Transform(np.log, partial(call, Op.EXP))
_FIXED_POWERS = (1, 1, 1, 1, 1, 1, 2, -1, -1, -2)
_NUM_STARTS = 96
_NUM_MONOMIALS = 40
_NUM_OUTERS = 6
_MOST_TERMS = 18
_SPARE_ROWS = 12
_LEAST_SURPRISE = 300.0


class _Form(NamedTuple):
    """What all starts share. Labels count the columns and then the functions."""

    transform: Callable[[Any], Transform]  # Of each start's first rate.
    is_transform_free: bool
    labels: list[Label]
    num_functions: int
    width: int  # Terms in each function's argument.


class _Parts(NamedTuple):
    """Formulas that starts refer to by their index, with their values."""

    nodes: list[Node]
    values: np.ndarray
    odds: np.ndarray

    def draw(self, shape: Any, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(self.nodes), shape, p=self.odds / self.odds.sum())


class _Starts(NamedTuple):
    outers: np.ndarray  # [starts]
    bends: np.ndarray  # [starts, functions]
    arguments: np.ndarray  # [starts, functions, width]


def _labels(num_columns: int, num_functions: int, rng: random.Random) -> list[Label]:
    """Of the lowest degree first."""
    functions = range(num_columns, num_columns + num_functions)
    above = [(), *zip(functions), *(combinations(functions, 2) if rng.random() < 0.25 else ())]
    below = above if rng.random() < (0.85 if num_functions == 1 else 0.5) else above[:1]
    labels: list[Label] = []
    for degree in range(max(rng.choice((2, 2, 3)) + 1 - num_functions, 1) + (rng.random() < 0.2)):
        monomials = list(combinations_with_replacement(range(num_columns), degree))
        more = [(0, m + f) for m, f in product(monomials, above)]
        more += [(1, m + f) for m, f in product(monomials, below)]
        labels += more if len(labels + more) <= _MOST_TERMS else []
    return labels


def _draw_form(num_columns: int, rng: random.Random) -> _Form:
    kinds: list[tuple[Callable[[Any], Transform], bool, tuple[int, ...]]] = [
        (power_transform, False, (1, 1, 1, 1, 2, 2, 2, 3)),
        (lambda _: _LOGARITHM, False, (1, 1, 2)),
        (power_transform, True, (0, 1, 1, 1)),
        (rng.choice(SCALED_TRANSFORMS), True, (0, 0, 0, 1)),
    ]
    ((transform, is_free, counts),) = rng.choices(kinds, (62, 6, 10, 22))
    count, width = rng.choice(counts), 1 + (rng.random() < 0.1 + 0.2 * (num_columns > 1))
    return _Form(transform, is_free, _labels(num_columns, count, rng), count, width)


def _parts(nodes: list[Node], odds: Any, table: Table) -> _Parts:
    values = np.array([evaluate(node, table.X, table.signed) for node in nodes])
    return _Parts(nodes, values, np.array(odds))


def _outers(table: Table, rng: random.Random) -> tuple[list[Node], list[float]]:
    """Power products to divide the target by, and their odds."""
    table = table.rows(slice(SCREENED_ROWS))
    sign, slopes = math.copysign(1.0, np.median(table.y)), power_law(table.X, table.y).powers

    def near(slope: float, has_zero: bool, is_signed: bool) -> float:
        step = 1 if is_signed or rng.random() < 0.7 else 0.5
        return 0 if has_zero else step * round((slope + rng.uniform(-0.8, 0.8)) / step)

    others = [
        leaf(sign, [*map(near, slopes, table.has_zero, table.signed)]) for _ in range(_NUM_OUTERS)
    ]
    return [leaf(sign), *others], [1.5 * _NUM_OUTERS] + [1.0] * _NUM_OUTERS


def _arguments(
    parent: Node, table: Table, dictionary: Dictionary
) -> tuple[list[Node], list[float]]:
    """Small formulas in the user's units, and what the parent has in its functions; their odds."""
    rows = dictionary.powers[1:_NUM_MONOMIALS].tolist()
    monomials = zip(rows, dictionary.sizes[1:].tolist(), strict=False)
    sizes = {leaf(table.unit_of(row), row): size + (max(row) <= 0) for row, size in monomials}
    columns = [variable(j, scale) for j, scale in enumerate(table.x_scale.tolist())]
    # The exponential of a logarithm is a power, whose exponent may be another column.
    for base in compress(columns, table.X.min(axis=0) > 0):
        sizes[call(Op.LOG, base)] = 3.5
        for other, inside in product(columns, (base, add(_ONE, base))):
            sizes[mul(other, call(Op.LOG, inside))] = 6 if other is base else 5
    odds = [math.exp(-size) for size in sizes.values()]
    parts = (part for _, node in walk(parent) if node.op in FUNCTIONS for _, part in walk(node))
    own = [leaf(p.value, np.rint(p.powers).tolist()) for p in parts if np.rint(p.powers).any()]
    return [*sizes, *own], odds + [sum(odds) / (1 + 2 * len(own))] * len(own)


def _draw_starts(
    form: _Form, outers: _Parts, arguments: _Parts, y: np.ndarray, rng: np.random.Generator
) -> tuple[_Starts, np.ndarray]:
    """The starts, and their rates: that of the transform, and then one for each argument."""
    count, _, _ = shape = _NUM_STARTS, form.num_functions, form.width
    bends = rng.choice(len(_BENDS), shape[:2], p=_BEND_ODDS)
    starts = _Starts(outers.draw(count, rng), bends, arguments.draw(shape, rng))
    is_negative = rng.random(shape) < 0.6
    for part, share in ((bends, 0.7), (starts.arguments, 0.4), (is_negative, 0.6)):
        is_alike = np.arange(count) < share * count  # Laws repeat their parts.
        part[is_alike] = part[is_alike, :1]
    reach = _REACHES[1 * is_negative, bends[..., None]]
    rates = 0.6 * (reach / 0.6) ** rng.random(shape)
    extents = np.array([np.abs(arguments.values).max(axis=1), np.ptp(arguments.values, axis=1)])
    rates /= extents[_IS_SHIFT_FREE[bends, None], starts.arguments]
    rates = np.where(rng.random((count, 1, 1)) < 0.3, 1.0, rates) * (1 - 2 * is_negative)

    first = 0.3 * 10 ** rng.random(count)
    if not form.is_transform_free:
        first = rng.choice(_FIXED_POWERS, count)
    elif form.transform is power_transform:
        first *= rng.choice((1, -1), count)
    else:
        first /= np.abs(y / outers.values).max(axis=1)[starts.outers]
    return starts, np.column_stack([first, rates.reshape(count, -1)])


def implicit_drafts(
    parent: Node, table: Table, dictionary: Dictionary, rng: random.Random
) -> list[Node]:
    form, outer_options = _draw_form(table.X.shape[1], rng), _outers(table, rng)
    table = table.rows(slice(len(form.labels) * 3 // 2 + _SPARE_ROWS))
    if len(table.y) < len(form.labels) + form.num_functions * form.width + 3:
        return []
    outers = _parts(*outer_options, table)
    arguments = _parts(*_arguments(parent, table, dictionary), table)
    numbers = np.random.default_rng(rng.getrandbits(64))
    starts, first_rates = _draw_starts(form, outers, arguments, table.y, numbers)

    def sides(which: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For some starts: the labelled products, `g(y)`, and the weights of errors in that."""
        inside, bends = arguments.values[starts.arguments[which]], starts.bends[which]
        functions = np.einsum("sfw,sfwr->sfr", rates[:, 1:].reshape(inside.shape[:3]), inside)
        for kind in {*bends.flat}:
            chosen = [functions[bends == kind]]
            functions[bends == kind] = interpret(_BENDS[kind], np, chosen, float, ALL_POSITIVE)
        atoms, ones = [*table.X.T, *functions.swapaxes(0, 1)], np.ones((len(rates), len(table.y)))
        products = [
            math.prod((atoms[k] for k in factors), start=ones) for _, factors in form.labels
        ]
        outer, transform = outers.values[starts.outers[which]], form.transform(rates[:, :1])
        g, weight = carried_over(table.y, 1 / (np.abs(table.y) + 0.5), outer, transform)
        return np.stack(products, axis=1), g[:, None], weight[:, None]

    is_below = np.array([k for k, _ in form.labels], bool)
    best, rates = best_rates(sides, is_below, first_rates, num_fixed=not form.is_transform_free)
    products, g, weight = sides(np.array([best]), rates[None])
    relation = first_relation((products * weight * (-g) ** is_below[:, None])[0], form.labels)
    if not relation.surprise > _LEAST_SURPRISE:
        return []
    (first, *rest), atoms = rates.tolist(), list(map(variable, range(table.X.shape[1])))
    for bend, indices in zip(starts.bends[best], starts.arguments[best], strict=True):
        inside = add(*(scaled(arguments.nodes[index], rest.pop(0)) for index in indices))
        atoms.append(substituted(_BENDS[bend], [inside]))
    outer, inverse = outers.nodes[starts.outers[best]], form.transform(first).inverse
    return [mul(outer, inverse(draft)) for draft in solved_for_target(relation, atoms, table)]
