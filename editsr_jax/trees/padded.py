"""The padded array form of a formula, which compiled code works on."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.trees.operators import ARITY, MAX_VARIABLES, Op

MAX_NODES = 32
NUM_SLOTS = 1 + MAX_VARIABLES

AnyArray = Any  # NumPy's on the host, and JAX's in compiled code.


class Tree(NamedTuple):
    """One expression in prefix order. Unused nodes hold PAD and come last.

    Slot 0 of `params` is a leaf's coefficient or a power's exponent. The other slots are a
    leaf's exponents, one for each column.
    """

    op: Int[AnyArray, "*batch nodes"]
    params: Float[AnyArray, "*batch nodes slots"]


def is_exponent(tree: Tree) -> Bool[AnyArray, "*batch nodes slots"]:
    return (np.arange(NUM_SLOTS) > 0) | (tree.op == Op.POWER)[..., None]


def num_nodes(tree: Tree) -> Int[Array, "*batch"]:
    return jnp.sum(tree.op != Op.PAD, axis=-1, dtype=jnp.int32)


def open_operands(op: Int[Array, " nodes"]) -> Int[Array, " nodes"]:
    """How many operands are still missing after each node. A finished tree ends at 0."""
    # A node fills one open operand and opens `arity` more.
    return 1 + jnp.cumsum(jnp.where(op == Op.PAD, 0, jnp.asarray(ARITY)[op] - 1))


def subtree_end(op: Int[Array, " nodes"], root: Int[Array, ""]) -> Int[Array, ""]:
    """Index just past the subtree that starts at `root`, which must not be padding."""
    from_root = jnp.where(jnp.arange(op.size) >= root, op, Op.PAD)
    return jnp.argmax(open_operands(from_root) == 0).astype(jnp.int32) + 1
