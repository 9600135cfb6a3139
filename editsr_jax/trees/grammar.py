"""Masks under which anything written token by token is a valid tree that fits its padding."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from editsr_jax.trees.operators import ARITY, NUM_TOKENS, Op
from editsr_jax.trees.padded import open_operands

TOKENS = np.arange(NUM_TOKENS, dtype=np.int32)
TOKEN_ARITY = ARITY[TOKENS]
IS_NODE = (TOKENS != Op.PAD) & (TOKENS < Op.SELF)


def finish_with_padding(
    allowed: Bool[Array, " tokens"], written: Int[Array, " nodes"]
) -> Bool[Array, " tokens"]:
    return jnp.where(open_operands(written)[-1] == 0, TOKENS == Op.PAD, allowed)


def draft_mask(
    written: Int[Array, " nodes"], budget: Int[Array, ""] | int
) -> Bool[Array, " tokens"]:
    """Which tokens may follow `written`, if the tree must end within `budget` nodes."""
    # Every open operand takes at least one more node.
    least_size = jnp.sum(written != Op.PAD) + open_operands(written)[-1] + TOKEN_ARITY
    return finish_with_padding(IS_NODE & (least_size <= budget), written)
