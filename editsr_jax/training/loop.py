"""The training loop: the first layer, then the Rectifier; or else the causal policy."""

import logging
import math
import time
import zlib
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.experimental.multihost_utils import sync_global_devices

from editsr_jax.causal.policy import SHIPPED_POLICY, Policy, initial_policy, load_policy
from editsr_jax.networks.model import (
    SHIPPED_WEIGHTS,
    Params,
    build,
    initial_params,
    load_weights,
    save_weights,
)
from editsr_jax.training.batches import draft_batches
from editsr_jax.training.checkpoints import Position, open_checkpoints, restore, save
from editsr_jax.training.config import TrainConfig, claim_folder
from editsr_jax.training.feed import BatchesFn, Workers, feed, start_workers
from editsr_jax.training.losses import first_layer_metrics, rectifier_metrics
from editsr_jax.training.monitor import History, Monitor
from editsr_jax.training.orderings import ordering_batches, ordering_metrics
from editsr_jax.training.repairs import corruption_batches, mistake_batches
from editsr_jax.training.step import MetricsFn, make_step, start_state

logger = logging.getLogger(__name__)

WEIGHTS_FILE = "weights.msgpack"


class Stage(NamedTuple):
    name: str
    trained: tuple[str, ...]  # The networks that learn; the others are frozen.
    batches_fn: BatchesFn
    metrics_fn: MetricsFn
    method: str  # The search that shows what it has learned.


class Run(NamedTuple):
    config: TrainConfig
    folder: Path
    workers: Workers
    deadline: float
    seed: str  # Of the data.

    def export(self, params: Params, name: str = WEIGHTS_FILE) -> Path:
        if jax.process_index() == 0:
            save_weights(self.folder / name, self.config.sizes, params)
        sync_global_devices(name)
        return self.folder.resolve() / name


class Outcome(NamedTuple):
    history: History
    is_finished: bool


def rate_factor(progress: float) -> float:
    """Warms up, holds, and falls to zero."""
    return max(min(progress / 0.02, 1, (1 - progress) / 0.6), 0)


def run_stage(run: Run, stage: Stage, params: Params, monitor: Monitor) -> tuple[Params, bool]:
    """Train from the stage's latest checkpoint, if it has one; say whether the stage ended."""
    config, schedule = run.config, run.config.stages[stage.name]
    dtype = jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    take_step = make_step(stage.metrics_fn, dtype)
    with open_checkpoints(run.folder / stage.name) as checkpoints:
        state, at = restore(checkpoints, start_state({net: params[net] for net in stage.trained}))
        if at.step:
            logger.info("%s: resuming after step %d", stage.name, at.step)
        seed, began = f"{run.seed}/{stage.name}", time.monotonic() - at.seconds
        is_done, is_late = schedule.progress(*at) >= 1, False
        batches = feed(run.workers, stage.batches_fn, schedule, seed, at.step + 1)
        while not (is_done or is_late):
            # The hosts' clocks are averaged with the metrics, so that all stop together.
            now = time.monotonic()
            clock = {"seconds": now - began, "lateness": float(now > run.deadline)}
            progress = schedule.progress(at.step + 0.5, at.seconds)
            rate = schedule.learning_rate * rate_factor(progress)
            state, metrics = take_step(state, next(batches), rate, clock)
            at = Position(at.step + 1, metrics.pop("seconds"))
            is_late = metrics.pop("lateness") > 0
            if not math.isfinite(sum(metrics.values())):
                raise FloatingPointError(
                    f"{stage.name}: the loss or its gradient is not finite at step {at.step}."
                    " Earlier checkpoints are kept. Try a lower learning_rate"
                )
            is_done = schedule.progress(*at) >= 1
            monitor.record(stage.name, at, metrics, is_last=is_done or is_late)
            if at.step % config.checkpoint_every == 0 or is_done or is_late:
                save(checkpoints, state, at)
                weights = run.export(params | state["params"])
                if not is_late:
                    monitor.validate(stage.name, at, weights, stage.method)
    return params | jax.device_get(state["params"]), is_done


def inherit_from_decoder(params: Params) -> Params:
    """Start the Tagger and Editor from the decoder's layers, which already read formulas."""
    learned = flatten_dict(params["decoder"])
    return params | {
        name: unflatten_dict({k: learned.get(k, v) for k, v in flatten_dict(params[name]).items()})
        for name in ("tagger", "editor")
    }


def _first_params(config: TrainConfig) -> Params:
    name, initialize, load, shipped = (
        ("policy", initial_policy, load_policy, SHIPPED_POLICY)
        if config.policy
        else ("network", initial_params, load_weights, SHIPPED_WEIGHTS)
    )
    if not config.start_from:
        return initialize(config.sizes, config.seed)
    sizes, params = load(shipped if config.start_from == "shipped" else Path(config.start_from))
    if sizes != config.sizes:
        raise ValueError(f"`{name}` must be that of `start_from`, which is {sizes}")
    return params


def _data_seed(config: TrainConfig, first_params: Params) -> str:
    """Weights that train further must not get the tables that they have seen."""
    if not config.start_from:
        return str(config.seed)
    content = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(first_params))
    return f"{config.seed}/{zlib.crc32(content)}"


def _stage(run: Run, name: str, params: Params) -> Stage:
    metrics_fn: MetricsFn
    if name == "ordering":
        metrics_fn = partial(ordering_metrics, Policy(run.config.sizes))
        return Stage(name, ("policy",), ordering_batches, metrics_fn, "policy")
    networks = build(run.config.sizes)
    if name == "first_layer":
        metrics_fn = partial(first_layer_metrics, networks)
        return Stage(name, ("encoder", "decoder"), draft_batches, metrics_fn, "decoder")
    # The workers encode, draft and search with the weights that the stage starts from.
    weights = str(run.export(params, f"before_{name}.msgpack"))
    source = corruption_batches if name == "rectifier" else mistake_batches
    batches_fn = partial(source, weights, run.config.max_corruptions)
    metrics_fn = partial(rectifier_metrics, networks)
    return Stage(name, ("tagger", "editor"), batches_fn, metrics_fn, "chain")


def train(
    config: TrainConfig, folder: Path, num_workers: int, minutes: float = math.inf
) -> Outcome:
    """Run the stages, for at most about `minutes`, and write WEIGHTS_FILE in `folder`."""
    deadline = time.monotonic() + 60 * minutes
    for name, schedule in config.stages.items():
        if schedule.batches_per_step % jax.device_count():
            raise ValueError(
                f"`{name}.batches_per_step` must be a multiple of the {jax.device_count()} devices"
            )
    params = _first_params(config)
    claim_folder(folder, config)
    logger.info("%s parameters", f"{sum(x.size for x in jax.tree.leaves(params)):,}")
    with (
        start_workers(num_workers) as workers,
        closing(Monitor(config, folder, workers)) as monitor,
    ):
        run = Run(config, folder, workers, deadline, _data_seed(config, params))
        for name in config.stages:
            params, is_finished = run_stage(run, _stage(run, name, params), params, monitor)
            if not is_finished:
                break
            if name == "first_layer" and config.rectifier:
                params = inherit_from_decoder(params)
        run.export(params)
    return Outcome(monitor.history, is_finished)
