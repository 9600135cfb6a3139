"""A few thousand small terms, evaluated once, that screening and pursuit choose from."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from editsr_jax.fitting.fitter import LINEARIZED_BLOCKS
from editsr_jax.fitting.rows import BLOCK_ROWS, LOG_ZERO
from editsr_jax.search.table import Table
from editsr_jax.trees.node import Node, add, call, leaf
from editsr_jax.trees.operators import OPERATORS, Op
from editsr_jax.trees.size import FUNCTION_SIZE, variable_size

SCREENED_ROWS = LINEARIZED_BLOCKS * BLOCK_ROWS

_MAX_MONOMIALS = 1500
_MAX_ARGUMENTS = 700
_EXPONENTS = (1, -1, 2, -2, 3, -3, 0.5, -0.5, 4, -4, 1.5, 5, 6)
_LARGEST_SIZE = 13
_FREQUENCY_STEP = 2.0  # Radians over a column's range.


class Dictionary(NamedTuple):
    """Monomials first, smallest first and starting with 1; then functions of small arguments."""

    values: np.ndarray  # [terms, rows], each of norm 1.
    squares: np.ndarray
    norms: np.ndarray
    sizes: np.ndarray
    powers: np.ndarray  # [monomials, columns]
    functions: list[tuple[Op, tuple[tuple[float, int], ...]]]  # Of a sum of scaled monomials.

    def term(self, index: int) -> Node:
        """The formula whose values are `values[index] * norms[index]`."""
        if index < len(self.powers):
            return leaf(1.0, self.powers[index].tolist())
        op, argument = self.functions[index - len(self.powers)]
        return call(op, add(*(leaf(scale, self.powers[m].tolist()) for scale, m in argument)))


@cache
def _monomials(num_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Exponents and sizes of the smallest monomials."""
    size_of = {exponent: variable_size(exponent) + (exponent % 1 > 0) for exponent in _EXPONENTS}

    def of_size(size: int) -> Iterator[tuple[list[float], int]]:
        for count in range(min(num_columns, size // 2, 4) + 1):
            for exponents in product(_EXPONENTS if count < 4 else _EXPONENTS[:4], repeat=count):
                if sum(size_of[exponent] for exponent in exponents) == size:
                    for columns in combinations(range(num_columns), count):
                        present = dict(zip(columns, exponents, strict=True))
                        yield [present.get(j, 0) for j in range(num_columns)], size

    everything = (found for size in range(_LARGEST_SIZE + 1) for found in of_size(size))
    powers, sizes = zip(*islice(everything, 2 * _MAX_MONOMIALS), strict=True)
    return np.array(powers, float), np.array(sizes)


def _arguments(
    table: Table, powers: np.ndarray, sizes: np.ndarray, values: np.ndarray
) -> Iterator[tuple[tuple[Op, ...], tuple[tuple[float, int], ...], int]]:
    """Functions, their argument, and its size."""
    spans, typical = np.ptp(values, axis=1).tolist(), np.abs(values).mean(axis=1).tolist()
    # An angle is usually in radians, so the table's own units are a good guess at a frequency.
    in_units = np.exp((powers @ np.log(table.x_scale)).clip(-200, 200)).tolist()
    columns = np.flatnonzero((sizes == variable_size(1)) & (powers.sum(axis=1) == 1)).tolist()
    waves = (Op.SIN, Op.COS)
    for m in columns:
        if values[m].min() > 0:
            yield (Op.LOG,), ((1.0, m),), sizes[m]
        for step in range(1, min(values.shape[1] // 3, 120 // len(columns))):
            yield waves, ((step * _FREQUENCY_STEP / (spans[m] or 1), m),), sizes[m] + 3
    for (m, n), sign, multiple in product(combinations(columns, 2), (-1, 1), (1, 2)):
        a, b = multiple * in_units[m], multiple * in_units[n]
        if all(0.3 < turn < 100 for turn in (a * spans[m], b * spans[n])):
            yield waves, ((a, m), (sign * b, n)), sizes[m] + sizes[n] + multiple
    for m in range(1, len(powers)):
        for multiple in (1, 2, 0.5, math.pi, 2 * math.pi)[: 5 if sizes[m] < 6 else 1]:
            if 0.3 < multiple * in_units[m] * spans[m] < 100:
                yield waves, ((multiple * in_units[m], m),), sizes[m] + (multiple != 1)
        for rate in (-1, 1, -3)[: 3 if sizes[m] < 5 else 1]:
            yield (Op.EXP,), ((rate / typical[m], m),), sizes[m] + 1


def make_dictionary(table: Table) -> Dictionary:
    X = table.X[:SCREENED_ROWS]
    powers, sizes = _monomials(X.shape[1])
    is_usable = ~np.any((powers % 1 > 0) & (table.X.min(axis=0) < 0), axis=1)
    is_usable &= ~np.any((powers < 0) & np.any(table.X == 0, axis=0), axis=1)
    powers, sizes = powers[is_usable][:_MAX_MONOMIALS], sizes[is_usable][:_MAX_MONOMIALS]
    logs = np.log(np.abs(X), where=X != 0, out=np.full(X.shape, LOG_ZERO))
    monomials = np.exp((powers @ logs.T).clip(-200, 200)) * (1 - 2 * ((powers @ (X < 0).T) % 2))

    functions, function_sizes, function_values = [], [], []
    for ops, argument, size in islice(_arguments(table, powers, sizes, monomials), _MAX_ARGUMENTS):
        inside = sum(scale * monomials[m] for scale, m in argument)
        for op in ops:
            functions.append((op, argument))
            function_sizes.append(size + FUNCTION_SIZE)
            function_values.append(OPERATORS[op].apply(np, inside, None))
    values = np.vstack([monomials, *function_values])
    norms = np.linalg.norm(values, axis=1) + 1e-200
    values /= norms[:, None]
    return Dictionary(values, values**2, norms, np.append(sizes, function_sizes), powers, functions)
