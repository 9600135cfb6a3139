"""The five edits of EditSR, and the masks that keep them valid.

Every edit puts a short patch in place of the subtree at its site. A patch may name that
subtree (SELF) or its operands (LEFT, RIGHT):

    Keep     any node     SELF
    Replace  any node     a token of the same arity, over the old operands
    Delete   inner node   one leaf, or one of the operands
    Rewrite  inner node   a new subtree
    Insert   any node     a new subtree around SELF; a leaf may also be dropped

The paper has no such names, so it must rewrite a subtree in order to wrap or unwrap it.
"""

from enum import IntEnum

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from editsr_jax.trees.grammar import IS_NODE, TOKEN_ARITY, TOKENS, draft_mask, finish_with_padding
from editsr_jax.trees.operators import ARITY, Op
from editsr_jax.trees.padded import Tree, num_nodes, open_operands, subtree_end

MAX_PATCH = 7


class Action(IntEnum):
    KEEP = 0
    REPLACE = 1
    DELETE = 2
    REWRITE = 3
    INSERT = 4


def action_mask(tree: Tree) -> Bool[Array, "nodes actions"]:
    """Which actions each node allows. Padding allows none."""
    real = tree.op != Op.PAD
    inner = jnp.asarray(ARITY)[tree.op] > 0
    has_room = num_nodes(tree) < tree.op.size
    return jnp.stack([real, real, inner, inner, real & has_room], axis=-1)


def patch_mask(
    tree: Tree, site: Int[Array, ""], action: Int[Array, ""], written: Int[Array, " patch"]
) -> Bool[Array, " tokens"]:
    """Which tokens may follow `written` in the patch of an action that `action_mask` allows."""
    arity = jnp.asarray(ARITY)[tree.op[site]]
    position = jnp.sum(written != Op.PAD)
    spare = tree.op.size - num_nodes(tree)
    old_size = subtree_end(tree.op, site) - site
    is_self = TOKENS == Op.SELF

    def new_subtree(budget: Int[Array, ""]) -> Bool[Array, " tokens"]:
        fits = draft_mask(written, jnp.minimum(budget, written.size))
        return fits & ((position > 0) | (TOKEN_ARITY > 0))

    operand = jnp.where(position == 1, Op.LEFT, Op.RIGHT) == TOKENS
    replace = jnp.where(position == 0, IS_NODE & (arity == TOKEN_ARITY), operand)
    delete = (TOKENS == Op.LEAF) | (TOKENS == Op.LEFT) | ((TOKENS == Op.RIGHT) & (arity == 2))

    self_unused = (position > 0) & jnp.all(written != Op.SELF)
    self_is_due = self_unused & (arity > 0) & (open_operands(written)[-1] == 1)
    insert = new_subtree(spare + 1) & ~(self_is_due & (TOKENS == Op.LEAF))
    insert |= is_self & self_unused

    masks = jnp.stack([is_self, replace, delete, new_subtree(spare + old_size), insert])
    return finish_with_padding(masks[action], written)


def apply_edit(tree: Tree, site: Int[Array, ""], patch: Tree) -> Tree:
    """Put `patch` in place of the subtree at `site`."""
    capacity = tree.op.size
    end = subtree_end(tree.op, site)
    middle = subtree_end(tree.op, site + 1)

    # The result is a run of slices of `tree` followed by `patch`: one slice for each token.
    cases = [patch.op == Op.SELF, patch.op == Op.LEFT, patch.op == Op.RIGHT, patch.op == Op.PAD]
    own = capacity + jnp.arange(patch.op.size)
    starts = jnp.select(cases, [site, site + 1, middle, 0], own)
    stops = jnp.select(cases, [end, middle, end, 0], own + 1)
    starts = jnp.hstack([0, starts, end])
    lengths = jnp.hstack([site, stops, num_nodes(tree)]) - starts

    filled = jnp.cumsum(lengths)
    index = jnp.arange(capacity)
    piece = jnp.minimum(jnp.sum(index[:, None] >= filled[None], axis=1), lengths.size - 1)
    source = starts[piece] + index - (filled - lengths)[piece]
    source = jnp.where(index < filled[-1], source, capacity + patch.op.size)

    def gather(old: Array, new: Array) -> Array:
        both = jnp.concatenate([old, new.astype(old.dtype)])
        return both.at[source].get(mode="fill", fill_value=0)

    return jax.tree.map(gather, tree, patch)
