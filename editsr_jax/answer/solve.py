"""From a table, and what the user knows, to the answer."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from editsr_jax.answer.choice import Choice, Part, choose, scored, to_equation
from editsr_jax.answer.groups import SEARCHED_GROUPS, choose_for_groups, group_table
from editsr_jax.answer.records import Answer, Equation
from editsr_jax.answer.rivals import find_rivals
from editsr_jax.answer.steps import repair_steps
from editsr_jax.answer.verdict import appraise
from editsr_jax.compiling.cache import on_cpu_in_float64
from editsr_jax.fitting.rows import MAX_ROWS
from editsr_jax.search.engine import Engine, load_engine
from editsr_jax.search.knowledge.dimensions import reduce
from editsr_jax.search.knowledge.records import Knowledge, Limits
from editsr_jax.search.objective import Candidate, make_objective
from editsr_jax.search.run import Clock, explore
from editsr_jax.search.settings import Settings
from editsr_jax.search.state import SearchState
from editsr_jax.search.table import Table, make_table
from editsr_jax.trees.node import Node, leaf
from editsr_jax.trees.size import measure

_SHARE_FOR_DIMENSIONS = 0.4

_libraries = ThreadpoolController()


class Observer(NamedTuple):
    on_compile: Callable[[], None] = lambda: None
    on_better: Callable[[Equation], None] | None = None


def _dimensionless_drafts(
    engine: Engine, table: Table, knowledge: Knowledge, clock: Clock, share: float
) -> list[Node]:
    """Search first among the formulas that need no constant with units."""
    if knowledge.dimensions is None or table.origin.any():
        return []
    if not (reduction := reduce(table, knowledge.dimensions[[*table.columns, -1]])):
        return []
    if not (smaller := reduction.apply(table)):
        return [reduction.lift(leaf(1.0))]
    state = SearchState(engine, smaller, Limits(knowledge.limits.operators))
    explore(state, clock, share * _SHARE_FOR_DIMENSIONS)
    return [reduction.lift(node) for node in state.finalists(8)]


def _search(
    engine: Engine, table: Table, knowledge: Knowledge, clock: Clock, observer: Observer
) -> list[SearchState]:
    """One search, or one for each of the largest groups."""

    def report(state: SearchState) -> None:
        equation = to_equation(state.best, Part(state.table, state.objective))
        if observer.on_better and equation:
            observer.on_better(equation)

    largest = np.argsort(-np.bincount(table.group), kind="stable")[:SEARCHED_GROUPS]
    share = 1.0 if len(largest) == 1 else 0.85 / len(largest)
    states: list[SearchState] = []
    for rows in (group_table(table, group) for group in largest):
        starts = states[-1].finalists(8) if states else []
        starts += _dimensionless_drafts(engine, rows, knowledge, clock, share)
        states.append(SearchState(engine, rows, knowledge.limits, knowledge.guesses, starts))
        explore(states[-1], clock, share, observer.on_better and report)
    return states


def _constant_answer(value: float, table: Table, limits: Limits) -> Answer | None:
    size, part = measure(leaf(value))[0], Part(table, make_objective(table, MAX_ROWS, False))
    if not (equation := scored([leaf(value)], size, table, limits)):
        return None
    appraisal = appraise(Candidate(leaf(value), 0.0, size, 1), equation, [part], has_sigma=False)
    return Answer([equation], 0, *appraisal, rivals=[], steps=[])


def _answer(choice: Choice, state: SearchState, knowledge: Knowledge, clock: Clock) -> Answer:
    best, equations, index, runners_up, parts = choice
    chosen = equations[index]
    part = parts[0] if len(parts) == 1 else Part(state.table, state.objective)
    return Answer(
        equations,
        index,
        *appraise(best, chosen, parts, knowledge.are_weights_absolute),
        find_rivals(chosen, runners_up, parts[0]),
        repair_steps(state.engine, part, state.guesses, best, chosen),
        clock.is_interrupted,
        float(np.mean(parts[0].objective.weight == 0)),
    )


def solve(
    X: np.ndarray,
    y: np.ndarray,
    settings: Settings,
    knowledge: Knowledge = Knowledge(),  # noqa: B008 (immutable)
    observer: Observer = Observer(),  # noqa: B008 (immutable)
) -> Answer:
    """Find formulas for `y` over the columns of `X`, both finite and float64.

    Ctrl-C during the search ends it with the best so far, and the answer says so.
    """
    # Threads go to whole tasks, whose matrices are too small to share.
    with on_cpu_in_float64(), np.errstate(all="ignore"), _libraries.limit(limits=1):
        clock = Clock(settings)
        table = make_table(X, y, knowledge, settings.seed)
        is_plain = not (np.ptp(y) or table.group.any() or knowledge.named_columns)
        if is_plain and (answer := _constant_answer(float(y[0]), table, knowledge.limits)):
            return answer
        paused = time.perf_counter()
        engine = load_engine(settings.weights, observer.on_compile)
        clock.began += time.perf_counter() - paused
        states = _search(engine, table, knowledge, clock, observer)
        choice = choose(*states) if len(states) == 1 else choose_for_groups(states, table)
        return _answer(choice, states[0], knowledge, clock)
