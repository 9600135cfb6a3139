"""Fitting and linearising trees: the entry points of this package. They need 64-bit mode."""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from editsr_jax.compiling.kernel import one_kernel
from editsr_jax.fitting.evaluator import empty_trace, link, trace
from editsr_jax.fitting.least_squares import (
    MAX_CONSTANTS,
    Budget,
    jacobian,
    least_squares,
    unknowns,
)
from editsr_jax.fitting.rows import BLOCK_ROWS, Rows, block
from editsr_jax.fitting.snapping import snap
from editsr_jax.trees.padded import Tree

NO_SNAPPING = -1.0
LINEARIZED_BLOCKS = 2


class Fit(NamedTuple):
    params: Float[Array, "*batch nodes slots"]
    loss: Float[Array, "*batch"]  # Weighted sum of squares; inf, never NaN, where undefined.
    iterations: Int[Array, "*batch"]


def fit_tree(tree: Tree, tolerance: Float[Array, ""], rows: Rows, budget: Budget) -> Fit:
    """Fit; then, unless `tolerance` is NO_SNAPPING, snap and fit again."""
    links = link(tree)
    num_rounds = jnp.where(tolerance == NO_SNAPPING, 1, 2).astype(jnp.int32)

    def fit_round(index: Array, fit: Fit) -> Fit:
        start = Tree(tree.op, fit.params)
        free = unknowns(start, links)
        solution = least_squares(start, links, free, rows, budget)
        params = lax.cond(
            index + 1 < num_rounds,
            lambda: snap(start, free, solution, tolerance),
            lambda: solution.params,
        )
        loss = jnp.where(solution.is_defined, solution.gram[-1, -1], jnp.inf)
        return Fit(params, loss, fit.iterations + solution.iterations)

    unfitted = Fit(tree.params, jnp.float64(jnp.inf), jnp.int32(0))
    return lax.fori_loop(jnp.int32(0), num_rounds, fit_round, unfitted)


def fit_each(trees: Tree, tolerances: Float[Array, " batch"], rows: Rows, budget: Budget) -> Fit:
    """`fit_tree` for each tree of a batch. One that is all padding costs almost nothing."""
    chex.assert_type(trees.params, jnp.float64)
    return lax.map(lambda job: fit_tree(job[0], job[1], rows, budget), (trees, tolerances))


fit_trees = one_kernel(fit_each)


class Linearization(NamedTuple):
    """A tree's first-order behaviour on the first LINEARIZED_BLOCKS blocks."""

    value: Float[Array, "blocks nodes rows"]
    adjoint: Float[Array, "blocks nodes rows"]
    columns: Float[Array, "blocks constants+1 rows"]  # As `jacobian` returns them.
    num_constants: Int[Array, ""]


def linearize_tree(tree: Tree, rows: Rows) -> Linearization:
    links = link(tree)
    free = unknowns(tree, links)

    def one_block(index: Array) -> tuple[Array, Array, Array]:
        some_rows = block(rows, index)
        state = trace(tree, links, some_rows, empty_trace(tree.op.size, BLOCK_ROWS))
        columns, _ = jacobian(state, some_rows, free, jnp.zeros((MAX_CONSTANTS + 1, BLOCK_ROWS)))
        return state.value, state.adjoint, columns

    value, adjoint, columns = lax.map(one_block, lax.iota(jnp.int32, LINEARIZED_BLOCKS))
    return Linearization(value, adjoint, columns, free.size)


linearize = one_kernel(linearize_tree)
