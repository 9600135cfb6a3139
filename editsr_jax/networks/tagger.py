"""The Tagger: says where a formula needs an edit, and of which kind."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from editsr_jax.networks.config import NetworkConfig
from editsr_jax.networks.encoder import Encoding
from editsr_jax.networks.layers import Block, NodeEmbedding, Sense, hide
from editsr_jax.networks.symptoms import Symptoms
from editsr_jax.trees.edits import Action
from editsr_jax.trees.operators import Op
from editsr_jax.trees.padded import NUM_SLOTS, Tree
from editsr_jax.trees.tokens import classify


class Tags(NamedTuple):
    logits: Float[Array, "batch nodes actions"]
    memory: Encoding  # The table's tokens and then one for each node: what the Editor reads.
    cells: Float[Array, "batch nodes columns width"]  # What each node lacks of each column.


class Tagger(nn.Module):
    config: NetworkConfig

    def setup(self) -> None:
        self.embed = NodeEmbedding(self.config.width)
        self.blocks = [Block(self.config) for _ in range(self.config.tagger_layers)]
        self.read_cells = nn.Dense(self.config.width // 2)
        self.name_columns = nn.Dense(self.config.width // 2)
        self.read_symptoms = Sense(2 * self.config.width, self.config.width)
        self.norm = nn.RMSNorm()
        self.action_head = nn.Dense(len(Action))

    def __call__(self, encoding: Encoding, tree: Tree, symptoms: Symptoms) -> Tags:
        # A coefficient means little by itself. The symptoms give each node's size and sign.
        coefficients = jnp.where(tree.op == Op.LEAF, 1.0, tree.params[..., 0])
        classes = classify(Tree(tree.op, jnp.asarray(tree.params).at[..., 0].set(coefficients)))
        x = self.embed(encoding.slots, tree.op, classes, jnp.arange(tree.op.shape[1])[None])
        cells = nn.relu(self.read_cells(symptoms.cells))
        cells *= encoding.visible[:, None, 1:NUM_SLOTS, None]
        named = jnp.einsum("bncw,bcw->bnw", cells, self.name_columns(encoding.slots[:, 1:]))
        x += self.read_symptoms(jnp.concatenate([symptoms.nodes, named, cells.max(axis=2)], -1))
        visible = jnp.concatenate([encoding.visible, tree.op != Op.PAD], axis=1)
        for block in self.blocks:
            context = block.keys_values(jnp.concatenate([encoding.tokens, x], axis=1))
            x = block(x, context, hide(visible)[:, None, None])
        nodes = self.norm(x)
        memory = Encoding(jnp.concatenate([encoding.tokens, nodes], axis=1), visible)
        return Tags(self.action_head(nodes), memory, cells)
