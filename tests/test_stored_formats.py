"""What earlier formats stored still opens. The run in the archive has format version 1."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from editsr_jax.networks.features import describe, stack_features
from editsr_jax.networks.model import build, load_weights
from editsr_jax.networks.symptoms import no_symptoms
from editsr_jax.training.checkpoints import open_checkpoints, restore
from editsr_jax.training.config import read_config
from editsr_jax.training.step import start_state
from editsr_jax.trees.node import call, leaf, mul
from editsr_jax.trees.operators import Op
from editsr_jax.trees.packing import pack


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    shutil.unpack_archive(Path(__file__).parent / "data" / "run_format_1.zip", folder)
    return folder, *load_weights(folder / "weights.msgpack")


def test_weights_give_the_logits_that_they_gave(run):
    folder, config, params = run
    X, one = np.random.default_rng(0).uniform(1, 3, (40, 2)), np.ones(1, int)
    tree = pack([mul(leaf(1.0, [1]), call(Op.EXP, leaf(-1.0, [0, 2])))], 7)

    def law(X):
        return X[:, 0] / (1 + X[:, 1] ** 2)

    def apply(name, *inputs):
        return jax.jit(getattr(build(config), name).apply)({"params": params[name]}, *inputs)

    encoding = apply("encoder", stack_features([describe(X, law(X), law)]))
    tags = apply("tagger", encoding, tree, jax.tree.map(lambda x: x + 1, no_symptoms(tree)))
    logits = {
        "decoder": apply("decoder", encoding, tree).classes[0, 3, 2],
        "tagger": tags.logits[0, 3],
        "editor": apply("editor", tags, one, one, tree).classes[0, 3, 2],
    }
    for name, expected in json.loads((folder / "logits.json").read_text()).items():
        np.testing.assert_allclose(logits[name], expected, atol=1e-3)


def test_a_checkpoint_restores_with_its_optimizer(run):
    folder, config, params = run
    assert read_config(folder / "config.yaml").network == config
    blank = start_state(
        {name: jax.tree.map(np.zeros_like, params[name]) for name in ("encoder", "decoder")}
    )
    with open_checkpoints(folder / "first_layer") as checkpoints:
        state, position = restore(checkpoints, blank)
    assert position.step == 2
    for path, value in flatten_dict(state["params"]).items():
        if not path[1].startswith("sliced"):
            np.testing.assert_allclose(value, flatten_dict(params)[path], rtol=1e-3, atol=1e-4)
    moments = jax.tree.leaves_with_path(state["optimizer"])
    head = [value for path, value in moments if "op_head" in str(path)]
    assert len(head) == 3 and all(np.any(value) for value in head)
