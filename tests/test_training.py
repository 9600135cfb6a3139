"""Whole runs of train.py: learning, stopping, resuming and several processes."""

import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import msgspec
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache
from msgspec.structs import replace
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from editsr_jax import EditSRRegressor
from editsr_jax.causal.policy import load_policy
from editsr_jax.networks.model import initial_params, load_weights
from editsr_jax.training.command import main
from editsr_jax.training.config import StageConfig, read_config
from editsr_jax.training.loop import train

ROOT = Path(__file__).parents[1]
TINY = read_config(ROOT / "configs" / "tiny.yaml")
SHORT = replace(
    TINY,
    first_layer=StageConfig(steps=40, batch_size=32, batches_per_step=2, learning_rate=0.003),
    rectifier=None,
    mistakes=None,
    validation_problems=0,
    log_every=1,
    checkpoint_every=4,
)

pytestmark = pytest.mark.usefixtures("shared_compilations")


@pytest.fixture(scope="module")
def shared_compilations(tmp_path_factory):
    """Nearly all of a tiny run goes into compiling, here and in the processes that we start."""
    wanted = {
        "jax_compilation_cache_dir": str(tmp_path_factory.mktemp("compiled")),
        "jax_persistent_cache_min_compile_time_secs": 0.1,
    }
    before = {name: getattr(jax.config, name) for name in wanted}

    def configure(settings):
        for name, value in settings.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()

    with pytest.MonkeyPatch.context() as patch:
        for name, value in wanted.items():
            patch.setenv(name.upper(), str(value))
        configure(wanted)
        yield
    configure(before)


def start(config, folder, *options):
    """train.py as a process of its own."""
    path = folder.with_suffix(f".{time.monotonic_ns()}.yaml")
    path.write_bytes(msgspec.yaml.encode(config))
    command = [sys.executable, ROOT / "train.py", "--config", path, "--out", folder]
    command += ["--workers", "1", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    output = process.communicate(timeout=400)[0]
    assert process.returncode == 0, output
    return output


def losses_in(output):
    return [float(loss) for loss in re.findall(r"loss/decoder ([\d.]+)", output)]


def assert_same_weights(*folders):
    params = [load_weights(folder / "weights.msgpack")[1] for folder in folders]
    jax.tree.map(np.testing.assert_array_equal, *params)


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory, shared_compilations):
    folder = tmp_path_factory.mktemp("tiny")
    return folder, train(TINY, folder, num_workers=1).history


@pytest.fixture(scope="module")
def short_run(tmp_path_factory, shared_compilations):
    folder = tmp_path_factory.mktemp("short") / "run"
    return folder, finish(start(SHORT, folder))


@pytest.mark.parametrize("name", ["loss/decoder", "loss/tagger", "loss/editor"])
def test_tiny_training_lowers_the_loss(tiny_run, name):
    losses = [record[name] for record in tiny_run[1] if name in record]
    assert min(losses[1:]) < 0.93 * losses[0]


def test_tensorboard_reads_losses_accuracies_and_recovery(tiny_run):
    board = EventAccumulator(str(tiny_run[0] / "board")).Reload()
    shown = [event.value for event in board.Scalars("first_layer/loss/decoder")]
    assert shown == pytest.approx([r["loss/decoder"] for r in tiny_run[1] if "loss/decoder" in r])
    assert {"rectifier/accuracy/tagger", "mistakes/accuracy/editor"} < set(board.Tags()["scalars"])
    assert 0 < board.Scalars("mistakes/recovery/chain")[-1].value <= 1


def test_a_search_runs_on_freshly_trained_weights(tiny_run):
    X = np.random.default_rng(0).uniform(1, 3, (50, 2))
    model = EditSRRegressor(method="chain", weights=tiny_run[0] / "weights.msgpack", max_time=60)
    assert str(model.fit(X, X[:, 0] + 2 * X[:, 1] ** 2).sympy()) == "x0 + 2*x1**2"


def test_the_later_stages_resume_to_the_same_weights(tiny_run, tmp_path):
    shutil.copytree(tiny_run[0], tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "mistakes")
    shutil.rmtree(tmp_path / "rectifier" / str(TINY.rectifier.steps))
    (tmp_path / "weights.msgpack").unlink()
    train(TINY, tmp_path, num_workers=1)
    assert_same_weights(tmp_path, tiny_run[0])


def test_a_run_that_runs_out_of_time_and_is_then_killed_ends_as_one_left_alone(short_run, tmp_path):
    folder = tmp_path / "run"
    output = finish(start(SHORT, folder, "--minutes", "1e-6"))
    assert "The time is up" in output and len(losses_in(output)) == 1
    assert load_weights(folder / "weights.msgpack")[0] == SHORT.network

    with start(SHORT, folder) as process:
        next(line for line in process.stdout if "step 13," in line)
        process.kill()
    assert "resuming after step" in finish(start(SHORT, folder))
    assert_same_weights(folder, short_run[0])


def test_two_processes_match_one_and_their_checkpoint_restores_on_one(short_run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    folder, expected = tmp_path / "run", losses_in(short_run[1])
    options = ["--coordinator", address, "--processes", "2", "--process"]
    processes = [start(SHORT, folder, *options, number) for number in "01"]
    try:
        outputs = [finish(process) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert losses_in(outputs[0]) == pytest.approx(expected, rel=2e-3)

    shutil.rmtree(folder / "first_layer" / "40")
    assert losses_in(finish(start(SHORT, folder))) == pytest.approx(expected[36:], rel=2e-3)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_a_good_checkpoint(short_run, tmp_path):
    wild = replace(SHORT.first_layer, learning_rate=1e9)
    process = start(replace(SHORT, first_layer=wild, checkpoint_every=1), tmp_path / "run")
    output = process.communicate(timeout=400)[0]
    step = int(re.search(r"not finite at step (\d+)", output)[1])
    kept = max(int(path.name) for path in (tmp_path / "run" / "first_layer").iterdir())
    assert process.returncode == 1 and kept == step - 1


def test_a_stage_in_minutes_ends_by_the_clock_and_goes_on_from_given_weights(short_run, tmp_path):
    timed = replace(SHORT.first_layer, steps=None, minutes=1e-6)
    start_from = str(short_run[0] / "weights.msgpack")
    output = finish(
        start(replace(SHORT, first_layer=timed, start_from=start_from), tmp_path / "run")
    )
    assert "The time is up" not in output
    assert max(losses_in(output)) < 0.7 * losses_in(short_run[1])[0]


def test_a_run_does_not_resume_from_another_config(tiny_run, capsys):
    with pytest.raises(SystemExit):
        main(
            ["--config", str(ROOT / "configs/tiny.yaml"), "--out", str(tiny_run[0]), "--steps", "7"]
        )
    assert "another config" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("good", "bad", "named"),
    [
        ("heads", "haeds", "haeds"),
        ("learning_rate: 0.01", "learning_rate: .nan", "first_layer.learning_rate"),
        ("{steps: 40,", "{steps: 40, minutes: 2,", "`steps` or `minutes`"),
        ("log_every", "policy: {width: 8, heads: 2, layers: 1}\nlog_every", "go together"),
        ("log_every", "start_from: shipped\nlog_every", "`network` must be that of `start_from`"),
    ],
)
def test_a_bad_config_is_named_before_any_work(tmp_path, capsys, good, bad, named):
    path = tmp_path / "bad.yaml"
    path.write_text((ROOT / "configs" / "tiny.yaml").read_text().replace(good, bad))
    with pytest.raises(SystemExit):
        main(["--config", str(path), "--out", str(tmp_path / "run")])
    assert named in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["small", "loan"])
def test_the_shipped_weights_fit_their_configs(name):
    assert load_weights()[0] == read_config(ROOT / "configs" / f"{name}.yaml").network


def test_the_causal_policy_learns_orders_and_is_saved_like_the_shipped_one(tmp_path):
    config = read_config(ROOT / "configs" / "policy.yaml")
    brief = replace(config.ordering, steps=150, batch_size=4)
    history = train(replace(config, ordering=brief, log_every=10), tmp_path, num_workers=1).history
    assert history[-1]["accuracy/policy"] > 1.5 * history[0]["accuracy/policy"]
    assert load_policy(tmp_path / "weights.msgpack")[0] == load_policy()[0] == config.policy


def test_the_paper_config_builds():
    network = read_config(ROOT / "configs" / "paper.yaml").network
    params = jax.eval_shape(lambda: initial_params(network, 0))
    assert sum(x.size for x in jax.tree.leaves(params)) > 50e6
