"""The final front, and the choice among it."""

import math
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from editsr_jax.search.objective import Candidate, Objective, description_length
from editsr_jax.search.residuals import Neighbours, is_tame, outlier_discount
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.table import Table
from editsr_jax.search.tidying import surplus_digits, tidy
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.interpret import evaluate

_SPRAWL_PENALTY = 20.0
_WILD_PENALTY = 30.0  # Nats. A real pole in the data earns far more than this.
_SIZES_SHOWN_BEYOND = 14  # The chosen size. Larger formulas only fit the noise.


class Equation(NamedTuple):
    formula: Formula
    size: int
    rmse: float
    r2: float


class Answer(NamedTuple):
    equations: list[Equation]  # The front of error against size, smallest first.
    chosen: int


def _sprawl(size: int, table: Table) -> float:
    """Nats against a formula that is longer than laws usually are, and rests on few rows."""
    num_rows, num_columns = table.X.shape
    return _SPRAWL_PENALTY / num_rows * max(size - 9 - 6 * num_columns, 0) ** 2


def full_length(
    candidate: Candidate, objective: Objective, table: Table, neighbours: Neighbours
) -> float:
    """The description length, corrected for outliers, poles between the rows, and sprawl."""
    nats = description_length(candidate, objective)
    if candidate.loss > EXACT_LOSS:
        nats -= outlier_discount(candidate.node, table, objective.weight)
        nats += 0 if is_tame(candidate.node, table, neighbours) else _WILD_PENALTY
        nats += _sprawl(candidate.size, table)
    return nats


def to_equation(candidate: Candidate, table: Table, objective: Objective) -> Equation | None:
    """None if the formula's constants or values overflow in the user's units."""
    node = tidy(candidate, table, objective)
    if node is None:
        return None
    predicted = evaluate(node, table.X * table.x_scale, table.signed) / table.y_scale
    error = float(np.mean((predicted - table.y) ** 2))
    if not math.isfinite(error):
        return None
    spread = float(np.var(table.y)) if np.ptp(table.y) else 0.0
    r2 = 1 - error / spread if spread else float(error < EXACT_LOSS)
    columns, origins = tuple(table.columns.tolist()), tuple(table.origin.tolist())
    formula = Formula(node, columns, origins, table.signed)
    return Equation(formula, candidate.size, math.sqrt(error) * table.y_scale, r2)


def choose(
    candidates: Sequence[Candidate], objective: Objective, table: Table, neighbours: Neighbours
) -> tuple[Candidate, Equation]:
    """The candidate with the shortest description, as it will be printed."""
    lengths = [full_length(candidate, objective, table, neighbours) for candidate in candidates]
    options: list[tuple[float, Candidate, Equation]] = []
    for length, candidate in sorted(zip(lengths, candidates, strict=True), key=itemgetter(0)):
        if any(known <= length for known, _, _ in options):
            break  # Digits can only add to a length.
        if equation := to_equation(candidate, table, objective):
            if candidate.loss > EXACT_LOSS:
                length += math.log(10) * surplus_digits(equation.formula.node, candidate.loss)
            options.append((length, candidate, equation))
    if not options:
        raise ValueError("the table's numbers are too large to compute with: rescale its columns")
    return min(options, key=itemgetter(0))[1:]


def make_answer(
    best: Candidate,
    chosen: Equation,
    others: Sequence[Candidate],
    objective: Objective,
    table: Table,
) -> Answer:
    """The chosen equation among those of `others` that have a lower RMSE than all smaller ones."""
    limit = best.size + (0 if best.loss <= EXACT_LOSS else _SIZES_SHOWN_BEYOND)
    front: list[Equation] = []
    for candidate in sorted([*others, best], key=attrgetter("size")):
        is_determined = math.isfinite(description_length(candidate, objective))
        if candidate is best:
            front.append(chosen)
        elif is_determined and best.size != candidate.size <= limit:
            equation = to_equation(candidate, table, objective)
            if equation and all(equation.rmse < 0.99 * smaller.rmse for smaller in front):
                front.append(equation)
    return Answer(front, front.index(chosen))
