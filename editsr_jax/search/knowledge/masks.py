"""Forbidding rules as masks for the decoder and the Editor.

One automaton stands for all the rules, and its state runs down the tree. Its tables have a fixed
shape and are arguments of the compiled programs, so new rules compile nothing.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from editsr_jax.networks.writer import Allowed
from editsr_jax.trees.edits import Action, patch_mask
from editsr_jax.trees.grammar import TOKEN_ARITY, TOKENS, draft_mask
from editsr_jax.trees.operators import ARITY, Op
from editsr_jax.trees.padded import NUM_SLOTS, AnyArray, Tree, open_operands, subtree_end
from editsr_jax.trees.tokens import NUM_CLASSES, classify

MAX_STATES = 64

Scalar = Int[Array, ""]


class Masks(NamedTuple):
    """State 0 is the root's."""

    after: Int[AnyArray, "states operators"]  # The state of an operator's operands.
    is_barred: Bool[AnyArray, "states slots classes"]  # A leaf's exponents.
    is_dead: Bool[AnyArray, " states"]  # No variable may come below.
    is_on: Bool[AnyArray, ""]


def no_masks() -> Masks:
    barred = np.zeros((MAX_STATES, NUM_SLOTS, NUM_CLASSES), bool)
    return Masks(
        np.zeros((MAX_STATES, len(Op)), np.int32), barred, barred[:, 0, 0].copy(), np.False_
    )


def state_at(masks: Masks, start: Scalar, op: Int[Array, " nodes"], position: Scalar) -> Scalar:
    """Of the node that is, or will be, at `position`."""
    is_earlier, waiting = jnp.arange(op.size) < position, open_operands(op)
    fewest = lax.cummin(jnp.where(is_earlier, waiting, op.size), reverse=True)
    is_above = fewest > waiting - jnp.asarray(ARITY)[op]

    def descend(node: Array, state: Array) -> Array:
        return jnp.where(is_above[node], masks.after[state, op[node]], state)

    return lax.fori_loop(0, position * masks.is_on, descend, start)


def breaches(masks: Masks, tree: Tree) -> Bool[Array, "nodes states"]:
    """Would the subtree at each node break a rule, if it stood where the state is each?"""
    as_leaf = masks.is_barred[:, jnp.arange(NUM_SLOTS)[None], classify(tree)].any(axis=-1).T

    def ascend(step: Array, found: Array) -> Array:
        node = tree.op.size - 1 - step
        op, first = tree.op[node], node + 1
        last = jnp.where(jnp.asarray(ARITY)[op] == 2, subtree_end(tree.op, first), first)
        below = (found[first] | found[last])[masks.after[:, op]]
        return found.at[node].set(jnp.where(op > Op.LEAF, below, as_leaf[node] & (op == Op.LEAF)))

    return lax.fori_loop(0, tree.op.size, ascend, jnp.zeros_like(as_leaf))


def each_breaches(masks: Masks, trees: Tree) -> Bool[Array, "batch nodes states"]:
    none = jnp.zeros((*trees.op.shape, MAX_STATES), bool)
    return lax.cond(masks.is_on, lambda: jax.vmap(breaches, (None, 0))(masks, trees), lambda: none)


def _narrowed(masks: Masks, state: Scalar, valid: Array, is_ruled_out: Array | bool) -> Allowed:
    """If the rules leave no valid token, the tree is finished anyway, and refused later."""
    tokens = valid & ~(
        is_ruled_out | (masks.is_dead[masks.after[state, TOKENS]] & (TOKEN_ARITY > 0))
    )
    return Allowed(jnp.where(tokens.any(), tokens, valid), ~masks.is_barred[state])


def allowed_in_draft(masks: Masks, written: Int[Array, " nodes"]) -> Allowed:
    state = state_at(masks, jnp.int32(0), written, jnp.sum(written != Op.PAD))
    return _narrowed(masks, state, draft_mask(written, written.size), False)


def allowed_in_patch(
    masks: Masks,
    tree: Tree,
    breached: Bool[Array, "nodes states"],
    site: Scalar,
    action: Scalar,
    written: Int[Array, " patch"],
) -> Allowed:
    """The old subtree and its operands may go only where they break no rule."""
    position, arity = jnp.sum(written != Op.PAD), jnp.asarray(ARITY)[tree.op[site]]
    state = state_at(masks, state_at(masks, jnp.int32(0), tree.op, site), written, position)
    parts = breached[jnp.stack([site, site + 1, subtree_end(tree.op, site + 1)])]
    # The operator of a Replace or an Insert will stand above them, so it is judged by them too.
    operands = (parts[1] & (arity > 0)) | (parts[2] & (arity == 2))
    kept = jnp.where(action == Action.REPLACE, operands, parts[0] & (arity > 0))
    is_wrapping = (position == 0) & ((action == Action.REPLACE) | (action == Action.INSERT))
    is_ruled_out = (
        (is_wrapping & kept[masks.after[state, TOKENS]]).at[Op.SELF :].set(parts[:, state])
    )
    return _narrowed(masks, state, patch_mask(tree, site, action, written), is_ruled_out)
