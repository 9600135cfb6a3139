"""The rectification chain: tag, edit, apply, fit, in one `lax.while_loop` over padded trees."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from editsr_jax.networks.writer import MaskFn
from editsr_jax.search.knowledge.masks import Masks, allowed_in_patch, each_breaches
from editsr_jax.trees.edits import Action, action_mask, apply_edit
from editsr_jax.trees.padded import Tree, num_nodes

_NODE_COST = 0.3  # The fall in log loss that makes up for one more node.

Choices = Int[Array, " batch"]

# trees -> tags, which have `logits` of shape [batch, nodes, actions]
TagFn = Callable[[Tree], Any]
# key, tags, sites, actions, mask function -> patches. Each tree has `branches` edits in a row.
EditFn = Callable[[PRNGKeyArray, Any, Choices, Choices, MaskFn], Tree]
# trees -> fitted trees and their losses
FitFn = Callable[[Tree], tuple[Tree, Float[Array, " batch"]]]


class Chain(NamedTuple):
    """Every edit that was tried, and its result. Steps past `num_edits` have an infinite loss."""

    trees: Tree  # [steps, batch], where the batch holds the branches of each tree in a row.
    loss: Float[Array, "steps batch"]
    site: Int[Array, "steps batch"]
    action: Int[Array, "steps batch"]
    num_edits: Int[Array, ""]


def choose_edits(
    logits: Float[Array, "batch nodes actions"],
    allowed: Bool[Array, "batch nodes actions"],
    noise: Float[Array, "batch nodes actions"] | float = 0.0,
) -> tuple[Choices, Choices]:
    """The site and action of each tree's most confident label other than Keep."""
    allowed = allowed.at[..., Action.KEEP].set(False)
    scores = jnp.where(allowed, jax.nn.log_softmax(logits) + noise, -jnp.inf)
    best = jnp.argmax(scores.reshape(len(scores), -1), axis=-1).astype(jnp.int32)
    return best // len(Action), best % len(Action)


def _best_branches(trees: Tree, loss: Float[Array, " batch"], branches: int) -> Tree:
    cost = (jnp.log(loss) + _NODE_COST * num_nodes(trees)).reshape(-1, branches)
    best = jnp.arange(len(cost)) * branches + cost.argmin(axis=1)
    return jax.tree.map(lambda x: x[best], trees)


def rectify(
    key: PRNGKeyArray,
    trees: Tree,
    temperature: Float[Array, " batch"],
    masks: Masks,
    *,
    tag_fn: TagFn,
    edit_fn: EditFn,
    fit_fn: FitFn,
    max_edits: int,
    exact_loss: float,
) -> Chain:
    """Edit a batch of trees until one is exact or `max_edits` are spent.

    Each step sees only the data and the current tree. It tries one edit for each temperature,
    shared equally among the trees, and each tree goes on from the best of its own. That one is
    kept even if it raises the loss, because a repair may need several edits before any pays.
    With one edit for each tree, at temperature 0, this is the paper's greedy chain.
    """
    chex.assert_rank(trees.op, 2)
    chex.assert_is_divisible(len(temperature), len(trees.op))
    branches = len(temperature) // len(trees.op)

    def branch(x: Array) -> Array:
        return jnp.repeat(x, branches, axis=0)

    def is_unfinished(state: tuple[Tree, Chain]) -> Array:
        _, chain = state
        return (chain.num_edits < max_edits) & (chain.loss.min() > exact_loss)

    def edit_once(state: tuple[Tree, Chain]) -> tuple[Tree, Chain]:
        current, chain = state
        tag_key, edit_key = jax.random.split(jax.random.fold_in(key, chain.num_edits))
        tags = tag_fn(current)
        breached = each_breaches(masks, current)
        logits, current, breached = jax.tree.map(branch, (tags.logits, current, breached))
        noise = temperature[:, None, None] * jax.random.gumbel(tag_key, logits.shape, logits.dtype)
        site, action = choose_edits(logits, jax.vmap(action_mask)(current), noise)
        mask_fn = partial(
            jax.vmap(partial(allowed_in_patch, masks)), current, breached, site, action
        )
        patch = edit_fn(edit_key, tags, site, action, mask_fn)
        edited, loss = fit_fn(jax.vmap(apply_edit)(current, site, patch))
        loss = jnp.where(each_breaches(masks, edited)[:, 0, 0], jnp.inf, loss)
        logs = (chain.trees, chain.loss, chain.site, chain.action)
        step = (edited, loss, site, action)
        logged = jax.tree.map(lambda log, new: log.at[chain.num_edits].set(new), logs, step)
        return _best_branches(edited, loss, branches), Chain._make((*logged, chain.num_edits + 1))

    shape = (max_edits, len(temperature))
    no_trees = jax.tree.map(lambda x: jnp.zeros((*shape, *x.shape[1:]), x.dtype), trees)
    no_choices = jnp.zeros(shape, jnp.int32)
    empty = Chain(no_trees, jnp.full(shape, jnp.inf), no_choices, no_choices, jnp.int32(0))
    return lax.while_loop(is_unfinished, edit_once, (trees, empty))[1]
