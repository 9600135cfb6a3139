"""The final front, in the user's units and with tidy constants, and the choice among it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from editsr_jax.search.objective import Candidate, Objective, description_length
from editsr_jax.search.residuals import Neighbours, is_tame
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, leaf, replace, scaled, walk, with_children
from editsr_jax.trees.numbers import nearest_tidy
from editsr_jax.trees.operators import Op, is_simple

_WILD_PENALTY = 30.0  # Nats. A real pole in the data earns far more than this.
_ROUNDED_ON_ROWS = 256
_FEWEST_DIGITS = 4
_SIZES_SHOWN_BEYOND = 14  # The chosen size. Larger formulas only fit the noise.


class Equation(NamedTuple):
    formula: Formula
    size: int
    rmse: float
    r2: float


class Answer(NamedTuple):
    equations: list[Equation]  # The front of error against size, smallest first.
    chosen: int


def choose(
    front: Sequence[Candidate], objective: Objective, table: Table, neighbours: Neighbours
) -> tuple[Candidate, float]:
    """The candidate with the shortest description, and that length."""
    best, shortest = front[0], math.inf
    for length, index in sorted((description_length(c, objective), i) for i, c in enumerate(front)):
        if length >= shortest:
            break
        if front[index].loss > EXACT_LOSS and not is_tame(front[index].node, table, neighbours):
            length += _WILD_PENALTY
        if length < shortest:
            best, shortest = front[index], length
    return best, shortest


def _in_user_units(node: Node, table: Table) -> Node | None:
    def convert(node: Node) -> Node:
        if node.children:
            return with_children(node, [convert(child) for child in node.children])
        factor = np.exp(-np.dot(node.powers[: len(table.x_scale)], np.log(table.x_scale)))
        return leaf(node.value * float(factor), node.powers)

    return canonical(scaled(convert(node), table.y_scale), table.signed)


def _shorter_numbers(value: float, is_exact: bool) -> Iterator[float]:
    if is_exact:
        yield nearest_tidy(value)
    for digits in range(_FEWEST_DIGITS, 16):
        yield float(f"{value:.{digits}g}")


def _rounded(node: Node, table: Table, objective: Objective, is_exact: bool) -> Node:
    """Give each constant the fewest digits that leave the error as it is."""
    weight = objective.weight[:_ROUNDED_ON_ROWS] / table.y_scale
    X, y = table.X[: len(weight)] * table.x_scale, table.y[: len(weight)] * table.y_scale
    fitted = evaluate(node, X, table.signed)
    allowed = max(1e-4 * np.sum((weight * (fitted - y)) ** 2), 1e-27 * np.sum((weight * y) ** 2))

    for path, part in list(walk(node)):
        numbers = [part.value, *part.powers]
        for slot, value in enumerate(numbers):
            is_coefficient = part.op == Op.LEAF and slot == 0
            if not is_coefficient and is_simple(value):
                continue
            for numbers[slot] in _shorter_numbers(value, is_exact):
                children = _at(node, path).children
                trial = replace(node, path, Node(part.op, children, numbers[0], tuple(numbers[1:])))
                if np.sum((weight * (evaluate(trial, X, table.signed) - fitted)) ** 2) <= allowed:
                    break
            node = trial
    return node


def _at(node: Node, path: Sequence[int]) -> Node:
    return _at(node.children[path[0]], path[1:]) if path else node


def to_equation(candidate: Candidate, table: Table, objective: Objective) -> Equation | None:
    """None if the formula's constants or values overflow in the user's units."""
    node = _in_user_units(candidate.node, table)
    if node is None:
        return None
    node = _rounded(node, table, objective, candidate.loss < 1e-12)
    predicted = evaluate(node, table.X * table.x_scale, table.signed) / table.y_scale
    error = float(np.mean((predicted - table.y) ** 2))
    if not math.isfinite(error):
        return None
    spread = float(np.var(table.y)) if np.ptp(table.y) else 0.0
    r2 = 1 - error / spread if spread else float(error < EXACT_LOSS)
    formula = Formula(node, tuple(table.columns.tolist()), tuple(table.origin.tolist()), table.signed)
    return Equation(formula, candidate.size, math.sqrt(error) * table.y_scale, r2)


def make_answer(
    preferred: Sequence[Candidate],
    others: Sequence[Candidate],
    objective: Objective,
    table: Table,
    neighbours: Neighbours,
) -> Answer:
    """Choose among `preferred`, which were fitted under `objective`, and fill in the front.

    `others` may have been fitted under other weights: the front goes by plain RMSE.
    """
    remaining, chosen = list(preferred), None
    while remaining and chosen is None:
        best, _ = choose(remaining, objective, table, neighbours)
        remaining.remove(best)
        chosen = to_equation(best, table, objective)
    if chosen is None:
        raise ValueError("the table's numbers are too large to compute with: rescale its columns")

    front: list[Equation] = []
    limit = chosen.size if best.loss <= EXACT_LOSS else chosen.size + _SIZES_SHOWN_BEYOND
    for candidate in sorted([*others, best], key=lambda c: c.size):
        if candidate is best:
            front.append(chosen)
        elif candidate.size != chosen.size and candidate.size <= limit:
            equation = to_equation(candidate, table, objective)
            is_determined = math.isfinite(description_length(candidate, objective))
            if equation and is_determined and (not front or equation.rmse < 0.99 * front[-1].rmse):
                front.append(equation)
    return Answer(front, front.index(chosen))
