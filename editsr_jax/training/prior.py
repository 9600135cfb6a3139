"""The prior: a grammar of formulas that look like laws, and tables drawn from them.

A sample has a skeleton, constants and rows. Constants are scaled against the rows, so that
every term matters and every function is used where it bends.
"""

import math
import random
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from editsr_jax.fitting.rows import typical_magnitude
from editsr_jax.networks.decoder import MAX_DRAFT
from editsr_jax.networks.features import SMOOTHED_ROWS
from editsr_jax.trees.canonical import Signed, canonical
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import (
    NO_POWERS,
    Node,
    add,
    call,
    columns_of,
    leaf,
    mul,
    num_padded_nodes,
    power,
    variable,
    with_children,
)
from editsr_jax.trees.operators import MAX_VARIABLES, Op, per_column

Item = TypeVar("Item")

FRACTIONAL = 0.0  # In a table of exponents: draw any real number.
COLUMN_EXPONENTS = {1: 54, -1: 26, 2: 10, -2: 4, 3: 1.5, -3: 0.6, 0.5: 1.2, -0.5: 0.5, 1.5: 0.3}
COLUMN_EXPONENTS |= {4: 0.4, -4: 0.2, FRACTIONAL: 0.6}
SUM_EXPONENTS = {-1: 38, 1: 22, 0.5: 11, -0.5: 7, 2: 11, -2: 5, 3: 1.2, -1.5: 1, FRACTIONAL: 3}
FUNCTION_WEIGHTS = {Op.EXP: 34, Op.LOG: 17, Op.SIN: 18, Op.COS: 18, Op.ABS: 1.5}
FUNCTION_WEIGHTS |= {Op.TANH: 4, Op.TAN: 4, Op.ASIN: 3}

# A law seldom mixes families of functions.
_FAMILIES = {
    (): 24,
    (Op.EXP, Op.LOG, Op.TANH): 42,
    (Op.SIN, Op.COS, Op.TAN, Op.ASIN): 20,
    tuple(FUNCTION_WEIGHTS): 14,
}


class Sample(NamedTuple):
    """A table and its canonical law, in units where each column's typical magnitude is 1."""

    law: Node
    X: np.ndarray
    y: np.ndarray
    signed: Signed
    noise: float  # As a share of the target.


def pick(rng: random.Random, weights: Mapping[Item, float]) -> Item:
    return rng.choices(list(weights), list(weights.values()))[0]


def _log_uniform(rng: random.Random, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _median(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _move_columns(node: Node, destination: dict[int, int]) -> Node:
    if node.children:
        return with_children(node, [_move_columns(child, destination) for child in node.children])
    powers = list(NO_POWERS)
    for column, exponent in enumerate(node.powers):
        if exponent:
            powers[destination.get(column, column)] += exponent
    return leaf(node.value, powers)


class _Grammar:
    """Draws one formula, and makes a new column of data whenever the formula wants one."""

    def __init__(self, rng: random.Random, noise: np.random.Generator) -> None:
        self.rng, self.noise = rng, noise
        self.X = np.ones((SMOOTHED_ROWS, MAX_VARIABLES), order="F")
        self.num_columns = 0
        self.max_columns = pick(rng, {1: 17, 2: 17, 3: 14, 4: 12, 6: 16, MAX_VARIABLES: 24})
        self.usual_range = self.range_kind()
        self.functions = {op: FUNCTION_WEIGHTS[op] for op in pick(rng, _FAMILIES)}
        self.is_empirical = self.chance(0.1)  # Such laws have fitted exponents.
        # Laws repeat their parts.
        self.groups: list[Node] = []
        self.sums: list[Node] = []
        self.calls: list[Node] = []

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sign(self, negative: float = 0.5) -> float:
        return -1.0 if self.chance(negative) else 1.0

    def range_kind(self) -> str:
        return pick(self.rng, {"narrow": 52, "from zero": 16, "decades": 18, "signed": 14})

    def new_column(self) -> int:
        kind = self.usual_range if self.chance(0.8) else self.range_kind()
        u = self.noise.random(SMOOTHED_ROWS)
        if kind == "narrow":
            values = 1 + u * _log_uniform(self.rng, 0.4, 20)
        elif kind == "decades":
            values = _log_uniform(self.rng, 8, 1000) ** u
        else:
            values = u - (self.rng.choice([0.5, self.rng.random()]) if kind == "signed" else 0)
        self.X[:, self.num_columns] = values / typical_magnitude(values)
        self.num_columns += 1
        return self.num_columns - 1

    def column(self) -> int:
        if self.num_columns < self.max_columns and (not self.num_columns or self.chance(0.78)):
            return self.new_column()
        return self.rng.randrange(self.num_columns)

    def exponent(self, weights: Mapping[float, float]) -> float:
        is_fitted = self.is_empirical and self.chance(0.4)
        exponent = FRACTIONAL if is_fitted else pick(self.rng, weights)
        return float(exponent or self.sign(0.35) * self.rng.uniform(0.15, 2.8))

    def monomial(self, num_columns: int) -> Node:
        powers = list(NO_POWERS)
        for _ in range(num_columns):
            column, exponent = self.column(), self.exponent(COLUMN_EXPONENTS)
            is_signed = self.X[:, column].min() < 0
            powers[column] = float(math.ceil(abs(exponent))) if is_signed else exponent
        return leaf(1.0, powers)

    def group(self) -> Node:
        """A combination of columns that may recur, as a dimensionless group does."""
        if self.groups and self.chance(0.35):
            return power(self.rng.choice(self.groups), pick(self.rng, {1.0: 7, 2.0: 2, -1.0: 1}))
        group = self.monomial(pick(self.rng, {1: 50, 2: 31, 3: 12, 4: 5.5, 5: 1.5}))
        self.groups.append(group)
        return power(group, 2.0) if self.chance(0.12) else group

    def values(self, node: Node) -> np.ndarray:
        values = evaluate(node, self.X)
        if not 0 < np.abs(values).max() < 1e30:
            raise FloatingPointError("the formula is undefined, or zero, on these rows")
        return values

    def resized(self, node: Node, typical: float) -> Node:
        return mul(leaf(typical / _median(np.abs(self.values(node)))), node)

    def bounded(self, node: Node, largest: float) -> Node:
        magnitudes = np.abs(self.values(node))
        if _median(magnitudes) < 0.01 * magnitudes.max():
            raise FloatingPointError("bounding the formula would hide it on most rows")
        return mul(leaf(largest / float(magnitudes.max())), node)

    def term(self, depth: int) -> Node:
        if depth > 0 and self.chance(0.4):
            return mul(self.monomial(pick(self.rng, {0: 5, 1: 3, 2: 2})), self.factor(depth - 1))
        return self.group()

    def like_terms(self, depth: int) -> list[Node]:
        """One shape repeated over other columns, as for several bodies or axes."""
        first = self.term(depth) if self.chance(0.5) else self.monomial(1)
        columns = columns_of(first)
        varying = [column for column in columns if self.chance(0.8)] or columns
        copies = [{j: self.column() for j in varying} for _ in range(pick(self.rng, {1: 5, 2: 1}))]
        return [first, *(_move_columns(first, destination) for destination in copies)]

    def recurring_sum(self, depth: int, must_be_positive: bool) -> Node:
        """A new sum, an earlier one, or an earlier one's terms in another mixture."""
        if self.sums and self.chance(0.4):
            total = self.rng.choice(self.sums)
            if self.chance(0.5):
                kept = [term for term in total.children if self.chance(0.8)] or [leaf(1.0)]
                new = [self.term(0)] * (len(kept) < 2 or self.chance(0.2))
                return self.mixture(kept + new, must_be_positive)
            if not must_be_positive or self.values(total).min() > 0:
                return total
        self.sums.append(self.sum(depth, must_be_positive))
        return self.sums[-1]

    def sum(self, depth: int, must_be_positive: bool = False) -> Node:
        kind = pick(self.rng, {"offset": 42, "like": 26, "series": 8, "mixed": 24})
        if kind == "offset":
            term = self.term(depth)
            if self.chance(0.4):
                return add(leaf(1.0), self.bounded(term, -self.rng.uniform(0.4, 1.0)))
            terms = [leaf(1.0), term]
        elif kind == "like":
            terms = self.like_terms(depth)
        elif kind == "series":
            base = self.term(depth)
            degrees = self.rng.sample(range(pick(self.rng, {3: 6, 4: 2, 6: 1})), 3)
            terms = [power(base, float(k)) for k in degrees[: self.rng.randint(2, 3)]]
        else:
            terms = [self.term(depth) for _ in range(pick(self.rng, {2: 70, 3: 25, 4: 5}))]
            terms += [leaf(1.0)] * self.chance(0.15)
        return self.mixture(terms, must_be_positive)

    def mixture(self, terms: list[Node], must_be_positive: bool) -> Node:
        terms = [self.resized(term, self.rng.lognormvariate(0, 0.7)) for term in terms]
        total = add(terms[0], *(mul(leaf(self.sign(0.42)), term) for term in terms[1:]))
        if not must_be_positive or self.values(total).min() > 0:
            return total
        # Let the first term outweigh the rest, or else add them all.
        rest = add(*total.children[1:])
        ratio = np.abs(self.values(rest) / self.values(terms[0])).max()
        if ratio < 8:
            return add(terms[0], mul(leaf(self.rng.uniform(0.5, 1) / float(ratio)), rest))
        return add(*terms)

    def factor(self, depth: int) -> Node:
        if not self.functions or self.chance(0.38):
            exponent = self.exponent(SUM_EXPONENTS)
            must_be_positive = bool(exponent % 1) or (exponent < 0 and self.chance(0.9))
            return power(self.recurring_sum(depth, must_be_positive), exponent)
        applied = self.applied(depth)
        if self.chance(0.3 if applied.op == Op.EXP else 0.05):
            applied = add(applied, leaf(self.sign(0.65)))
            factor = power(applied, pick(self.rng, {1.0: 50, -1.0: 40, 2.0: 6, -2.0: 4}))
        else:
            exponents = {1.0: 76, 2.0: 11, -1.0: 8, -2.0: 2, 0.5: 2, FRACTIONAL: 1}
            factor = power(applied, self.exponent(exponents))
        if self.chance(0.12):  # What is inside a function often stands beside it too.
            part = self.rng.choice(self.sums or self.groups or [leaf(1.0)])
            return mul(factor, power(part, pick(self.rng, {-1.0: 6, 1.0: 3, -2.0: 1})))
        return factor

    def applied(self, depth: int) -> Node:
        """A function of something: a new one, or one that echoes an earlier one."""
        function = pick(self.rng, self.functions)
        if self.calls and self.chance(0.45):
            earlier = self.rng.choice(self.calls)
            if self.chance(0.3):
                return earlier
            if self.chance(0.5):
                return call(function, self.in_range(function, earlier.children[0]))
            return call(earlier.op, self.in_range(earlier.op, earlier.children[0]))
        if function == Op.EXP and self.chance(0.12):  # A power whose exponent varies.
            base = self.recurring_sum(0, True) if self.chance(0.5) else self.group()
            logarithm = call(Op.LOG, self.in_range(Op.LOG, base))
            inside = mul(
                self.recurring_sum(0, False) if self.chance(0.2) else self.group(), logarithm
            )
        else:
            inside = self.argument(function, depth)
        self.calls.append(call(function, self.in_range(function, inside)))
        return self.calls[-1]

    def argument(self, function: Op, depth: int) -> Node:
        if function == Op.ABS or self.chance(0.45 if function == Op.LOG else 0.12):
            return self.recurring_sum(depth, function == Op.LOG)
        if self.chance(0.18):
            exponent = pick(self.rng, {1.0: 55, 2.0: 20, -1.0: 15, 0.5: 10})
            total = self.recurring_sum(0, exponent < 1 or function == Op.LOG)
            return mul(self.monomial(pick(self.rng, {0: 3, 1: 5, 2: 2})), power(total, exponent))
        if function in (Op.SIN, Op.COS, Op.TAN) and self.chance(0.35):
            return variable(self.column())  # An angle.
        return self.term(depth if self.chance(0.6) else 0)

    def in_range(self, function: Op, inside: Node) -> Node:
        if function in (Op.SIN, Op.COS):
            return self.bounded(inside, _log_uniform(self.rng, 1.2, 16))
        if function in (Op.TAN, Op.ASIN):
            largest = self.rng.uniform(0.7, 1.0) * (1.5 if function == Op.TAN else 1)
            return self.bounded(inside, largest)
        if function == Op.EXP:
            return self.bounded(inside, self.sign(0.7) * _log_uniform(self.rng, 1, 12))
        return self.resized(inside, self.rng.lognormvariate(0, 1.2 if function == Op.LOG else 0.6))

    def law(self) -> Node:
        depth = pick(self.rng, {0: 50, 1: 44, 2: 6})
        if self.chance(0.24):
            return self.sum(depth + 1)
        factors = [self.factor(depth) for _ in range(pick(self.rng, {0: 2, 1: 60, 2: 33, 3: 5}))]
        return mul(
            self.monomial(pick(self.rng, {0: 30, 1: 31, 2: 20, 3: 11, 4: 6, 5: 2})), *factors
        )


def _try_sample(rng: random.Random, noise: np.random.Generator, is_clean: bool) -> Sample | None:
    grammar = _Grammar(rng, noise)
    law = grammar.law()
    y = grammar.values(law)
    for _ in range(pick(rng, {0: 86, 1: 7, 2: 4, 3: 3})):
        if grammar.num_columns < MAX_VARIABLES:
            grammar.new_column()
    order = rng.sample(range(grammar.num_columns), grammar.num_columns)
    X = grammar.X[:, order]
    signed = per_column(X.min(axis=0) < 0, padding=False)
    scale = float(typical_magnitude(y))
    law = mul(leaf(1 / scale), _move_columns(law, {old: new for new, old in enumerate(order)}))
    tidy, y = canonical(law, signed), y / scale
    if tidy is None or num_padded_nodes(tidy) > MAX_DRAFT or y.std() < 0.02:
        return None
    # Short laws are the grammar's commonest, and the ones that least need a network.
    if rng.random() > (num_padded_nodes(tidy) / 8) ** 1.3:
        return None
    if is_clean:
        return Sample(tidy, X, y, signed, 0.0)
    level = _log_uniform(rng, 1e-3, 0.1) if rng.random() < 0.2 else 0.0
    spread = np.abs(y) if rng.random() < 0.5 else _median(np.abs(y))
    y = y + level * spread * noise.standard_normal(len(y))
    num_rows = int(_log_uniform(rng, 6 + 4 * len(order), len(y))) if rng.random() < 0.15 else len(y)
    return Sample(tidy, X[:num_rows], y[:num_rows], signed, level)


def draw_sample(rng: random.Random, is_clean: bool = False) -> Sample:
    """Unless `is_clean`, some samples have noise or few rows."""
    noise = np.random.default_rng(rng.getrandbits(64))
    while True:
        try:
            with np.errstate(all="ignore"):
                sample = _try_sample(rng, noise, is_clean)
        except ArithmeticError:
            continue
        if sample:
            return sample
