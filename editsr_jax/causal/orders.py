"""Scoring an order of the variables, and improving it by moving one variable at a time.

The move is that of BOSS (Andrews et al., 2023). Each regression starts from its last terms.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from editsr_jax.causal.problem import Problem
from editsr_jax.causal.selection import Fit, select
from editsr_jax.compiling.kernel import one_kernel

Places = Int[Array, " variables"]  # Each variable's position in an order.


class Ordered(NamedTuple):
    places: Places
    fits: Fit  # Of each variable on earlier ones.


def _with(fits: Fit, index: Array, fit: Fit) -> Fit:
    return jax.tree.map(lambda x, y: jax.lax.dynamic_update_index_in_dim(x, y, index, 0), fits, fit)


def fit_order(problem: Problem, places: Places, start: Array) -> Ordered:
    def fit_variable(variable: Array, fits: Fit) -> Fit:
        earlier = places < places[variable]
        return _with(fits, variable, select(problem, variable, earlier, start[variable]))

    blank = Fit(jnp.zeros_like(start), jnp.zeros(len(places)))
    return Ordered(places, jax.lax.fori_loop(jnp.int32(0), problem.size, fit_variable, blank))


def order_costs(problem: Problem, places: Int[Array, "batch variables"]) -> Array:
    """[batch, variables]. A loop beats `vmap`, under which all would wait for the longest."""
    no_terms = jnp.zeros((len(problem.known), len(problem.gram)), bool)
    return jax.lax.map(lambda own: one_kernel(fit_order)(problem, own, no_terms).fits.cost, places)


def _move(problem: Problem, state: Ordered, moved: Array, luck: Float[Array, " places"]) -> Ordered:
    """Put `moved` in its best place. Each other variable cares only which side of it that is."""
    places, fits = state
    index, home = jnp.arange(len(places), dtype=places.dtype), places[moved]
    is_moved = index == moved
    others = jnp.where(is_moved, len(places), places - (places > home))  # With `moved` taken out.

    def cross(other: Array, crossed: Fit) -> Fit:
        earlier = (places < places[other]) ^ is_moved
        fit = select(problem, other, earlier & (index != other), fits.terms[other])
        return _with(crossed, other, fit)

    crossed = jax.lax.fori_loop(jnp.int32(0), problem.size, cross, fits)

    def has_crossed(place: Array) -> Array:
        return ((others < place) != (others < home)) & ~is_moved

    def try_place(place: Array, carry: tuple) -> tuple:
        terms, best = carry
        start = jnp.where(place == home, fits.terms[moved], terms)
        fit = select(problem, moved, others < place, start)
        change = jnp.sum(crossed.cost - fits.cost, where=has_crossed(place))
        change += fit.cost - fits.cost[moved] - luck[place]
        is_best = change < best[0]
        return fit.terms, jax.tree.map(
            lambda new, old: jnp.where(is_best, new, old), (change, place, fit), best
        )

    staying = jnp.float64(0), home, Fit(fits.terms[moved], fits.cost[moved])
    first = jnp.zeros_like(fits.terms[0]), staying
    _, (_, place, fit) = jax.lax.fori_loop(jnp.int32(0), problem.size, try_place, first)
    changed = has_crossed(place)
    fits = Fit(
        jnp.where(changed[:, None], crossed.terms, fits.terms),
        jnp.where(changed, crossed.cost, fits.cost),
    )
    return Ordered(jnp.where(is_moved, place, others + (others >= place)), _with(fits, moved, fit))


def move_each(
    problem: Problem, state: Ordered, turns: Int[Array, " variables"], luck: Array
) -> Ordered:
    """One pass. `luck`, far less than a nat, breaks ties, so that passes wander on a plateau."""

    def take_turn(turn: Array, state: Ordered) -> Ordered:
        return _move(problem, state, turns[turn], luck[turn])

    return jax.lax.fori_loop(jnp.int32(0), problem.size, take_turn, state)
