"""A fitted formula as a person would write it: in their units, with the simplest constants."""

import math
from collections.abc import Iterator

import numpy as np

from editsr_jax.search.objective import Candidate, Objective
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import (
    Node,
    add,
    factors_of,
    leaf,
    mul,
    power,
    quotient,
    replace,
    scaled,
    walk,
    with_children,
)
from editsr_jax.trees.numbers import recognize
from editsr_jax.trees.operators import POWERS, Op, is_simple

_CHECKED_ROWS = 256
_FEWEST_DIGITS = 4
_SAME = 1e-9


def tidy(candidate: Candidate, table: Table, objective: Objective) -> Node | None:
    """None if a constant overflows in the user's units."""
    node = canonical(scaled(_with_units(candidate.node, table), table.y_scale), table.signed)
    return node and _rounded(_with_plain_scales(node), table, objective)


def _with_units(node: Node, table: Table) -> Node:
    if node.children:
        return with_children(node, [_with_units(child, table) for child in node.children])
    factor = np.exp(-np.dot(node.powers[: len(table.x_scale)], np.log(table.x_scale)))
    return leaf(node.value * float(factor), node.powers)


def _digits(value: float, most: int = 15) -> float:
    """Significant digits. A tidy number such as 1/3 counts as short."""
    digits = len(f"{abs(value):.{most - 1}e}".split("e")[0].rstrip("0")) - 1
    return 2.5 if digits > 2 and recognize(value, _SAME) else digits


def surplus_digits(node: Node, loss: float) -> float:
    """Digits beyond the fit's own precision, which constants need only if large terms cancel."""
    usual = max(_FEWEST_DIGITS, 3 - math.log10(loss) / 2)
    return sum(max(_digits(part.value) - usual, 0) for _, part in walk(node))


def _awkwardness(value: float) -> float:
    if math.isclose(abs(value), 1, rel_tol=_SAME):
        return 0.0
    return _digits(value, most=9) + 0.3 * abs(math.log10(abs(value) + 1e-300))


def _with_plain_scales(node: Node) -> Node:
    """Move scale into or out of each product's sums: `x*(3 - y)`, not `3*x*(1 - y/3)`."""
    node = with_children(node, [_with_plain_scales(child) for child in node.children])
    if node.op != Op.MUL:
        return node
    front, *factors = node.children
    for index, factor in enumerate(factors):
        total, exponent = (factor.children[0], factor.value) if factor.op in POWERS else (factor, 1)
        if total.op == Op.ADD:
            if len(factors) == 1 and exponent in (-1, -2) and (column := _lone_divisor(total)):
                total = add(*[_divided(term, column) for term in total.children])
                front = quotient(front, leaf(1.0, [p * -exponent for p in column.powers]))
            unit = _plainest_unit(front.value, total, exponent)
            front = scaled(front, unit**exponent)
            factors[index] = power(scaled(total, 1 / unit), exponent)
    return mul(front, *factors)


def _lone_divisor(total: Node) -> Node | None:
    """`1/x` if the sum is like `1 + K/x`, so that `x/(x + K)` can be written instead."""
    fronts = [factors_of(term)[0] for term in total.children]
    divided = [front for front in fronts if min(front.powers) < 0]
    if len(divided) == 1 and np.count_nonzero(divided[0].powers) == 1:
        return leaf(1.0, divided[0].powers)
    return None


def _divided(term: Node, divisor: Node) -> Node:
    front, *factors = factors_of(term)
    return mul(quotient(front, divisor), *factors)


def _plainest_unit(outside: float, total: Node, exponent: float) -> float:
    inside = np.array([factors_of(term)[0].value for term in total.children])
    units = np.abs([1.0, *inside, np.abs(outside) ** (-1 / exponent)])
    units = units if exponent % 1 else np.append(units, -units)

    def cost(unit: float) -> float:
        numbers = np.append(inside / unit, outside * unit**exponent)
        if not np.all(np.abs(np.log(np.abs(numbers))) < 600):
            return math.inf
        minus_signs = np.count_nonzero(numbers < 0) + 0.5 * (numbers[-1] < 0)
        return sum(map(_awkwardness, numbers.tolist())) + 0.1 * minus_signs

    return float(min(units, key=cost))


def _shorter_numbers(value: float) -> Iterator[float]:
    if exact := recognize(value, _SAME):
        yield float(exact)
    for digits in range(_FEWEST_DIGITS, 16):
        yield float(f"{value:.{digits}g}")


def _rounded(node: Node, table: Table, objective: Objective) -> Node:
    """Give each constant the fewest digits that leave the error as it is."""
    weight = objective.weight[:_CHECKED_ROWS] / table.y_scale
    X, y = table.X[: len(weight)] * table.x_scale, table.y[: len(weight)] * table.y_scale
    fitted = evaluate(node, X, table.signed)
    allowed = max(1e-3 * np.sum((weight * (fitted - y)) ** 2), 1e-27 * np.sum((weight * y) ** 2))

    # Prefix order changes a node before its children, so `part.children` are still current.
    for path, part in list(walk(node)):
        numbers = [part.value, *part.powers]
        for slot, value in enumerate(numbers):
            if (part.op == Op.LEAF and slot == 0) or not is_simple(value):
                for shorter in _shorter_numbers(value):
                    numbers[slot] = shorter
                    node = replace(
                        node, path, Node(part.op, part.children, numbers[0], (*numbers[1:],))
                    )
                    if (
                        np.sum((weight * (evaluate(node, X, table.signed) - fitted)) ** 2)
                        <= allowed
                    ):
                        break
    return node
