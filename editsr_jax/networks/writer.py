"""A Transformer that writes a tree node by node. The decoder and the Editor are both writers."""

from collections.abc import Callable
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
    Tokens,
    embedding_init,
    hide,
)
from editsr_jax.trees.operators import Op
from editsr_jax.trees.padded import NUM_SLOTS, Tree, open_operands
from editsr_jax.trees.tokens import ABSENT, NUM_CLASSES, classify, constants

Classes = Int[Array, "batch nodes slots"]
MaskFn = Callable[[Int[Array, "batch nodes"]], Bool[Array, "batch tokens"]]


class Prompt(NamedTuple):
    start: Float[Array, "batch 1 width"]  # The input that precedes the first node.
    memory: Encoding  # The table's encoding, and then anything else to attend to.


class Logits(NamedTuple):
    op: Float[Array, "batch nodes tokens"]
    classes: Float[Array, "batch nodes slots classes"]


class SlotHead(nn.Module):
    """Predicts a node's slots one after another, each from those before it."""

    width: int

    @nn.compact
    def __call__(
        self, slots: Array, hidden: Tokens, op: Int[Array, "batch nodes"], classes: Classes
    ) -> Float[Array, "batch nodes slots classes"]:
        hidden += nn.Embed(len(Op), hidden.shape[-1], embedding_init=embedding_init)(op)
        node_gate, node_shift = jnp.split(nn.Dense(2 * self.width)(hidden)[:, :, None], 2, -1)
        slot_gate, slot_shift = jnp.split(nn.Dense(2 * self.width)(slots)[:, None], 2, -1)
        is_earlier = jnp.tri(NUM_SLOTS, k=-1, dtype=hidden.dtype)
        earlier = jnp.einsum("st,bntw->bnsw", is_earlier, SlotEmbedding(self.width)(slots, classes))
        mixed = (node_gate + earlier) * slot_gate + node_shift + slot_shift
        return nn.Dense(NUM_CLASSES)(nn.relu(mixed))


class Writer(nn.Module):
    config: NetworkConfig
    num_layers: int

    def setup(self) -> None:
        self.embed = NodeEmbedding(self.config.width)
        self.blocks = [Block(self.config) for _ in range(self.num_layers)]
        self.norm = nn.RMSNorm()
        self.op_head = nn.Dense(len(Op))
        self.slot_head = SlotHead(self.config.width // 2)

    def score(self, prompt: Prompt, tree: Tree) -> Logits:
        """The logits of each node of `tree`, given the nodes before it."""
        memory, classes, length = prompt.memory, classify(tree), tree.op.shape[1]
        nodes = self.embed(memory.slots, tree.op, classes, jnp.arange(length)[None])
        x = jnp.concatenate([prompt.start, nodes[:, :-1]], axis=1)
        bias = _bias(memory.visible, jnp.tri(length, dtype=bool))
        for block in self.blocks:
            x = block(x, block.keys_values(jnp.concatenate([memory.tokens, x], axis=1)), bias)
        hidden = self.norm(x)
        return Logits(self.op_head(hidden), self.slot_head(memory.slots, hidden, tree.op, classes))

    def start_caches(self, memory: Encoding, length: int) -> list[KeysValues]:
        room = ((0, 0), (0, 0), (0, 0), (0, length), (0, 0))
        return [jnp.pad(block.keys_values(memory.tokens), room) for block in self.blocks]

    def advance(
        self, x: Tokens, caches: list[KeysValues], index: Int[Array, ""], bias: Array
    ) -> tuple[Tokens, Float[Array, "batch 1 tokens"], list[KeysValues]]:
        """One position of `score`. `index` is where its keys and values go in the caches."""
        updated = []
        for block, cache in zip(self.blocks, caches, strict=True):
            updated.append(lax.dynamic_update_slice_in_dim(cache, block.keys_values(x), index, 3))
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
    noise = jax.random.gumbel(key, (length, batch, len(Op) + NUM_SLOTS * NUM_CLASSES), jnp.float32)
    noise *= temperature.astype(jnp.float32)[None, :, None]

    def run(method: Callable, *args: Any) -> Any:
        return writer.apply({"params": params}, *args, method=method)

    def write_slots(hidden: Tokens, op: Array, noise: Array) -> Classes:
        def write_slot(slot: Array, classes: Classes) -> Classes:
            logits = run(lambda w: w.slot_head(memory.slots, hidden, op, classes))
            best = jnp.argmax(logits[:, 0, slot] + noise[:, slot], axis=-1).astype(jnp.int32)
            return classes.at[:, 0, slot].set(best)

        # Columns fill the slots from the left, and the slots past them stay absent.
        num_slots = jnp.sum(memory.visible[0, :NUM_SLOTS])
        absent = jnp.full((batch, 1, NUM_SLOTS), ABSENT, jnp.int32)
        return lax.fori_loop(0, num_slots, write_slot, absent)

    def write_node(state: _Writing) -> _Writing:
        position = state.position
        bias = _bias(memory.visible, (jnp.arange(length) <= position)[None])
        index = memory.visible.shape[1] + position
        hidden, logits, caches = run(Writer.advance, state.x, state.caches, index, bias)
        op_noise, slot_noise = jnp.split(noise[position], [len(Op)], axis=-1)
        scores = jnp.where(mask_fn(state.op), logits[:, 0] + op_noise, -jnp.inf)
        op = jnp.argmax(scores, axis=-1, keepdims=True).astype(jnp.int32)
        classes = write_slots(hidden, op, slot_noise.reshape(batch, NUM_SLOTS, NUM_CLASSES))
        return _Writing(
            position + 1,
            state.op.at[:, position].set(op[:, 0]),
            state.classes.at[:, position].set(classes[:, 0]),
            run(lambda w: w.embed(memory.slots, op, classes, position[None, None])),
            caches,
        )

    def is_unfinished(state: _Writing) -> Array:
        return jnp.any(jax.vmap(open_operands)(state.op)[:, -1] > 0) & (state.position < length)

    start = _Writing(
        jnp.int32(0),
        jnp.zeros((batch, length), jnp.int32),
        jnp.zeros((batch, length, NUM_SLOTS), jnp.int32),
        prompt.start,
        run(Writer.start_caches, memory, length),
    )
    end = lax.while_loop(is_unfinished, write_node, start)
    return Tree(end.op, constants(end.op, end.classes))
