"""Fixing fitted exponents at simple fractions, and negligible coefficients at zero.

As in Optimal Brain Surgeon (Hassibi and Stork, 1993), the normal equations predict what fixing
one exponent costs and how the other constants make up for it. The cheapest goes first.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from editsr_jax.fitting.evaluator import at, put
from editsr_jax.fitting.least_squares import Matrix, Solution, Unknowns, Vector, solve
from editsr_jax.trees.operators import Op
from editsr_jax.trees.padded import NUM_SLOTS, Tree

# Denominator, and how many times nearer than a whole number such a fraction must be.
_FRACTIONS = ((2, 3.0), (3, 15.0), (4, 20.0))
_NEGLIGIBLE_LOSS = 1e-22
_NEGLIGIBLE_SHARE = 0.02
_RIDGE = 1e-13


def nearest_simple(exponent: Array) -> Array:
    best = jnp.rint(exponent)
    best_distance = jnp.abs(exponent - best)
    for denominator, handicap in _FRACTIONS:
        fraction = jnp.rint(exponent * denominator) / denominator
        distance = handicap * jnp.abs(exponent - fraction)
        best = jnp.where(distance < best_distance, fraction, best)
        best_distance = jnp.minimum(distance, best_distance)
    return best


class _State(NamedTuple):
    values: Vector
    covariance: Matrix
    is_open: Bool[Array, " constants+1"]
    loss: Float[Array, ""]


def snap(tree: Tree, free: Unknowns, solution: Solution, tolerance: Float[Array, ""]) -> Array:
    """New `params`. Each exponent that is fixed may raise the loss by the share `tolerance`."""
    position = lax.iota(jnp.int32, free.places.size)
    is_used = position < free.size
    values = solution.params.ravel()[free.places]
    is_coefficient = (free.places % NUM_SLOTS == 0) & (tree.op[free.places // NUM_SLOTS] == Op.LEAF)
    loss = solution.gram[-1, -1]

    def diagonal(matrix: Matrix) -> Vector:
        return jnp.sum(jnp.where(position[:, None] == position[None], matrix, 0.0), axis=0)

    def fix_cheapest(_: Array, state: _State) -> _State:
        targets = nearest_simple(state.values)
        gap, variance = targets - state.values, diagonal(state.covariance)
        cost = jnp.where(state.is_open & (variance > 0), gap**2 / variance, jnp.inf)
        k = jnp.min(jnp.where(cost == jnp.min(cost), position, position.size - 1))
        is_cheap = at(cost, k) < tolerance * state.loss + _NEGLIGIBLE_LOSS
        row = at(state.covariance, k)
        response = jnp.where(is_cheap & (state.is_open | is_coefficient), row / at(row, k), 0.0)
        is_fixed = is_cheap & (position == k)
        return _State(
            jnp.where(is_fixed, targets, state.values + response * at(gap, k)),
            state.covariance - response[:, None] * row[None],
            state.is_open & ~is_fixed,
            state.loss + jnp.where(is_cheap, at(cost, k), 0.0),
        )

    covariance = -solve(solution.gram, free.size, jnp.float64(_RIDGE))
    start = _State(values, covariance, is_used & ~is_coefficient, loss)
    snapped = lax.fori_loop(
        jnp.int32(0), jnp.sum(start.is_open, dtype=jnp.int32), fix_cheapest, start
    ).values
    effect = values**2 * diagonal(solution.gram)
    is_idle = is_coefficient & (effect < _NEGLIGIBLE_SHARE * loss + _NEGLIGIBLE_LOSS)
    snapped = jnp.where(is_idle, 0.0, snapped)

    def store(k: Array, flat: Array) -> Array:
        return put(flat, at(free.places, k), at(snapped, k))

    flat = lax.fori_loop(jnp.int32(0), free.size, store, solution.params.ravel())
    return flat.reshape(solution.params.shape)
