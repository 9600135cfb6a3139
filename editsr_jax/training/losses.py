"""The three losses, in nats for each example: the decoder's, the Tagger's and the Editor's."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float
from optax import softmax_cross_entropy_with_integer_labels as cross_entropy

from editsr_jax.networks.encoder import Encoding
from editsr_jax.networks.model import Networks, Params
from editsr_jax.networks.writer import Logits
from editsr_jax.training.batches import STATES_PER_TABLE, DraftBatch, RepairBatch
from editsr_jax.trees.operators import Op
from editsr_jax.trees.padded import NUM_SLOTS, Tree
from editsr_jax.trees.tokens import classify, written_slots

Losses = dict[str, Float[Array, ""]]


def _apply(networks: Networks, params: Params, name: str, *inputs: Any) -> Any:
    return getattr(networks, name).apply({"params": params[name]}, *inputs)


def _tree_loss(logits: Logits, tree: Tree, encoding: Encoding) -> Float[Array, ""]:
    is_written = written_slots(tree.op) & encoding.visible[:, None, :NUM_SLOTS]
    ops = jnp.sum(cross_entropy(logits.op, tree.op), where=tree.op != Op.PAD)
    slots = jnp.sum(cross_entropy(logits.classes, classify(tree)), where=is_written)
    return (ops + slots) / len(tree.op)


def first_layer_losses(networks: Networks, params: Params, batch: DraftBatch) -> Losses:
    encoding = _apply(networks, params, "encoder", batch.features)
    logits = _apply(networks, params, "decoder", encoding, batch.law)
    return {"decoder": _tree_loss(logits, batch.law, encoding)}


def rectifier_losses(networks: Networks, params: Params, batch: RepairBatch) -> Losses:
    encoding = _apply(networks, params, "encoder", batch.features).repeated(STATES_PER_TABLE)
    tags = _apply(networks, params, "tagger", encoding, batch.state)
    tagging = jnp.sum(cross_entropy(tags.logits, batch.actions), where=batch.state.op != Op.PAD)
    action = jnp.asarray(batch.actions)[jnp.arange(len(batch.site)), batch.site]
    logits = _apply(networks, params, "editor", tags, batch.site, action, batch.patch)
    return {"tagger": tagging / len(action), "editor": _tree_loss(logits, batch.patch, encoding)}
