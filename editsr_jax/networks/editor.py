"""The Editor: writes the patch for the edit that the Tagger chose."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from editsr_jax.networks.layers import Sense, embedding_init
from editsr_jax.networks.tagger import Tags
from editsr_jax.networks.writer import Logits, MaskFn, Prompt, Writer, write
from editsr_jax.trees.edits import MAX_PATCH, Action
from editsr_jax.trees.padded import Tree

Choices = Int[Array, " batch"]


class Editor(Writer):
    def setup(self) -> None:
        super().setup()
        self.action = nn.Embed(len(Action), self.config.width, embedding_init=embedding_init)
        self.read_cells = Sense(self.config.width, self.config.width)

    def prompt(self, tags: Tags, site: Choices, action: Choices) -> Prompt:
        """Each tree may have several edits, next to each other."""
        tree = jnp.arange(len(site)) // (len(site) // len(tags.logits))
        nodes = tags.memory.tokens[:, -tags.logits.shape[1] :]
        start = nodes[tree, site] + self.action(action)
        lacking = jnp.pad(self.read_cells(tags.cells[tree, site]), ((0, 0), (1, 0), (0, 0)))
        return Prompt(start[:, None], tags.memory.slots[tree] + lacking, tags.memory)

    def __call__(self, tags: Tags, site: Choices, action: Choices, patch: Tree) -> Logits:
        return self.score(self.prompt(tags, site, action), patch)


def sample_patches(
    editor: Editor,
    params: Any,
    key: PRNGKeyArray,
    tags: Tags,
    site: Choices,
    action: Choices,
    mask_fn: MaskFn,
    temperature: Float[Array, " batch"],
) -> Tree:
    prompt: Any = editor.apply({"params": params}, tags, site, action, method=Editor.prompt)
    return write(editor, params, key, prompt, mask_fn, MAX_PATCH, temperature)
