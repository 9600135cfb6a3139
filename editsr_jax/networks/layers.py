"""The Transformer block and the embedding of tree nodes, which all four networks share."""

from typing import NamedTuple, Protocol

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from editsr_jax.trees.operators import NUM_TOKENS
from editsr_jax.trees.padded import MAX_NODES, NUM_SLOTS
from editsr_jax.trees.tokens import ABSENT, NUM_CLASSES, as_tokens, written_slots

Tokens = Float[Array, "batch tokens width"]
Heads = Float[Array, "batch heads tokens head_width"]
KeysValues = tuple[Heads, Heads]

embedding_init = nn.initializers.normal(0.3)


class Sizes(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def heads(self) -> int: ...


def hide(visible: Bool[Array, "*shape"]) -> Float[Array, "*shape"]:
    """An attention bias that hides what is not visible."""
    return jnp.where(visible, jnp.float32(0), jnp.float32(-1e9))


class Sense(nn.Module):
    """A small network over hand-made features. It starts silent, so it can join a trained model."""

    hidden: int
    width: int

    @nn.compact
    def __call__(self, features: ArrayLike) -> Array:
        hidden = nn.relu(nn.Dense(self.hidden)(jnp.asarray(features)))
        return nn.Dense(self.width, kernel_init=nn.initializers.zeros)(hidden)


class Block(nn.Module):
    """Pre-norm attention and a feed-forward layer.

    The caller supplies the keys and values, so that one attention covers both the sequence and
    a memory, and so that a decoder can cache them.
    """

    config: Sizes
    expansion: int = 3

    def setup(self) -> None:
        width = self.config.width
        self.attention_norm, self.feed_norm = nn.RMSNorm(), nn.RMSNorm()
        self.query, self.key_value = nn.Dense(width), nn.Dense(2 * width)
        self.mix = nn.Dense(width, kernel_init=nn.initializers.zeros)
        self.expand = nn.Dense(self.expansion * width)
        self.contract = nn.Dense(width, kernel_init=nn.initializers.zeros)

    def keys_values(self, x: Tokens) -> KeysValues:
        both = self.key_value(self.attention_norm(x))
        keys, values = both.reshape(*x.shape[:2], 2, self.config.heads, -1).transpose(2, 0, 3, 1, 4)
        return keys, values

    def __call__(
        self, x: Tokens, context: KeysValues, bias: Float[Array, "batch heads queries keys"]
    ) -> Tokens:
        query = self.query(self.attention_norm(x)).reshape(*x.shape[:2], self.config.heads, -1)
        scores = jnp.einsum("bqhd,bhkd->bhqk", query, context[0]) / query.shape[-1] ** 0.5
        attention = nn.softmax(scores + bias).astype(x.dtype)
        read = jnp.einsum("bhqk,bhkd->bqhd", attention, context[1])
        x += self.mix(read.reshape(x.shape))
        return x + self.contract(nn.relu(self.expand(self.feed_norm(x))))


class SlotVectors(NamedTuple):
    """A slot's class times its column's encoding, so that columns stay interchangeable."""

    by_class: Float[Array, "2*classes width"]  # A column's exponents, and then the first slot's.
    by_slot: Float[Array, "batch slots width"]

    def embed(self, slot: Array, classes: Int[Array, "batch nodes *slots"]) -> Array:
        """`slot` is one index, or all of them."""
        is_first = jnp.broadcast_to(slot == 0, classes.shape)
        embedded = self.by_class[classes + NUM_CLASSES * is_first] * self.by_slot[:, None, slot]
        return jnp.where((is_first | (classes != ABSENT))[..., None], embedded, 0)


class SlotEmbedding(nn.Module):
    width: int

    @nn.compact
    def __call__(self, slots: Float[Array, "batch slots width"]) -> SlotVectors:
        table = nn.Embed(2 * NUM_CLASSES, self.width, embedding_init=embedding_init)
        return SlotVectors(jnp.asarray(table.embedding), nn.Dense(self.width)(slots))


class NodeEmbedding(nn.Module):
    width: int

    @nn.compact
    def __call__(
        self,
        slots: Float[Array, "batch slots width"],
        op: Int[Array, "batch nodes"],
        classes: Int[Array, "batch nodes slots"],
        position: Int[Array, "batch nodes"],
    ) -> Tokens:
        constants = SlotEmbedding(self.width)(slots).embed(jnp.arange(NUM_SLOTS), classes)
        is_written = written_slots(op).astype(constants.dtype)
        return (
            nn.Embed(NUM_TOKENS, self.width, embedding_init=embedding_init)(as_tokens(op))
            + nn.Embed(MAX_NODES, self.width, embedding_init=embedding_init)(position)
            + jnp.einsum("bns,bnsw->bnw", is_written, constants)
        )
