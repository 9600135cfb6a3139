"""The five compiled programs of a search. Their shapes are fixed, so they serve every table."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from editsr_jax.compiling.cache import Programs
from editsr_jax.fitting.fitter import NO_SNAPPING, fit_trees, linearize
from editsr_jax.fitting.rows import Rows, to_rows
from editsr_jax.networks.config import NetworkConfig
from editsr_jax.networks.decoder import sample_drafts
from editsr_jax.networks.editor import sample_patches
from editsr_jax.networks.encoder import Encoding
from editsr_jax.networks.features import Features, describe, stack_features
from editsr_jax.networks.model import Params, build
from editsr_jax.networks.symptoms import diagnose
from editsr_jax.search.chain import Chain, rectify
from editsr_jax.search.knowledge.masks import Masks, allowed_in_draft, no_masks
from editsr_jax.search.sizes import (
    CHAIN_BATCH,
    CHAIN_BRANCHES,
    DRAFT_BATCH,
    EXACT_LOSS,
    FIT_BATCH,
    MAX_EDITS,
    QUICK_FIT,
)
from editsr_jax.trees.node import leaf
from editsr_jax.trees.operators import Op
from editsr_jax.trees.packing import pack
from editsr_jax.trees.padded import NUM_SLOTS, AnyArray, Tree


class Branches(NamedTuple):
    """How each edit of a chain's step is made. A nudge to an exponent lets the fitter move it."""

    temperature: Float[AnyArray, " branches"]
    new_nudge: Float[AnyArray, "branches slots"]  # For every exponent of the patch.
    old_nudge: Float[AnyArray, "branches slots"]  # For every nonzero exponent of the tree.


def programs(config: NetworkConfig, params: Params) -> Programs:
    networks = build(config)

    def encode(params: Params, features: Features) -> Any:
        return networks.encoder.apply({"params": params["encoder"]}, features)

    def draft(
        params: Params, encoding: Encoding, seed: jax.Array, masks: Masks, temperature: jax.Array
    ) -> Tree:
        key, mask_fn = jax.random.key(seed), jax.vmap(partial(allowed_in_draft, masks))
        return sample_drafts(
            networks.decoder, params["decoder"], key, encoding, mask_fn, temperature
        )

    def chain(
        params: Params,
        encoding: Encoding,
        seed: jax.Array,
        masks: Masks,
        branches: Branches,
        trees: Tree,
        rows: Rows,
    ) -> Chain:
        encodings = encoding.repeated(len(trees.op))

        def tag_fn(trees: Tree) -> Any:
            symptoms = diagnose(trees, rows)
            return networks.tagger.apply({"params": params["tagger"]}, encodings, trees, symptoms)

        def edit_fn(key: Any, tags: Any, site: Any, action: Any, mask_fn: Callable) -> Tree:
            edit = key, tags, site, action, mask_fn, branches.temperature
            patch = sample_patches(networks.editor, params["editor"], *edit)
            is_leaf = (patch.op == Op.LEAF)[..., None]
            return Tree(patch.op, patch.params + is_leaf * branches.new_nudge[:, None])

        def fit_fn(trees: Tree) -> tuple[Tree, jax.Array]:
            trees = Tree(trees.op, trees.params + (trees.params != 0) * branches.old_nudge[:, None])
            fit = fit_trees(trees, jnp.full(len(trees.op), NO_SNAPPING), rows, QUICK_FIT)
            return Tree(trees.op, fit.params), fit.loss

        return rectify(
            jax.random.key(seed),
            trees,
            branches.temperature,
            masks,
            tag_fn=tag_fn,
            edit_fn=edit_fn,
            fit_fn=fit_fn,
            max_edits=MAX_EDITS,
            exact_loss=EXACT_LOSS,
        )

    column = np.ones(1)
    rows = to_rows(column[:, None], column, column)
    features = stack_features([describe(column[:, None], column)])
    encoding, seed = jax.eval_shape(encode, params, features), np.uint32(0)
    few, many = pack([leaf(1.0)] * CHAIN_BATCH), pack([leaf(1.0)] * FIT_BATCH)
    count = CHAIN_BATCH * CHAIN_BRANCHES
    branches = Branches(np.zeros(count), *np.zeros((2, count, NUM_SLOTS)))
    return {
        "chain": (chain, (params, encoding, seed, no_masks(), branches, few, rows)),
        "fit": (fit_trees, (many, np.zeros(FIT_BATCH), rows, QUICK_FIT)),
        "draft": (draft, (params, encoding, seed, no_masks(), np.zeros(DRAFT_BATCH))),
        "linearize": (linearize, (Tree(few.op[0], few.params[0]), rows)),
        "encode": (encode, (params, features)),
    }
