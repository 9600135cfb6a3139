"""A few thousand small terms, evaluated together, that screening and pursuit choose from."""

import math
import random
from collections.abc import Iterator
from functools import cache
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

import numpy as np

from editsr_jax.fitting.fitter import LINEARIZED_BLOCKS
from editsr_jax.fitting.rows import BLOCK_ROWS, log_magnitude
from editsr_jax.search.knowledge.limits import can_raise
from editsr_jax.search.table import Table
from editsr_jax.trees.node import Node, add, call, leaf, mul
from editsr_jax.trees.operators import OPERATORS, Op
from editsr_jax.trees.size import FUNCTION_SIZE, VARIABLE_SIZE, variable_size

SCREENED_ROWS = LINEARIZED_BLOCKS * BLOCK_ROWS

_NUM_MONOMIALS = 1100
_NUM_FUNCTIONS = 1000
_EXPONENTS = (1, -1, 2, -2, 3, -3, 0.5, -0.5, 4, -4, 1.5, 5, 6)
_LARGEST_SIZE = 13
_FREQUENCY_STEP = 2.0  # Radians over the argument's range.
_WAVES = (Op.SIN, Op.COS)


class _Function(NamedTuple):
    """`outer * op(sum of scale * monomial)`. Monomials are given by their index."""

    op: Op
    argument: tuple[tuple[float, int], ...]
    extra_size: int = 0
    outer: int = 0


class Dictionary(NamedTuple):
    """Monomials, smallest first and starting with 1; then functions of them."""

    values: np.ndarray  # [terms, rows], each of norm 1.
    squares: np.ndarray
    norms: np.ndarray
    sizes: np.ndarray
    powers: np.ndarray  # [monomials, columns]
    functions: list[_Function]

    def term(self, index: int) -> Node:
        """The formula whose values are `values[index] * norms[index]`."""
        if index < len(self.powers):
            return leaf(1.0, self.powers[index].tolist())
        op, argument, _, outer = self.functions[index - len(self.powers)]
        inside = add(*(leaf(scale, self.powers[m].tolist()) for scale, m in argument))
        return mul(self.term(outer), call(op, inside))


@cache
def _smallest_monomials(num_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Their exponents and sizes."""
    size_of = {exponent: variable_size(exponent) + (exponent % 1 > 0) for exponent in _EXPONENTS}

    def of_size(size: int) -> Iterator[tuple[list[float], int]]:
        for count in range(min(num_columns, size // VARIABLE_SIZE, 4) + 1):
            for exponents in product(_EXPONENTS if count < 4 else _EXPONENTS[:4], repeat=count):
                if sum(size_of[exponent] for exponent in exponents) == size:
                    for columns in combinations(range(num_columns), count):
                        present = dict(zip(columns, exponents, strict=True))
                        yield [present.get(j, 0) for j in range(num_columns)], size

    everything = (found for size in range(_LARGEST_SIZE + 1) for found in of_size(size))
    powers, sizes = zip(*islice(everything, 4 * _NUM_MONOMIALS), strict=True)
    return np.array(powers, float), np.array(sizes)


class _Arguments:
    """Proposes functions of the monomials, at scales where they bend within the data."""

    def __init__(self, table: Table, powers: np.ndarray, sizes: np.ndarray, values: np.ndarray):
        self.sizes, self.num_rows = sizes.tolist(), values.shape[1]
        self.spans = (np.ptp(values, axis=1) + 1e-100).tolist()
        self.typical = np.abs(values).mean(axis=1).tolist()
        self.is_positive = (values.min(axis=1) > 1e-50).tolist()
        # An angle is usually in radians, so the table's own units are a good guess at a frequency.
        self.in_units = np.exp((powers @ np.log(table.x_scale)).clip(-200, 200)).tolist()
        self.columns = np.flatnonzero((sizes == VARIABLE_SIZE) & (powers.sum(axis=1) == 1)).tolist()
        # Pairs that differ in one column only, such as a*t and b*t, may be like quantities.
        few = powers[:150]
        gap = few[:, None] - few[None]
        is_alike = (np.abs(gap).sum(axis=2) == 2) & (gap.max(axis=2) == 1) & (gap.min(axis=2) == -1)
        is_alike &= sizes[:150, None] == sizes[None, :150]
        self.alike = np.argwhere(np.triu(is_alike)).tolist()

    def in_radians(self, multiple: float, *signed: tuple[int, int]) -> Iterator[_Function]:
        argument = tuple((sign * multiple * self.in_units[m], m) for sign, m in signed)
        if all(0.3 < abs(scale) * self.spans[m] < 150 for scale, m in argument):
            yield from (_Function(op, argument, multiple != 1) for op in _WAVES)

    def at_every_frequency(self, m: int, count: int) -> Iterator[_Function]:
        for step, op in product(range(1, min(self.num_rows // 3, count)), _WAVES):
            yield _Function(op, ((step * _FREQUENCY_STEP / self.spans[m], m),), 3)

    def of_one(self, m: int) -> Iterator[_Function]:
        is_small = self.sizes[m] <= 2 * VARIABLE_SIZE
        for multiple in (1, 2, 0.5, math.pi, 2 * math.pi) if is_small else (1,):
            yield from self.in_radians(multiple, (1, m))
        for rate in (-1, 1, -3) if is_small else (-1,):
            yield _Function(Op.EXP, ((rate / self.typical[m], m),), 1)
        if is_small and self.is_positive[m]:
            yield _Function(Op.LOG, ((self.in_units[m], m),))
            yield _Function(Op.LOG, ((1.0, 0), (1 / self.typical[m], m)), 2)

    def usual(self) -> Iterator[_Function]:
        for m in self.columns:
            yield from self.at_every_frequency(m, 60 // len(self.columns))
        for (m, n), sign, multiple in product(combinations(self.columns, 2), (-1, 1), (1, 2)):
            yield from self.in_radians(multiple, (1, m), (sign, n))
        for m, outer in permutations(self.columns, 2):
            if self.is_positive[m]:
                yield _Function(Op.LOG, ((self.in_units[m], m),), outer=outer)
        for m in range(1, len(self.sizes)):
            yield from self.of_one(m)

    def unusual(self, rng: random.Random) -> Iterator[_Function]:
        def small(count: int) -> int:
            return int(count ** rng.random())  # Log-uniform from 1, since smaller is likelier.

        for _ in range(_NUM_FUNCTIONS):
            m, choice = small(len(self.sizes)) % len(self.sizes), rng.random()
            if choice < 0.04:
                yield from self.at_every_frequency(small(min(len(self.sizes), 300)), 45)
            elif choice < 0.3 and self.alike:
                m, n = rng.choice(self.alike)
                yield from self.in_radians(rng.choice((1, 1, 0.5, 2)), (1, m), (-1, n))
            elif choice < 0.6:
                outer = small(min(len(self.sizes), 100))
                yield from (f._replace(outer=outer) for f in self.of_one(rng.choice(self.columns)))
            else:
                yield from self.in_radians(rng.choice((0.5, 2, math.pi, 2 * math.pi)), (1, m))
                scale = rng.choice((-1, -1, 1)) * 2 ** rng.uniform(-2, 2) / self.typical[m]
                yield _Function(rng.choice((Op.EXP, Op.EXP, Op.TANH)), ((scale, m),), 1)


def make_dictionary(
    table: Table, operators: frozenset[str] | None = None, seed: int | None = None
) -> Dictionary:
    """The smallest terms or, given a seed, some of those and a random draw of larger ones."""
    X, rng = table.X[:SCREENED_ROWS], None if seed is None else random.Random(seed)
    powers, sizes = _smallest_monomials(X.shape[1])
    is_usable = can_raise(powers, operators).all(axis=1)
    is_usable &= ~np.any((powers % 1 > 0) & table.signed[: X.shape[1]], axis=1)
    is_usable &= ~np.any((powers < 0) & table.has_zero[: X.shape[1]], axis=1)
    usable = np.flatnonzero(is_usable).tolist()
    if rng and len(usable) > _NUM_MONOMIALS:
        third = _NUM_MONOMIALS // 3
        usable[third:] = sorted(rng.sample(usable[third:], _NUM_MONOMIALS - third))
    powers, sizes = powers[usable[:_NUM_MONOMIALS]], sizes[usable[:_NUM_MONOMIALS]]
    signs = 1 - 2 * ((powers @ (X < 0).T) % 2)
    monomials = signs * np.exp((powers @ log_magnitude(X).T).clip(-200, 200))

    arguments = _Arguments(table, powers, sizes, monomials)
    functions = list(islice(arguments.unusual(rng) if rng else arguments.usual(), _NUM_FUNCTIONS))
    values, function_sizes = _evaluate(functions, monomials, sizes)
    values = np.vstack([monomials, np.where(np.abs(values) < 1e100, values, 0)])
    norms = np.linalg.norm(values, axis=1) + 1e-200
    values /= norms[:, None]
    return Dictionary(values, values**2, norms, np.append(sizes, function_sizes), powers, functions)


def _evaluate(
    functions: list[_Function], monomials: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ops, arguments, extra_sizes, outers = map(list, zip(*functions, strict=True))
    pairs = np.array([(*argument, (0.0, 0))[:2] for argument in arguments])
    scales, indices = pairs[..., 0], pairs[..., 1].astype(int)
    values = np.einsum("ft,ftr->fr", scales, monomials[indices])
    for op in set(ops):
        chosen = np.equal(ops, op)
        values[chosen] = OPERATORS[op].apply(np, values[chosen], None)
    total_sizes = FUNCTION_SIZE + sizes[indices].sum(axis=1) + sizes[outers] + extra_sizes
    return values * monomials[outers], total_sizes
