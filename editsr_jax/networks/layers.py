"""The Transformer block and the embedding of tree nodes, which all four networks share."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.networks.config import NetworkConfig
from editsr_jax.trees.operators import Op
from editsr_jax.trees.padded import MAX_NODES, NUM_SLOTS
from editsr_jax.trees.tokens import ABSENT, NUM_CLASSES, written_slots

Tokens = Float[Array, "batch tokens width"]
KeysValues = Float[Array, "2 batch heads tokens head_width"]

embedding_init = nn.initializers.normal(0.3)


def hide(visible: Bool[Array, "*shape"]) -> Float[Array, "*shape"]:
    """An attention bias that hides what is not visible."""
    return jnp.where(visible, jnp.float32(0), jnp.float32(-1e9))


class Block(nn.Module):
    """Pre-norm attention and a feed-forward layer.

    The caller supplies the keys and values, so that one attention covers both the sequence and
    a memory, and so that a decoder can cache them.
    """

    config: NetworkConfig

    def setup(self) -> None:
        width = self.config.width
        self.attention_norm, self.feed_norm = nn.RMSNorm(), nn.RMSNorm()
        self.query, self.key_value = nn.Dense(width), nn.Dense(2 * width)
        self.mix = nn.Dense(width, kernel_init=nn.initializers.zeros)
        self.expand = nn.Dense(3 * width)
        self.contract = nn.Dense(width, kernel_init=nn.initializers.zeros)

    def keys_values(self, x: Tokens) -> KeysValues:
        both = self.key_value(self.attention_norm(x))
        return both.reshape(*x.shape[:2], 2, self.config.heads, -1).transpose(2, 0, 3, 1, 4)

    def __call__(
        self, x: Tokens, context: KeysValues, bias: Float[Array, "batch heads queries keys"]
    ) -> Tokens:
        query = self.query(self.attention_norm(x)).reshape(*x.shape[:2], self.config.heads, -1)
        scores = jnp.einsum("bqhd,bhkd->bhqk", query, context[0]) / query.shape[-1] ** 0.5
        read = jnp.einsum("bhqk,bhkd->bqhd", nn.softmax(scores + bias), context[1])
        x += self.mix(read.reshape(x.shape))
        return x + self.contract(nn.relu(self.expand(self.feed_norm(x))))


class SlotEmbedding(nn.Module):
    """A slot's class times its column's encoding, so that columns stay interchangeable."""

    width: int

    @nn.compact
    def __call__(
        self, slots: Float[Array, "batch slots width"], classes: Int[Array, "batch nodes slots"]
    ) -> Float[Array, "batch nodes slots width"]:
        is_first = (jnp.arange(NUM_SLOTS) == 0)[None, None]
        table = nn.Embed(2 * NUM_CLASSES, self.width, embedding_init=embedding_init)
        embedded = table(classes + NUM_CLASSES * is_first) * nn.Dense(self.width)(slots)[:, None]
        return jnp.where((is_first | (classes != ABSENT))[..., None], embedded, 0)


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
        constants = SlotEmbedding(self.width)(slots, classes)
        return (
            nn.Embed(len(Op), self.width, embedding_init=embedding_init)(op)
            + nn.Embed(MAX_NODES, self.width, embedding_init=embedding_init)(position)
            + jnp.sum(constants, axis=2, where=written_slots(op)[..., None])
        )
