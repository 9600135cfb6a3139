"""Levenberg-Marquardt for one padded tree.

Every loop runs to the tree's own number of nodes and constants, so padding costs little, and
the whole fit can be compiled by `one_kernel`.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from editsr_jax.fitting.evaluator import Links, Trace, at, derivative, empty_trace, put, trace
from editsr_jax.fitting.rows import BLOCK_ROWS, Rows, block
from editsr_jax.trees.operators import Op, is_simple
from editsr_jax.trees.padded import NUM_SLOTS, Tree

MAX_CONSTANTS = 31  # With the residual, the normal equations have 32 rows.
ROUNDING_LOSS = 1e-30

# An undefined row costs this much and pulls nowhere, so that a fit can walk into its domain.
_UNDEFINED_RESIDUAL = 3.0
_FIRST_DAMPING = 1e-4
_LEAST_DAMPING = 1e-15
_MOST_DAMPING = 1e4

Vector = Float[Array, " constants+1"]
Matrix = Float[Array, "constants+1 constants+1"]


class Budget(NamedTuple):
    max_iterations: ArrayLike
    min_gain: ArrayLike  # Stop once a step lowers the loss by less than this share.


class Unknowns(NamedTuple):
    """The constants being fitted, as indices into the flattened `params`."""

    size: Int[Array, ""]
    places: Int[Array, " constants+1"]


class Solution(NamedTuple):
    params: Float[Array, "nodes slots"]
    gram: Matrix  # Of the Jacobian's columns and, last, the residual: `gram[-1, -1]` is the loss.
    is_defined: Bool[Array, ""]
    iterations: Int[Array, ""]


def unknowns(tree: Tree, links: Links) -> Unknowns:
    """Nonzero coefficients, then the exponents that are not simple fractions, while they fit."""
    op = tree.op[:, None]
    first_slot = lax.iota(jnp.int32, NUM_SLOTS)[None] == 0
    is_coefficient = (op == Op.LEAF) & first_slot
    is_exponent = jnp.where(first_slot, op == Op.POWER, op == Op.LEAF) & ~is_simple(tree.params)
    passes = jnp.stack([is_coefficient & (tree.params != 0), is_exponent]).reshape(2, -1)
    length = links.size * NUM_SLOTS

    def visit(step: Array, found: Unknowns) -> Unknowns:
        which = (step >= length).astype(jnp.int32)
        index = step - which * length
        is_free = at(at(passes, which), index) & (found.size < MAX_CONSTANTS)
        return Unknowns(found.size + is_free, put(found.places, found.size, index))

    none = Unknowns(jnp.int32(0), jnp.zeros(MAX_CONSTANTS + 1, jnp.int32))
    return lax.fori_loop(jnp.int32(0), 2 * length, visit, none)


def moved(params: Float[Array, "nodes slots"], free: Unknowns, step: Vector) -> Array:
    def move(k: Array, flat: Array) -> Array:
        index = at(free.places, k)
        return put(flat, index, at(flat, index) + at(step, k))

    return lax.fori_loop(jnp.int32(0), free.size, move, params.ravel()).reshape(params.shape)


def sweep(matrix: Matrix, pivot: Int[Array, ""]) -> Matrix:
    """Goodnight's sweep operator. Sweeping every unknown of a Gram matrix leaves minus the
    inverse, with the least-squares step in the last row."""
    row = at(matrix, pivot)
    inverse = 1 / at(row, pivot)
    is_pivot = lax.iota(jnp.int32, row.size) == pivot
    edge = jnp.where(is_pivot, -1.0, row)
    kept = jnp.where(is_pivot[:, None] | is_pivot[None], 0.0, matrix)
    return kept - (edge * inverse)[:, None] * edge[None]


def solve(gram: Matrix, count: Int[Array, ""], damping: Float[Array, ""]) -> Matrix:
    is_diagonal = jnp.eye(len(gram), dtype=bool)
    damped = jnp.where(is_diagonal, gram * (1 + damping) + 1e-200, gram)
    return lax.fori_loop(jnp.int32(0), count, lambda k, matrix: sweep(matrix, k), damped)


def jacobian(state: Trace, rows: Rows, free: Unknowns, scratch: Array) -> tuple[Array, Array]:
    """The weighted derivatives by each unknown with the residual last, and the defined rows."""
    residual = (rows.target - state.value[0]) * rows.weight
    is_defined = jnp.abs(residual) < 1e100

    def fill(k: Array, columns: Array) -> Array:
        index = at(free.places, k)
        node, slot = lax.div(index, jnp.int32(NUM_SLOTS)), lax.rem(index, jnp.int32(NUM_SLOTS))
        column = derivative(state, rows, node, slot) * rows.weight
        return put(columns, k, jnp.where(is_defined & (jnp.abs(column) < 1e100), column, 0.0))

    residual = jnp.where(is_defined, residual, _UNDEFINED_RESIDUAL * rows.weight)
    columns = put(scratch, jnp.int32(MAX_CONSTANTS), residual)
    return lax.fori_loop(jnp.int32(0), free.size, fill, columns), is_defined


class _Scratch(NamedTuple):
    trace: Trace
    columns: Float[Array, "constants+1 rows"]


def _normal_equations(
    tree: Tree, links: Links, free: Unknowns, rows: Rows, scratch: _Scratch
) -> tuple[Matrix, Array, _Scratch]:
    def add_block(index: Array, carry: tuple) -> tuple:
        gram, all_defined, scratch = carry
        some_rows = block(rows, index)
        state = trace(tree, links, some_rows, scratch.trace)
        columns, is_defined = jacobian(state, some_rows, free, scratch.columns)

        def add_row(k: Array, gram: Matrix) -> Matrix:
            k = jnp.where(k == free.size, MAX_CONSTANTS, k)
            return put(gram, k, at(gram, k) + columns @ at(columns, k))

        gram = lax.fori_loop(jnp.int32(0), free.size + 1, add_row, gram)
        return gram, all_defined & jnp.all(is_defined), _Scratch(state, columns)

    start = (jnp.zeros((MAX_CONSTANTS + 1,) * 2), jnp.bool_(True), scratch)
    return lax.fori_loop(jnp.int32(0), rows.num_blocks, add_block, start)


class _State(NamedTuple):
    best: Solution
    trial: Float[Array, "nodes slots"]
    damping: Float[Array, ""]
    is_done: Bool[Array, ""]
    scratch: _Scratch


def least_squares(tree: Tree, links: Links, free: Unknowns, rows: Rows, budget: Budget) -> Solution:
    """Minimise the weighted squared error over the unknowns, from the tree's own values."""

    def iterate(state: _State) -> _State:
        trial = Tree(tree.op, state.trial)
        gram, is_defined, scratch = _normal_equations(trial, links, free, rows, state.scratch)
        loss, old_loss = gram[-1, -1], state.best.gram[-1, -1]
        is_better = loss < old_loss
        iterations = state.best.iterations + 1
        best = Solution(
            jnp.where(is_better, state.trial, state.best.params),
            jnp.where(is_better, gram, state.best.gram),
            jnp.where(is_better, is_defined, state.best.is_defined),
            iterations,
        )
        damping = jnp.where(
            is_better, jnp.maximum(state.damping / 12, _LEAST_DAMPING), state.damping * 30
        )
        step = solve(best.gram, free.size, damping)[-1]
        has_stalled = jnp.abs(old_loss - loss) < budget.min_gain * loss
        is_stuck = (damping > _MOST_DAMPING) | (loss < ROUNDING_LOSS)
        is_done = has_stalled | is_stuck | (iterations >= budget.max_iterations)
        return _State(best, moved(best.params, free, step), damping, is_done, scratch)

    size = MAX_CONSTANTS + 1
    nothing = Solution(
        tree.params, jnp.full((size, size), jnp.inf), jnp.bool_(False), jnp.int32(-1)
    )
    scratch = _Scratch(empty_trace(tree.op.size, BLOCK_ROWS), jnp.zeros((size, BLOCK_ROWS)))
    start = _State(nothing, tree.params, jnp.float64(12 * _FIRST_DAMPING), links.size == 0, scratch)
    return lax.while_loop(lambda state: ~state.is_done, iterate, start).best
