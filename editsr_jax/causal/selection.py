"""The sparse score: stepwise regression of one variable on the terms that it may use."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.causal.problem import Problem
from editsr_jax.compiling.kernel import one_kernel

BROKEN_EDGE = 1e9  # The cost of a known cause that comes after its effect.
MAX_STEPS = 96  # Terms taken in or out, and so the most that a regression can have.
TINY_VARIANCE = 1e-14


class Fit(NamedTuple):
    terms: Bool[Array, "*variables terms"]
    cost: Float[Array, "*variables"]  # Negative log-likelihood plus penalty, in nats.


class _Sweep(NamedTuple):
    """The Gram matrix after the sweep operator (Goodnight, 1979) has pivoted on `chosen`.

    Each pivot is an update of rank one. Those are logged, and applied only to the rows needed.
    """

    chosen: Bool[Array, " terms"]
    row: Float[Array, " terms"]  # The target's.
    diagonal: Float[Array, " terms"]
    updates: Float[Array, "steps terms"]
    weights: Float[Array, " steps"]
    steps: Int[Array, ""]


def _toggle(gram: Array, target: Array, sweep: _Sweep, term: Array) -> _Sweep:
    def catch_up(step: Array, row: Array) -> Array:
        return row - sweep.updates[step] * (sweep.updates[step, term] * sweep.weights[step])

    is_term, pivot = jnp.arange(len(gram)) == term, sweep.diagonal[term]
    update = jax.lax.fori_loop(0, sweep.steps, catch_up, gram[term])
    update = jnp.where(is_term, pivot - jnp.sign(pivot), update)
    weight = 1 / pivot
    return _Sweep(
        sweep.chosen ^ is_term,
        sweep.row - update * (update[target] * weight),
        jnp.where(is_term, -weight, sweep.diagonal - update * update * weight),
        jax.lax.dynamic_update_index_in_dim(sweep.updates, update, sweep.steps, 0),
        jax.lax.dynamic_update_index_in_dim(sweep.weights, weight, sweep.steps, 0),
        sweep.steps + 1,
    )


def select(
    problem: Problem,
    target: Array,
    earlier: Bool[Array, " variables"],
    start: Bool[Array, " terms"],
) -> Fit:
    """From the terms of `start`, take the best term in or out until that no longer pays."""
    gram, width = jnp.asarray(problem.gram), len(problem.gram)
    known, index = problem.known[target], jnp.arange(width, dtype=jnp.int32)
    allowed = earlier & ~problem.forbidden[target]
    is_usable = allowed[problem.owners[0]] & allowed[problem.owners[1]]
    is_forced = jnp.pad(known & earlier, (0, width - len(known)))
    start = (start & is_usable) | is_forced
    capacity, price = min(2 * width, MAX_STEPS), jnp.exp(2 * problem.penalty / problem.rows)

    def next_of_start(after: Array) -> Array:
        return jnp.min(jnp.where(start & (index > after), index, width))

    def best_toggle(sweep: _Sweep) -> Array:
        variance = sweep.row[target]
        toggled = variance - sweep.row * sweep.row / sweep.diagonal
        priced = jnp.maximum(toggled, TINY_VARIANCE) * jnp.where(sweep.chosen, 1 / price, price)
        is_free = is_usable & ~is_forced & (sweep.chosen | (sweep.diagonal > TINY_VARIANCE))
        # Positive floats sort as their bits do. The lowest bits make room for the term's number.
        bits = jax.lax.bitcast_convert_type(jnp.where(is_free, priced, 2.0), jnp.int64)
        least = jnp.min(bits & -width | index)
        pays = jax.lax.bitcast_convert_type(least, jnp.float64) < variance * (1 - 1e-9)
        return jnp.where(pays, least & (width - 1), width).astype(jnp.int32)

    def run(sweep: _Sweep, first: Array, choose_next: Callable) -> _Sweep:
        def step(carry: tuple[_Sweep, Array]) -> tuple[_Sweep, Array]:
            sweep = _toggle(gram, target, *carry)
            return sweep, choose_next(sweep, carry[1])

        return jax.lax.while_loop(
            lambda carry: (carry[1] < width) & (carry[0].steps < capacity), step, (sweep, first)
        )[0]

    log = jnp.zeros((capacity, width)), jnp.zeros(capacity), jnp.int32(0)
    sweep = _Sweep(jnp.zeros(width, bool), gram[target], jnp.ones(width), *log)
    sweep = run(sweep, next_of_start(jnp.int32(-1)), lambda _, term: next_of_start(term))
    sweep = run(sweep, best_toggle(sweep), lambda sweep, _: best_toggle(sweep))

    variance, spread = jnp.maximum(sweep.row[target], TINY_VARIANCE), problem.spread[target]
    misfit = jnp.where(spread > 0, variance * spread, jnp.log(variance)) * problem.rows / 2
    broken = BROKEN_EDGE * jnp.sum(known & ~earlier)
    return Fit(sweep.chosen, misfit + problem.penalty * jnp.sum(sweep.chosen) + broken)


def select_among(problem: Problem, target: Array, masks: Bool[Array, "3 terms"]) -> Fit:
    """`masks` hold the required, first and allowed variables, in place of the problem's edges."""
    (required, start, allowed), size = masks, len(problem.known)
    known = jnp.broadcast_to(required[:size], (size, size))
    problem = problem._replace(known=known, forbidden=jnp.zeros_like(known))
    return one_kernel(select)(problem, target, allowed[:size], start)
