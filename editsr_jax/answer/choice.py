"""The final front, and the choice among it."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from editsr_jax.answer.constants import in_user_units
from editsr_jax.answer.plainness import plainness
from editsr_jax.answer.records import Equation
from editsr_jax.answer.tidying import surplus_digits, tidy, with_user_units
from editsr_jax.fitting.rows import MAX_ROWS
from editsr_jax.search.archive import pareto_front
from editsr_jax.search.knowledge.limits import (
    is_admissible,
    missing_columns,
    obeys_as_printed,
    with_wanted_paths,
)
from editsr_jax.search.knowledge.records import Limits
from editsr_jax.search.length import full_length
from editsr_jax.search.objective import Candidate, Objective, description_length, make_objective
from editsr_jax.search.refinement import settle
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.state import SearchState
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import shape
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, add, leaf, variable
from editsr_jax.trees.packing import pack

RIVAL_NATS = 6.0  # Odds of 400 to 1. Much of a length is a guess at how likely each formula is.
NOTHING_OBEYS = "no formula that was found obeys the limits: loosen them, or search for longer"

_REVIEWED_ROWS = 1024
_CONTENDERS, _CONTENDING_NATS = 30, 20.0
_SIZES_SHOWN_BEYOND = 14  # The chosen size. Larger formulas only fit the noise.


class Part(NamedTuple):
    """The rows of one group, or else all of them."""

    table: Table
    objective: Objective


class Choice(NamedTuple):
    best: Candidate
    equations: list[Equation]
    chosen: int
    runners_up: Iterable[Equation]
    parts: list[Part]


def as_formula(node: Node, table: Table) -> Formula:
    return Formula(node, tuple(table.columns.tolist()), tuple(table.origin.tolist()), table.signed)


def scored(
    nodes: Sequence[Node | None], size: int, table: Table, limits: Limits
) -> Equation | None:
    """From each group's formula in the user's units. None if one overflows or breaks a limit."""
    predicted, formulas = np.zeros(len(table.y)), []
    for group, node in enumerate(nodes):
        X = table.X[table.group == group] * table.x_scale
        if node is None or not is_admissible(node, X, table, limits):
            return None
        predicted[table.group == group] = evaluate(node, X, table.signed) / table.y_scale
        formulas.append(as_formula(node, table))
        if not obeys_as_printed(formulas[-1], limits):
            return None
    error = table.mean((predicted - table.y) ** 2)
    rmse = math.sqrt(error) * table.y_scale
    return (
        Equation(tuple(formulas), size, rmse, table.r_squared(error)) if rmse < math.inf else None
    )


def to_equation(
    candidate: Candidate,
    part: Part,
    limits: Limits = Limits(),  # noqa: B008 (immutable)
    may_snap: bool = False,
) -> Equation | None:
    node = tidy(candidate, part.table, in_user_units(*part), limits, may_snap)
    return scored([node], candidate.size, part.table, limits)


def shown_front(
    best: Candidate,
    chosen: Equation,
    others: Sequence[Candidate],
    equation_of: Callable[[Candidate], Equation | None],
) -> tuple[list[Equation], int]:
    """The chosen equation among those of `others` that have a lower RMSE than all smaller ones."""
    limit = best.size + (0 if best.loss <= EXACT_LOSS else _SIZES_SHOWN_BEYOND)
    front: list[Equation] = []
    for candidate in sorted([*others, best], key=attrgetter("size")):
        if candidate is best:
            front.append(chosen)
        elif best.size != candidate.size <= limit:
            equation = equation_of(candidate)
            if equation and all(equation.rmse < 0.99 * smaller.rmse for smaller in front):
                front.append(equation)
    return front, front.index(chosen)


def _final_length(candidate: Candidate, state: SearchState, part: Part, is_close: bool) -> float:
    """Plain constants take a while to judge, and matter only in a close race."""
    nats = full_length(state.as_described(candidate), part.objective, part.table, state.neighbours)
    node = is_close and candidate.loss > EXACT_LOSS and with_user_units(candidate.node, part.table)
    return nats - (plainness(node, in_user_units(*part)) if node else 0)


def _shortest(
    lengths: dict[Candidate, float], state: SearchState, part: Part
) -> tuple[Candidate, Equation]:
    """The candidate with the shortest description, as it will be printed."""
    options: list[tuple[float, Candidate, Equation]] = []
    for candidate, length in sorted(lengths.items(), key=itemgetter(1)):
        if any(known <= length for known, _, _ in options):
            break  # Digits can only add to a length.
        if equation := to_equation(candidate, part, state.limits):
            if candidate.loss > EXACT_LOSS:
                digits = surplus_digits(equation.formula.node, candidate.loss, len(part.table.y))
                length += math.log(10) * digits
            options.append((length, candidate, equation))
    if not options and state.limits != Limits():
        raise ValueError(NOTHING_OBEYS)
    if not options:
        raise ValueError("the table's numbers are too large to compute with: rescale its columns")
    _, best, equation = min(options, key=itemgetter(0))
    return best, to_equation(best, part, state.limits, may_snap=True) or equation


def with_requirements(state: SearchState) -> list[Node]:
    """Good formulas with what they lack of the required columns and paths, however little it helps.

    The search drops a part that does not pay, so it may have no formula that meets them.
    """
    table, limits, completed = state.table, state.limits, []
    good = state.archive.best(6) + state.archive.best(6, limits.max_size / 2)
    for candidate in good:
        if missing := missing_columns(candidate.node, table, limits):
            completed.append(add(candidate.node, *(variable(j, 1e-9) for j in missing)))
    if not state.obeys(state.best):
        completed += with_wanted_paths(
            [leaf(1.0), *completed, *(c.node for c in good)], table, limits
        )
    return completed


def _contenders(
    fits: list[Candidate], state: SearchState, objective: Objective, count: int
) -> list[Candidate]:
    """Those that may yet win, whether or not they are on the front."""
    lengths = {fit: description_length(state.as_described(fit), objective) for fit in fits}
    ranked = sorted(lengths, key=lengths.__getitem__)[:count]
    return [fit for fit in ranked if lengths[fit] < lengths[ranked[0]] + _CONTENDING_NATS]


def _final_fits(state: SearchState) -> tuple[list[Candidate], Objective]:
    """The finalists on more rows than the search used."""
    table, is_clean = state.table, state.is_exact and state.objective.weight.all()

    def objective_for(num_rows: int) -> Objective:
        if is_clean:
            return make_objective(table, num_rows, is_relative=True)
        return state.likeliest_objective(num_rows)[0]

    objective = objective_for(_REVIEWED_ROWS)
    if state.is_exact:
        fits = state.refit(objective, state.finalists(0))
    else:
        alike = state.archive.best(2 * _CONTENDERS, state.best.size + 15)
        alike = _contenders(alike, state, state.objective, _CONTENDERS)
        # On few rows, fits are cheap, and other weights may reorder the formulas of each size.
        caps, count = range(8, state.best.size + 4, 2), min(_REVIEWED_ROWS // 2 // len(table.y), 10)
        alike += [candidate for cap in caps for candidate in state.archive.best(count, cap)]
        trees = pack(list(dict.fromkeys(state.finalists(8) + [c.node for c in alike])))
        fits = settle(state.engine, objective, table.signed, trees)
    if completed := with_requirements(state):
        fits += state.refit(objective, completed)
    fits = list(filter(state.obeys, fits))
    if fits and len(table.y) > _REVIEWED_ROWS:
        close = _contenders(fits, state, objective, _CONTENDERS // 3)
        kept = {*pareto_front(fits), *close, *filter(state.was_guessed, fits)}
        objective = objective_for(MAX_ROWS)
        refits = state.refit(objective, [fit.node for fit in fits if fit in kept])
        fits = list(filter(state.obeys, refits))
    return fits, objective


def _runners_up(best: Candidate, lengths: dict[Candidate, float]) -> list[Candidate]:
    """Other shapes whose descriptions are nearly as short, the shortest first."""
    close = {shape(c.node): c for c in lengths if lengths[c] < lengths[best] + RIVAL_NATS}
    close.pop(shape(best.node), None)
    return sorted(close.values(), key=lengths.__getitem__)


def choose(state: SearchState) -> Choice:
    fits, objective = _final_fits(state)
    front, part = pareto_front(fits), Part(state.table, objective)
    close = _contenders(fits, state, objective, _CONTENDERS)
    lengths = {c: _final_length(c, state, part, c in close) for c in dict.fromkeys(front + close)}
    best, chosen = _shortest(lengths, state, part)
    others = front
    if objective.is_relative or not objective.weight.all():
        # The front that users see goes by plain RMSE.
        absolute = make_objective(state.table, _REVIEWED_ROWS, is_relative=False)
        refits = state.refit(absolute, [candidate.node for candidate in fits])
        others = pareto_front(list(filter(state.obeys, refits)))
    others = [c for c in others if c != best and description_length(c, objective) < math.inf]
    equation_of = partial(to_equation, part=part, limits=state.limits)
    runners_up = filter(None, map(equation_of, _runners_up(best, lengths)))
    return Choice(best, *shown_front(best, chosen, others, equation_of), runners_up, [part])
