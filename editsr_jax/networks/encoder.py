"""The encoder: a set Transformer (Lee et al., 2019) from a table to a few tokens."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from editsr_jax.networks.config import NetworkConfig
from editsr_jax.networks.features import Features
from editsr_jax.networks.layers import Block, Sense, Tokens, embedding_init, hide
from editsr_jax.trees.padded import NUM_SLOTS

_POOLING_SEEDS = 8
_SPARE_TOKENS = 2


class Encoding(NamedTuple):
    """One token for the table, one for each column, then spare ones for the table."""

    tokens: Tokens
    visible: Bool[Array, "batch tokens"]

    @property
    def slots(self) -> Float[Array, "batch slots width"]:
        """The tokens that correspond to the slots of a node's `params`."""
        return self.tokens[:, :NUM_SLOTS]

    def repeated(self, count: int) -> "Encoding":
        return jax.tree.map(lambda x: jnp.repeat(x, count, axis=0), self)


class Encoder(nn.Module):
    """Pools each column's rows by attention, then lets the columns attend to each other."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, features: Features) -> Encoding:
        width, cell_width = self.config.width, self.config.width // 2
        has_column = jnp.asarray(features.has_column)

        def over_columns(x: Array) -> Array:
            present = has_column.reshape(has_column.shape + (1,) * (x.ndim - 2))
            return jnp.mean(x, axis=1, keepdims=True, where=present)

        cells = nn.relu(nn.Dense(cell_width)(features.cells))
        cells = nn.relu(nn.Dense(cell_width)(cells) + nn.Dense(cell_width)(over_columns(cells)))
        attention = nn.softmax(nn.Dense(_POOLING_SEEDS)(cells), axis=2)
        pooled = jnp.einsum("bcrs,bcrw->bcsw", attention, cells).reshape(*cells.shape[:2], -1)

        sliced = Sense(cell_width, cell_width, name="sliced_pairs")(features.sliced_pairs)
        for_pairs, for_columns = jnp.split(sliced, 2, axis=-1)
        pairs = nn.relu(nn.Dense(cell_width // 2)(features.pairs) + for_pairs)
        own = nn.relu(nn.Dense(width)(features.columns))
        columns = nn.Dense(width)(jnp.concatenate([pooled, own, over_columns(pairs)[:, 0]], -1))
        curves = jnp.concatenate([features.sliced_columns, over_columns(for_columns)[:, 0]], -1)
        columns += Sense(2 * width, width, name="sliced_columns")(curves)

        seeds = self.param("seeds", embedding_init, (1, 1 + _SPARE_TOKENS, width), jnp.float32)
        table = seeds + over_columns(columns)
        x = jnp.concatenate([table[:, :1], columns, table[:, 1:]], axis=1)
        around = (1, _SPARE_TOKENS)
        visible = jnp.pad(has_column, ((0, 0), around), constant_values=True)
        for _ in range(self.config.encoder_layers):
            bias = nn.Dense(self.config.heads)(pairs).transpose(0, 3, 1, 2)
            bias = jnp.pad(bias, ((0, 0), (0, 0), around, around)) + hide(visible)[:, None, None]
            block = Block(self.config)
            x = block(x, block.keys_values(x), bias)

        def with_every_slot(tokens: Array) -> Array:
            used, spare = jnp.split(tokens, [-_SPARE_TOKENS % tokens.shape[1]], axis=1)
            unused = jnp.zeros_like(
                used, shape=(len(x), NUM_SLOTS - used.shape[1], *used.shape[2:])
            )
            return jnp.concatenate([used, unused, spare], axis=1)

        return Encoding(with_every_slot(nn.RMSNorm()(x)), with_every_slot(visible))
