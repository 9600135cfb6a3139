import random
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from editsr_jax import EditSRRegressor
from editsr_jax.networks.model import build, load_weights
from editsr_jax.training.batches import draft_batches
from editsr_jax.training.command import main
from editsr_jax.training.config import read_config
from editsr_jax.training.loop import initial_params, train
from editsr_jax.training.prior import draw_sample
from editsr_jax.trees.interpret import evaluate

CONFIGS = Path(__file__).parents[1] / "configs"


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return folder, train(read_config(CONFIGS / "tiny.yaml"), folder)


@pytest.mark.parametrize("name", ["decoder", "tagger", "editor"])
def test_tiny_training_lowers_the_loss(tiny_run, name):
    losses = [record[name] for record in tiny_run[1] if name in record]
    assert losses[-1] < 0.93 * losses[0]


def test_a_run_resumes_from_a_checkpoint_to_the_same_weights(tiny_run, tmp_path):
    folder, history = tiny_run
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "rectifier" / "120")
    (tmp_path / "weights.msgpack").unlink()
    assert train(read_config(CONFIGS / "tiny.yaml"), tmp_path) == history[-3:]
    resumed, whole = (load_weights(path / "weights.msgpack")[1] for path in (tmp_path, folder))
    jax.tree.map(np.testing.assert_array_equal, resumed, whole)


def test_a_run_does_not_resume_from_another_config(tiny_run, capsys):
    with pytest.raises(SystemExit):
        main(["--config", str(CONFIGS / "tiny.yaml"), "--out", str(tiny_run[0]), "--steps", "7"])
    assert "another config" in capsys.readouterr().err


def test_the_shipped_weights_have_the_small_config():
    assert load_weights()[0] == read_config(CONFIGS / "small.yaml").network


def test_the_paper_config_builds():
    networks = build(read_config(CONFIGS / "paper.yaml").network)
    params = jax.eval_shape(lambda: initial_params(networks, 0))
    assert sum(x.size for x in jax.tree.leaves(params)) > 50e6


def test_a_bad_config_key_is_named(tmp_path, capsys):
    path = tmp_path / "bad.yaml"
    path.write_text((CONFIGS / "tiny.yaml").read_text().replace("heads", "haeds"))
    with pytest.raises(SystemExit):
        main(["--config", str(path)])
    assert "haeds" in capsys.readouterr().err


def test_a_sample_s_law_gives_its_target_up_to_noise():
    samples = [draw_sample(random.Random(seed)) for seed in range(300)]
    errors = np.array(
        [np.std(evaluate(s.law, s.X, s.signed) - s.y) / np.abs(s.y).max() for s in samples]
    )
    assert errors.max() < 0.2
    assert 0.6 < np.mean(errors < 1e-9) < 0.9


def test_batches_depend_on_their_seed_alone():
    first, again, other = (next(draft_batches(seed, 1, 4)) for seed in ("a", "a", "b"))
    jax.tree.map(np.testing.assert_array_equal, first, again)
    assert not np.array_equal(first.features.cells, other.features.cells)


def test_a_search_runs_on_freshly_trained_weights(tiny_run):
    X = np.random.default_rng(0).uniform(1, 3, (50, 2))
    model = EditSRRegressor(method="chain", weights=tiny_run[0] / "weights.msgpack", max_time=60)
    assert str(model.fit(X, X[:, 0] + 2 * X[:, 1] ** 2).sympy()) == "x0 + 2*x1**2"
