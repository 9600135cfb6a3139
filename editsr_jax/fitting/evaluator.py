"""Values and derivatives of one padded tree on one block of rows.

    for node from last to first:  value[node] = operator(value[operands])
    for node from first to last:  adjoint[node] = adjoint[parent] * d parent / d node

Each node runs only its own operator, under `lax.switch`. Map over trees with `lax.map` or a
loop: `vmap` would compute every branch.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from editsr_jax.fitting.rows import Rows
from editsr_jax.fitting.waves import fast_numpy
from editsr_jax.trees.operators import ARITY, MAX_VARIABLES, OPERATORS, Op
from editsr_jax.trees.padded import Tree, num_nodes

Values = Float[Array, " rows"]

_BRANCHES = np.cumsum([op in OPERATORS for op in Op], dtype=np.int32)  # A leaf's is 0.


class Links(NamedTuple):
    """Where each node's last operand and parent are. A first operand is the next node."""

    size: Int[Array, ""]
    last_operand: Int[Array, " nodes"]
    parent: Int[Array, " nodes"]


class Trace(NamedTuple):
    """One evaluation. It is also scratch space: entries past the tree's size are stale."""

    value: Float[Array, "nodes rows"]
    adjoint: Float[Array, "nodes rows"]  # d output / d value
    slope: Float[Array, "nodes rows"]  # d value / d slot 0


def at(array: Array, index: Int[Array, ""]) -> Array:
    """`array[index]` for an index that is never negative, which spares the wrap-around."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Int[Array, ""], item: Array) -> Array:
    """`array.at[index].set(item)` as a slice update, which `one_kernel` accepts."""
    return lax.dynamic_update_index_in_dim(array, item, index, 0, allow_negative_indices=False)


def empty_trace(num_slots: int, num_rows: int) -> Trace:
    return Trace(*(jnp.zeros((num_slots, num_rows)) for _ in Trace._fields))


def link(tree: Tree) -> Links:
    size = num_nodes(tree)

    def visit(step: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        end, last_operand, parent = carry
        node = size - 1 - step
        arity = at(jnp.asarray(ARITY), at(tree.op, node))
        last = jnp.where(arity == 2, at(end, node + 1), node + 1)
        end = put(end, node, jnp.where(arity == 0, node + 1, at(end, last)))
        # A leaf has no operands, so it writes to the root's entry, which is never read.
        parent = put(put(parent, (node + 1) * (arity > 0), node), last * (arity > 0), node)
        return end, put(last_operand, node, last), parent

    blank = jnp.zeros_like(tree.op)
    _, last_operand, parent = lax.fori_loop(jnp.int32(0), size, visit, (blank, blank, blank))
    return Links(size, last_operand, parent)


def _power_product(exponents: Float[Array, " columns"], rows: Rows) -> Values:
    columns = range(MAX_VARIABLES)
    magnitude = jnp.exp(sum(exponents[j] * rows.logs[j] for j in columns))
    bits = lax.iota(jnp.int32, MAX_VARIABLES)
    odd = jnp.sum((jnp.rint(exponents).astype(jnp.int32) & 1) << bits, dtype=jnp.int32)
    return jnp.where(lax.population_count(rows.negative & odd) & 1, -magnitude, magnitude)


def _with_slopes(op: Op) -> Callable[[Values, Values, Array], tuple[Values, Values, Values]]:
    operator = OPERATORS[op]

    def branch(a: Values, b: Values, params: Array) -> tuple[Values, Values, Values]:
        if operator.arity == 1:
            b = jnp.full_like(a, params[0])
        one = jnp.ones_like(a)
        value, by_a = jax.jvp(lambda a: operator.apply(fast_numpy, a, b), (a,), (one,))
        _, by_b = jax.jvp(lambda b: operator.apply(fast_numpy, a, b), (b,), (one,))
        return value, by_a, by_b

    return branch


def trace(tree: Tree, links: Links, rows: Rows, scratch: Trace) -> Trace:
    """Evaluate `tree` on one block. Its output is `value[0]`, not finite where undefined."""

    def leaf(a: Values, b: Values, params: Array) -> tuple[Values, Values, Values]:
        product = _power_product(params[1:], rows)
        return params[0] * product, product, product

    branches = [leaf, *map(_with_slopes, OPERATORS)]

    def forward(step: Array, state: Trace) -> Trace:
        node = links.size - 1 - step
        op, last = at(tree.op, node), at(links.last_operand, node)
        operands = at(state.value, node + 1), at(state.value, last)
        branch = at(jnp.asarray(_BRANCHES), op)
        value, by_a, by_b = lax.switch(branch, branches, *operands, at(tree.params, node))
        # Until the reverse pass, `adjoint` holds the derivative of each node's parent.
        is_inner = op != Op.LEAF
        adjoint = put(put(state.adjoint, last * is_inner, by_b), (node + 1) * is_inner, by_a)
        return Trace(put(state.value, node, value), adjoint, put(state.slope, node, by_b))

    def reverse(node: Array, adjoint: Array) -> Array:
        return put(adjoint, node, at(adjoint, node) * at(adjoint, at(links.parent, node)))

    state = lax.fori_loop(jnp.int32(0), links.size, forward, scratch)
    adjoint = put(state.adjoint, jnp.int32(0), jnp.ones_like(rows.target))
    return state._replace(adjoint=lax.fori_loop(jnp.int32(1), links.size, reverse, adjoint))


def derivative(state: Trace, rows: Rows, node: Int[Array, ""], slot: Int[Array, ""]) -> Values:
    """The derivative of the output by `params[node, slot]`."""
    by_exponent = at(state.value, node) * at(rows.logs, jnp.maximum(slot - 1, 0))
    return at(state.adjoint, node) * jnp.where(slot == 0, at(state.slope, node), by_exponent)
