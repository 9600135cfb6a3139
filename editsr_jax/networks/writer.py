"""A Transformer that writes a tree node by node. The decoder and the Editor are both writers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from editsr_jax.networks.config import NetworkConfig
from editsr_jax.networks.encoder import Encoding
from editsr_jax.networks.layers import (
    Block,
    KeysValues,
    NodeEmbedding,
    SlotEmbedding,
    SlotVectors,
    Tokens,
    embedding_init,
    hide,
)
from editsr_jax.trees.operators import NUM_TOKENS
from editsr_jax.trees.padded import NUM_SLOTS, Tree, open_operands
from editsr_jax.trees.tokens import ABSENT, NUM_CLASSES, classify, constants

Classes = Int[Array, "batch nodes slots"]


class Allowed(NamedTuple):
    """What may be written next."""

    tokens: Bool[Array, "*batch tokens"]
    exponents: Bool[Array, "*batch slots classes"]  # If it is a leaf.


MaskFn = Callable[[Int[Array, "batch nodes"]], Allowed]


class Prompt(NamedTuple):
    start: Float[Array, "batch 1 width"]  # The input that precedes the first node.
    slots: Float[Array, "batch slots width"]  # What stands for each slot of a node.
    # The table's encoding, and then anything else to attend to. In `write`, each of its rows
    # may serve several neighbouring rows of the batch.
    memory: Encoding


class Logits(NamedTuple):
    op: Float[Array, "batch nodes tokens"]
    classes: Float[Array, "batch nodes slots classes"]


class SlotScorer(NamedTuple):
    """Predicts a node's slots one after another, each from the sum of those before it."""

    node: Float[Array, "2 batch nodes width"]  # A gate and a shift.
    slot: Float[Array, "2 batch slots width"]
    vectors: SlotVectors
    output: Callable[[Array], Array]

    def logits(self, slot: Array, earlier: Float[Array, "batch nodes slots width"]) -> Array:
        node_gate, node_shift = self.node[:, :, :, None]
        slot_gate, slot_shift = self.slot[:, :, None, slot]
        return self.output(nn.relu((node_gate + earlier) * slot_gate + node_shift + slot_shift))

    def score(self, classes: Classes) -> Float[Array, "batch nodes slots classes"]:
        slots, is_earlier = jnp.arange(NUM_SLOTS), jnp.tri(NUM_SLOTS, k=-1, dtype=self.node.dtype)
        embedded = self.vectors.embed(slots, classes)
        return self.logits(slots, jnp.einsum("st,bntw->bnsw", is_earlier, embedded))

    def sample(self, noise: Float[Array, "batch slots classes"], num_slots: Array) -> Classes:
        """For one node. The slots past `num_slots` stay absent."""

        def choose(index: Array, carry: tuple[Classes, Array]) -> tuple[Classes, Array]:
            (classes, earlier), slot = carry, index[None]
            scores = self.logits(slot, earlier) + noise[:, None, slot]
            best = jnp.argmax(scores, axis=-1).astype(jnp.int32)
            classes = lax.dynamic_update_slice_in_dim(classes, best, index, 2)
            return classes, earlier + self.vectors.embed(slot, best)

        absent = jnp.full((len(noise), 1, NUM_SLOTS), ABSENT, jnp.int32)
        return lax.fori_loop(0, num_slots, choose, (absent, 0 * self.node[0, :, :, None]))[0]


class SlotHead(nn.Module):
    width: int

    @nn.compact
    def __call__(self, slots: Array, hidden: Tokens, op: Int[Array, "batch nodes"]) -> SlotScorer:
        hidden += nn.Embed(NUM_TOKENS, hidden.shape[-1], embedding_init=embedding_init)(op)
        node, slot = (
            jnp.stack(jnp.split(nn.Dense(2 * self.width)(x), 2, -1)) for x in (hidden, slots)
        )
        return SlotScorer(node, slot, SlotEmbedding(self.width)(slots), nn.Dense(NUM_CLASSES))


class Writer(nn.Module):
    config: NetworkConfig
    num_layers: int

    def setup(self) -> None:
        self.embed = NodeEmbedding(self.config.width)
        self.blocks = [Block(self.config) for _ in range(self.num_layers)]
        self.norm = nn.RMSNorm()
        self.op_head = nn.Dense(NUM_TOKENS)
        self.slot_head = SlotHead(self.config.width // 2)

    def score(self, prompt: Prompt, tree: Tree) -> Logits:
        """The logits of each node of `tree`, given the nodes before it."""
        memory, classes, length = prompt.memory, classify(tree), tree.op.shape[1]
        nodes = self.embed(prompt.slots, tree.op, classes, jnp.arange(length)[None])
        x = jnp.concatenate([prompt.start, nodes[:, :-1]], axis=1)
        bias = _bias(memory.visible, jnp.tri(length, dtype=bool))
        for block in self.blocks:
            x = block(x, block.keys_values(jnp.concatenate([memory.tokens, x], axis=1)), bias)
        hidden = self.norm(x)
        scorer = self.slot_head(prompt.slots, hidden, tree.op)
        return Logits(self.op_head(hidden), scorer.score(classes))

    def start_caches(self, memory: Encoding, length: int) -> list[KeysValues]:
        caches = [block.keys_values(memory.tokens) for block in self.blocks]
        return jax.tree.map(lambda x: jnp.pad(x, ((0, 0), (0, 0), (0, length), (0, 0))), caches)

    def advance(
        self, x: Tokens, caches: list[KeysValues], index: Int[Array, ""], bias: Array
    ) -> tuple[Tokens, Float[Array, "batch 1 tokens"], list[KeysValues]]:
        """One position of `score`. `index` is where its keys and values go in the caches."""
        updated, store = [], partial(lax.dynamic_update_slice_in_dim, start_index=index, axis=2)
        for block, cache in zip(self.blocks, caches, strict=True):
            updated.append(jax.tree.map(store, cache, block.keys_values(x)))
            x = block(x, updated[-1], bias)
        hidden = self.norm(x)
        return hidden, self.op_head(hidden), updated


def _bias(visible: Bool[Array, "batch memory"], seen: Bool[Array, "queries nodes"]) -> Array:
    shape = (len(visible), 1, len(seen))
    memory = jnp.broadcast_to(visible[:, None, None], (*shape, visible.shape[1]))
    return hide(jnp.concatenate([memory, jnp.broadcast_to(seen, (*shape, seen.shape[1]))], -1))


class _Writing(NamedTuple):
    position: Int[Array, ""]
    op: Int[Array, "batch nodes"]
    classes: Classes
    x: Float[Array, "batch 1 width"]
    caches: list[KeysValues]


def write(
    writer: Writer,
    params: Any,
    key: PRNGKeyArray,
    prompt: Prompt,
    mask_fn: MaskFn,
    length: int,
    temperature: Float[Array, " batch"],
) -> Tree:
    """Sample a tree for each prompt under `mask_fn`. Temperature 0 takes the likeliest tokens."""
    memory, batch = prompt.memory, len(prompt.start)
    noise = jax.random.gumbel(
        key, (length, batch, NUM_TOKENS + NUM_SLOTS * NUM_CLASSES), jnp.float32
    )
    noise *= temperature.astype(jnp.float32)[None, :, None]

    def run(method: Callable, *args: Any) -> Any:
        return writer.apply({"params": params}, *args, method=method)

    def for_each_row(x: Array) -> Array:
        return x.repeat(batch // len(x), axis=0)

    def write_slots(hidden: Tokens, op: Array, noise: Array) -> Classes:
        num_slots = jnp.sum(memory.visible[0, :NUM_SLOTS])  # Columns fill them from the left.
        return run(lambda w: w.slot_head(prompt.slots, hidden, op).sample(noise, num_slots))

    def write_node(state: _Writing) -> _Writing:
        position = state.position
        bias = _bias(for_each_row(memory.visible), (jnp.arange(length) <= position)[None])
        index = memory.visible.shape[1] + position
        hidden, logits, caches = run(Writer.advance, state.x, state.caches, index, bias)
        op_noise, slot_noise = jnp.split(noise[position], [NUM_TOKENS], axis=-1)
        allowed = mask_fn(state.op)
        scores = jnp.where(allowed.tokens, logits[:, 0] + op_noise, -jnp.inf)
        op = jnp.argmax(scores, axis=-1, keepdims=True).astype(jnp.int32)
        slot_noise = slot_noise.reshape(batch, NUM_SLOTS, NUM_CLASSES)
        classes = write_slots(hidden, op, jnp.where(allowed.exponents, slot_noise, -jnp.inf))
        return _Writing(
            position + 1,
            state.op.at[:, position].set(op[:, 0]),
            state.classes.at[:, position].set(classes[:, 0]),
            run(lambda w: w.embed(prompt.slots, op, classes, position[None, None])),
            caches,
        )

    def is_unfinished(state: _Writing) -> Array:
        return jnp.any(jax.vmap(open_operands)(state.op)[:, -1] > 0) & (state.position < length)

    start = _Writing(
        jnp.int32(0),
        jnp.zeros((batch, length), jnp.int32),
        jnp.zeros((batch, length, NUM_SLOTS), jnp.int32),
        prompt.start,
        jax.tree.map(for_each_row, run(Writer.start_caches, memory, length)),
    )
    end = lax.while_loop(is_unfinished, write_node, start)
    return Tree(end.op, constants(end.op, end.classes))
