"""One formula for several groups of rows, each with constants of its own.

A few of the groups are searched. The shapes that those searches found are then fitted to every
group, and the one that describes them all most briefly is chosen.
"""

import math
import random
from collections.abc import Sequence

import numpy as np

from editsr_jax.answer.choice import (
    NOTHING_OBEYS,
    RIVAL_NATS,
    Choice,
    Part,
    scored,
    shown_front,
    with_requirements,
)
from editsr_jax.answer.constants import in_user_units
from editsr_jax.answer.records import Equation
from editsr_jax.answer.tidying import tidy_alike
from editsr_jax.fitting.rows import MAX_ROWS
from editsr_jax.search.archive import pareto_front
from editsr_jax.search.engine import Engine
from editsr_jax.search.length import WILD_PENALTY, sprawl
from editsr_jax.search.objective import (
    Candidate,
    description_length,
    make_objective,
    weighted_objective,
)
from editsr_jax.search.refinement import fit
from editsr_jax.search.residuals import find_neighbours, is_tame
from editsr_jax.search.sizes import FULL_FIT
from editsr_jax.search.state import SearchState
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import shape
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, scaled
from editsr_jax.trees.packing import pack, unpack_like

SEARCHED_GROUPS = 3

_SIZE_CAPS = (8, 11, 14, 17, 20, 25, 32, 45)
_SHAPES_PER_CAP = 8
_GROUPS_BEFORE_PRUNING = 6
_RESTARTS = 2


def group_table(table: Table, group: int) -> Table:
    rows = table.rows(table.group == group)
    return rows._replace(group=0 * rows.group)


def _shapes(states: Sequence[SearchState]) -> list[Candidate]:
    found = []
    for state in states:
        found += [state.best, *state.guesses, *state.archive.front()]
        found += [c for cap in _SIZE_CAPS for c in state.archive.best(_SHAPES_PER_CAP, cap)]
        found += state.refit(state.objective, with_requirements(state))
    return list({shape(c.node): c for c in reversed(found) if states[0].may_write(c)}.values())


def _rescaled(node: Node, table: Table) -> Node:
    values = evaluate(node, table.X, table.signed)
    factor = float(values @ table.y / (values @ values))
    return scaled(node, factor) if 0 < abs(factor) < math.inf else node


def _fit_group(
    engine: Engine, part: Part, known: list[list[Node]], rng: random.Random
) -> tuple[list[Node], np.ndarray]:
    """Fit each shape, starting from the constants that it has in other groups."""
    picks = [[fits[0], *rng.choices(fits, k=_RESTARTS)] for fits in known]
    starts = [_rescaled(n, part.table) if k else n for row in picks for k, n in enumerate(row)]
    trees, loss = fit(engine, part.objective, pack(starts), FULL_FIT)
    best = np.arange(0, len(loss), 1 + _RESTARTS) + loss.reshape(len(known), -1).argmin(axis=1)
    return [unpack_like(starts[k], trees.params[k]) for k in best], loss[best]


def choose_for_groups(states: Sequence[SearchState], table: Table) -> Choice:
    engine, limits, rng = states[0].engine, states[0].limits, random.Random(0)
    is_relative = states[0].is_exact or states[0].likeliest_objective(MAX_ROWS)[0].is_relative
    objective, parts = make_objective(table, MAX_ROWS, is_relative), []
    for group in range(table.group.max() + 1):
        rows, weight = group_table(table, group), objective.weight[table.group == group]
        parts.append(Part(rows, weighted_objective(rows, weight, objective.is_relative)))

    # Each shape, with its loss and constants so far, and its fit to each group so far.
    fits = {c._replace(loss=0.0, num_constants=0): [c] for c in _shapes(states)}
    for count, part in enumerate(parts, start=1):
        nodes, losses = _fit_group(engine, part, [[c.node for c in f] for f in fits.values()], rng)
        fits = {
            total._replace(loss=total.loss + loss, num_constants=count * known[0].num_constants): [
                *known,
                known[0]._replace(node=node, loss=loss),
            ]
            for (total, known), node, loss in zip(fits.items(), nodes, losses.tolist(), strict=True)
            if loss < math.inf
        }
        if not fits:
            raise ValueError(NOTHING_OBEYS)
        if count == _GROUPS_BEFORE_PRUNING:
            kept = pareto_front(list(fits)) + list(filter(states[0].was_guessed, fits))
            fits = {total: fits[total] for total in kept}

    def equation_of(total: Candidate) -> Equation | None:
        groups = zip(fits[total][1:], parts, strict=True)
        nodes = [tidy_alike(c, p.table, in_user_units(*p), limits) for c, p in groups]
        return scored(nodes, total.size, table, limits)

    neighbours = find_neighbours(parts[0].table)

    def length(total: Candidate) -> float:
        is_wild = not is_tame(fits[total][1].node, parts[0].table, neighbours)
        described = states[0].as_described(total)
        nats = description_length(described, objective) + sprawl(described.size, table)
        return nats + WILD_PENALTY * is_wild

    lengths = {total: length(total) for total in fits}
    ranked = iter(sorted(fits, key=lengths.__getitem__))
    for best in ranked:
        if chosen := equation_of(best):
            others = [total for total in pareto_front(list(fits)) if lengths[total] < math.inf]
            close = (total for total in ranked if lengths[total] < lengths[best] + RIVAL_NATS)
            front = shown_front(best, chosen, [c for c in others if c is not best], equation_of)
            return Choice(best, *front, filter(None, map(equation_of, close)), parts)
    raise ValueError(NOTHING_OBEYS)
