"""The shipped networks: their symmetries, and what they write."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from strategies import assert_valid, table

from editsr_jax.networks.decoder import MAX_DRAFT, sample_drafts
from editsr_jax.networks.features import describe, stack_features
from editsr_jax.networks.model import SHIPPED_WEIGHTS, build, load_weights, save_weights
from editsr_jax.search.knowledge.masks import allowed_in_draft, no_masks
from editsr_jax.trees.grammar import draft_mask
from editsr_jax.trees.operators import Op
from editsr_jax.trees.tokens import classify

X = table(40)
Y = X[:, 0] / (1 + X[:, 1] ** 2)


@pytest.fixture(scope="module")
def model():
    config, params = load_weights()
    return build(config), params


def encode(model, X, y, stand_in=None, num_columns=10):
    networks, params = model
    features = stack_features([describe(X, y, stand_in)], num_columns)
    return jax.jit(networks.encoder.apply)({"params": params["encoder"]}, features)


def draft(model, temperature):
    networks, params = model
    mask_fn = jax.vmap(partial(allowed_in_draft, jax.device_put(no_masks())))
    arguments = (params["decoder"], jax.random.key(0), encode(model, X, Y), mask_fn, temperature)
    return jax.jit(sample_drafts, static_argnums=(0, 4))(networks.decoder, *arguments)


def test_the_encoding_ignores_units_and_row_order_and_follows_column_order(model):
    X = table(24)  # Few enough that the encoder reads every row equally often.
    y, rows = X[:, 0] / (1 + X[:, 1] ** 2), np.random.default_rng(0).permutation(len(X))
    original = encode(model, X, y).tokens[0]
    changed = encode(model, (X * [1e20, 3, 1e-9])[rows][:, [2, 0, 1]], 1e7 * y[rows]).tokens[0]
    np.testing.assert_allclose(changed[np.array([0, 2, 3, 1])], original[:4], atol=2e-3)
    assert not np.allclose(original[1], original[2], atol=0.1)


def test_the_encoding_ignores_padding_and_a_stand_in_s_units(model):
    def law(X):
        return X[:, 0] / (1 + X[:, 1] ** 2)

    original, scale = encode(model, X, Y, law), np.array([1e9, 1e-5, 3])
    changed = encode(model, X * scale, 1e4 * Y, lambda X: 1e4 * law(X / scale), num_columns=4)
    np.testing.assert_array_equal(changed.visible, original.visible)
    seen = original.visible
    np.testing.assert_allclose(changed.tokens[seen], original.tokens[seen], atol=0.05)


def test_even_wild_drafts_are_valid_trees_over_the_table_s_columns(model):
    drafts = draft(model, jnp.full(32, 30.0))
    for ops in drafts.op:
        assert_valid(ops)
    assert np.count_nonzero(drafts.op, axis=1).max() > MAX_DRAFT // 2
    assert not drafts.params[..., 1 + X.shape[1] :].any()


def test_cached_greedy_decoding_agrees_with_scoring_the_whole_draft(model):
    networks, params = model
    tree = draft(model, jnp.zeros(1))
    logits = networks.decoder.apply({"params": params["decoder"]}, encode(model, X, Y), tree)
    assert np.count_nonzero(tree.op) > 1
    for position, op in enumerate(tree.op[0]):
        mask = draft_mask(jnp.where(jnp.arange(MAX_DRAFT) < position, tree.op[0], 0), MAX_DRAFT)
        assert jnp.where(mask, logits.op[0, position], -jnp.inf).argmax() == op
        if op == Op.LEAF:
            likeliest = logits.classes[0, position].argmax(-1)
            np.testing.assert_array_equal(likeliest[:4], classify(tree)[0, position, :4])


def test_weights_survive_saving(tmp_path):
    config, params = load_weights()
    save_weights(tmp_path / "copy", config, params)
    copied_config, copied = load_weights(tmp_path / "copy")
    assert copied_config == config
    jax.tree.map(np.testing.assert_array_equal, copied, params)


def test_a_truncated_file_of_weights_is_named(tmp_path):
    path = tmp_path / "half.msgpack"
    path.write_bytes(SHIPPED_WEIGHTS.read_bytes()[:100_000])
    with pytest.raises(ValueError, match=r"half\.msgpack is not a whole file"):
        load_weights(path)
