"""The decoder: drafts whole formulas from a table's encoding."""

from typing import Any

from jaxtyping import Array, Float, PRNGKeyArray

from editsr_jax.networks.encoder import Encoding
from editsr_jax.networks.writer import Logits, MaskFn, Prompt, Writer, write
from editsr_jax.trees.padded import Tree

MAX_DRAFT = 22  # The rest of the padding is room for edits.


def _prompt(encoding: Encoding, drafts_per_table: int = 1) -> Prompt:
    slots = encoding.slots.repeat(drafts_per_table, axis=0)
    return Prompt(slots[:, :1], slots, encoding)


class Decoder(Writer):
    def __call__(self, encoding: Encoding, draft: Tree) -> Logits:
        return self.score(_prompt(encoding), draft)


def sample_drafts(
    decoder: Decoder,
    params: Any,
    key: PRNGKeyArray,
    encoding: Encoding,
    mask_fn: MaskFn,
    temperature: Float[Array, " batch"],
) -> Tree:
    """One tree of at most MAX_DRAFT nodes for each temperature, all for one table."""
    prompt = _prompt(encoding, len(temperature))
    return write(decoder, params, key, prompt, mask_fn, MAX_DRAFT, temperature)
