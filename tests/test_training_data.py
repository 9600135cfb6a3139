"""The prior, the batches made from it, and the losses on those."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from editsr_jax.evaluation.overlap import skeleton
from editsr_jax.networks.model import SHIPPED_WEIGHTS, build, load_weights
from editsr_jax.training.batches import draft_batches
from editsr_jax.training.losses import first_layer_metrics, rectifier_metrics
from editsr_jax.training.prior import draw_sample
from editsr_jax.training.repairs import STATES_PER_SEARCH, mistake_batches
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.edits import Action, action_mask
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import variable
from editsr_jax.trees.parsing import NODES, parse

SEEDS = [f"test/{number}" for number in range(32)]


@pytest.fixture(scope="module")
def repairs():
    (batch,) = mistake_batches(str(SHIPPED_WEIGHTS), 3, SEEDS[:4], 4)
    return batch


def test_a_sample_s_law_gives_its_target_up_to_its_noise():
    samples = [draw_sample(random.Random(seed)) for seed in range(300)]
    for law, X, y, signed, noise in samples:
        assert np.std(evaluate(law, X, signed) - y) <= (2 * noise + 1e-9) * np.abs(y).max()
    assert 0.1 < np.mean([sample.noise > 0 for sample in samples]) < 0.3


def test_batches_depend_on_their_seeds_alone():
    first, again, other = (draft_batches(s, 4)[0] for s in (SEEDS[:4], SEEDS[:4], SEEDS[4:8]))
    jax.tree.map(np.testing.assert_array_equal, first, again)
    assert not np.array_equal(first.features.cells, other.features.cells)


def test_every_state_needs_an_edit_that_the_masks_allow(repairs):
    assert len(repairs.site) == 4 * STATES_PER_SEARCH
    assert np.all(repairs.actions[np.arange(len(repairs.site)), repairs.site] != Action.KEEP)
    allowed = np.take_along_axis(
        jax.vmap(action_mask)(repairs.state), repairs.actions[..., None], 2
    )
    assert allowed[repairs.state.op > 0].all()


@pytest.mark.parametrize("metrics_fn", [first_layer_metrics, rectifier_metrics])
def test_bfloat16_is_used_throughout_and_gives_nearly_the_same_losses(metrics_fn, repairs):
    config, params = load_weights()
    batch = repairs if metrics_fn is rectifier_metrics else draft_batches(SEEDS, 32)[0]
    measure = jax.jit(lambda params: metrics_fn(build(config), params, batch))
    halved = jax.tree.map(lambda x: x.astype(jnp.bfloat16), params)
    products = [line for line in measure.lower(halved).as_text().splitlines() if "dot_gen" in line]
    assert products and all(line.endswith("bf16>") for line in products)
    for name, exact in measure(params).items():
        if name.startswith("loss/"):
            assert float(measure(halved)[name]) == pytest.approx(float(exact), rel=0.03)


@pytest.mark.parametrize(
    ("other", "is_same"),
    [("3*x2*exp(-7*x0/x1)", True), ("x0*exp(x0/x2)", False), ("x0*exp(x1*x2)", False)],
)
def test_the_overlap_with_benchmarks_ignores_only_constants_and_column_order(other, is_same):
    columns = {f"x{j}": variable(j) for j in range(3)}
    keys = [skeleton(canonical(parse(text, NODES, columns))) for text in ("x0*exp(x1/x2)", other)]
    assert (keys[0] == keys[1]) == is_same
