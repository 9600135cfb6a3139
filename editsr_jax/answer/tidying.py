"""A fitted formula as a person would write it: in their units, with the simplest constants."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from editsr_jax.answer.constants import Data
from editsr_jax.answer.snapping import snapped
from editsr_jax.search.knowledge.records import Limits
from editsr_jax.search.objective import Candidate
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import canonical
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
    with_children,
)
from editsr_jax.trees.numbers import is_tidy, recognize
from editsr_jax.trees.operators import POWERS, Op
from editsr_jax.trees.places import changed, printed_places, values_at

_CHECKED_ROWS = 256
_FEWEST_DIGITS = 4
_SAME = 1e-9


def with_user_units(node: Node, table: Table) -> Node | None:
    return canonical(scaled(_with_units(node, table), table.y_scale), table.signed)


def tidy(
    candidate: Candidate, table: Table, data: Data, limits: Limits, may_snap: bool
) -> Node | None:
    """None if a constant overflows in the user's units."""
    node = with_user_units(candidate.node, table)
    if node is None:
        return None
    is_exact = candidate.loss <= EXACT_LOSS
    # Which constants are tidy depends on where the scale of each sum stands, so try it both ways.
    snap = partial(snapped, data=data) if may_snap and not is_exact else lambda node: node
    node = snap(_with_plain_scales(snap(node), _plainest_unit))
    return _rounded(_with_allowed_waves(node, limits), data, is_exact)


def tidy_alike(candidate: Candidate, table: Table, data: Data, limits: Limits) -> Node:
    """Less tidy, but formulas of one shape keep one shape, whatever their constants."""

    def usual_unit(outside: float, total: Node, exponent: float) -> float:
        coefficient = factors_of(total.children[_is_shifted_column(total)])[0].value or 1
        return abs(coefficient) if exponent % 1 else coefficient

    node = _with_plain_scales(scaled(_with_units(candidate.node, table), table.y_scale), usual_unit)
    return _rounded(_with_allowed_waves(node, limits), data, candidate.loss <= EXACT_LOSS)


def _with_allowed_waves(node: Node, limits: Limits) -> Node:
    """A forbidden sine as a cosine, or the reverse."""
    if limits.operators is None:
        return node
    node = with_children(node, [_with_allowed_waves(child, limits) for child in node.children])
    if node.op not in (Op.SIN, Op.COS) or node.op.name.lower() in limits.operators:
        return node
    other, shift = (Op.COS, -math.pi / 2) if node.op == Op.SIN else (Op.SIN, math.pi / 2)
    (inside,) = node.children
    terms = inside.children if inside.op == Op.ADD else (inside,)
    phases = [term for term in terms if not term.children and not any(term.powers)]
    rest = [term for term in terms if term not in phases]
    return call(other, add(*rest, leaf(shift + sum(phase.value for phase in phases))))


def _with_units(node: Node, table: Table) -> Node:
    if node.children:
        return with_children(node, [_with_units(child, table) for child in node.children])
    return scaled(node, table.unit_of([-power for power in node.powers]))


def _digits(value: float, most: int = 15) -> float:
    """Significant digits. A tidy number such as 1/3 counts as short."""
    digits = len(f"{abs(value):.{most - 1}e}".split("e")[0].rstrip("0")) - 1
    return 2.5 if digits > 2 and recognize(value, _SAME) else digits


def surplus_digits(node: Node, loss: float, num_rows: int) -> float:
    """Digits beyond the fit's own precision, which constants need only if large terms cancel."""
    usual = max(_FEWEST_DIGITS, 3 - math.log10(loss) / 2) + math.log10(max(num_rows / 10, 1)) / 2
    return sum(max(_digits(part.value) - usual, 0) for _, part in walk(node))


def _awkwardness(value: float) -> float:
    if math.isclose(abs(value), 1, rel_tol=_SAME):
        return 0.0
    return _digits(value, most=9) + 0.3 * abs(math.log10(abs(value) + 1e-300))


def _with_plain_scales(node: Node, choose_unit: Callable[[float, Node, float], float]) -> Node:
    """Move scale into or out of each product's sums: `x*(3 - y)`, not `3*x*(1 - y/3)`."""
    node = with_children(node, [_with_plain_scales(child, choose_unit) for child in node.children])
    if node.op != Op.MUL:
        return node
    front, *factors = node.children
    for index, factor in enumerate(factors):
        total, exponent = (factor.children[0], factor.value) if factor.op in POWERS else (factor, 1)
        if total.op == Op.ADD:
            if len(factors) == 1 and exponent in (-1, -2) and (column := _lone_divisor(total)):
                total = add(*[_divided(term, column) for term in total.children])
                front = quotient(front, leaf(1.0, [p * -exponent for p in column.powers]))
            unit = choose_unit(front.value, total, exponent)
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


def _is_shifted_column(total: Node) -> bool:
    """Is the sum `a + b*x`? People write it as `x + K`, where K has the column's own meaning."""
    exponents = [[power for power in term.powers if power] for term in total.children]
    return exponents == [[], [1]] and not total.children[0].children


def _plainest_unit(outside: float, total: Node, exponent: float) -> float:
    inside = np.array([factors_of(term)[0].value for term in total.children])
    units = np.abs([1.0, *inside, np.abs(outside) ** (-1 / exponent)])
    units = units if exponent % 1 else np.append(units, -units)

    def cost(unit: float) -> float:
        numbers = np.append(inside / unit, outside * unit**exponent)
        if not np.all(np.abs(np.log(np.abs(numbers))) < 600):
            return math.inf
        minus_signs = np.count_nonzero(numbers < 0) + 0.5 * (numbers[-1] < 0)
        is_usual = _is_shifted_column(total) and math.isclose(abs(numbers[1]), 1)
        return sum(map(_awkwardness, numbers.tolist())) + 0.1 * minus_signs - 0.9 * is_usual

    return float(min(units, key=cost))


def _shorter_numbers(value: float, is_exact: bool) -> Iterator[float]:
    if exact := recognize(value, _SAME):
        yield float(exact)
    for digits in range(_FEWEST_DIGITS, 16):
        # Under noise, rounding alone must not make a constant look tidy.
        if not is_tidy(shorter := float(f"{value:.{digits}g}")) or is_exact:
            yield shorter
    yield value


def _rounded(node: Node, data: Data, is_exact: bool) -> Node:
    """Give each constant the fewest digits that move it by a small part of its standard error."""
    X, y, weight = (values[:_CHECKED_ROWS] for values in data[:3])
    fitted = evaluate(node, X, data.signed)
    error, scale = np.sum((weight * (fitted - y)) ** 2), np.sum((weight * y) ** 2)
    allowed = max(min(0.01 / len(data.y), 1e-3) * error, 1e-27 * scale)
    places = printed_places([node])
    for place, value in zip(places, values_at(node, places).tolist(), strict=True):
        for shorter in _shorter_numbers(value, is_exact):
            node = changed(node, [place], [shorter])
            if np.sum((weight * (evaluate(node, X, data.signed) - fitted)) ** 2) <= allowed:
                break
    return node
