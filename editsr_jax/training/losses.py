"""Losses, in nats for each example, and accuracies. The networks compute in their weights' type."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from editsr_jax.networks.encoder import Encoding
from editsr_jax.networks.model import Networks, Params
from editsr_jax.networks.writer import Logits
from editsr_jax.search.chain import choose_edits
from editsr_jax.training.batches import DraftBatch
from editsr_jax.training.repairs import RepairBatch
from editsr_jax.trees.edits import action_mask
from editsr_jax.trees.operators import Op
from editsr_jax.trees.padded import NUM_SLOTS, Tree
from editsr_jax.trees.tokens import classify, is_coefficient, written_slots

Metrics = dict[str, Any]


def _apply(networks: Networks, params: Params, name: str, *inputs: Any) -> Any:
    return getattr(networks, name).apply({"params": params[name]}, *inputs)


def like(params: Params, inputs: Any) -> Any:
    dtype = jax.tree.leaves(params)[0].dtype
    return jax.tree.map(lambda x: x.astype(dtype) if x.dtype.kind == "f" else x, inputs)


def _surprise(logits: Array, labels: Int[Array, "*shape"]) -> Float[Array, "*shape"]:
    return optax.softmax_cross_entropy_with_integer_labels(logits.astype(jnp.float32), labels)


def _writer_metrics(name: str, logits: Logits, tree: Tree, encoding: Encoding) -> Metrics:
    """A tree counts as right if all but its coefficients, which the fitter finds, is likeliest."""
    is_node, classes = tree.op != Op.PAD, classify(tree)
    is_written = written_slots(tree.op) & encoding.visible[:, None, :NUM_SLOTS]
    ops = jnp.sum(_surprise(logits.op, tree.op), where=is_node)
    slots = jnp.sum(_surprise(logits.classes, classes), where=is_written)
    is_exponent = is_written & ~is_coefficient(tree.op)
    is_right = jnp.all(logits.op.argmax(-1) == tree.op, axis=1, where=is_node)
    is_right &= jnp.all(logits.classes.argmax(-1) == classes, axis=(1, 2), where=is_exponent)
    return {f"loss/{name}": (ops + slots) / len(tree.op), f"accuracy/{name}": is_right.mean()}


def first_layer_metrics(networks: Networks, params: Params, batch: DraftBatch) -> Metrics:
    encoding = _apply(networks, params, "encoder", like(params, batch.features))
    logits = _apply(networks, params, "decoder", encoding, batch.law)
    return _writer_metrics("decoder", logits, batch.law, encoding)


def rectifier_metrics(networks: Networks, params: Params, batch: RepairBatch) -> Metrics:
    """The Tagger is right if the edit that it is surest of is one of those needed."""
    encoding, symptoms = like(params, (batch.encoding, batch.symptoms))
    tags = _apply(networks, params, "tagger", encoding, batch.state, symptoms)
    actions, each = jnp.asarray(batch.actions), jnp.arange(len(batch.site))
    tagging = jnp.sum(_surprise(tags.logits, actions), where=batch.state.op != Op.PAD) / len(each)
    site, action = choose_edits(tags.logits, jax.vmap(action_mask)(batch.state))
    tagger = {"loss/tagger": tagging, "accuracy/tagger": jnp.mean(actions[each, site] == action)}
    edit = batch.site, actions[each, batch.site], batch.patch
    logits = _apply(networks, params, "editor", tags, *edit)
    return tagger | _writer_metrics("editor", logits, batch.patch, encoding)
