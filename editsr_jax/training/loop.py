"""The training loop: the first layer, and then the Rectifier on top of the frozen encoder."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax.traverse_util import flatten_dict, unflatten_dict
from threadpoolctl import threadpool_limits

from editsr_jax.networks.model import Networks, Params, build, save_weights
from editsr_jax.training.batches import STATES_PER_TABLE, draft_batches, repair_batches
from editsr_jax.training.config import StageConfig, TrainConfig, claim_folder
from editsr_jax.training.losses import Losses, first_layer_losses, rectifier_losses

logger = logging.getLogger(__name__)

State = dict[str, Any]  # "params" and "optimizer": what a checkpoint holds.
History = list[dict[str, float]]  # The mean losses between one log line and the next.


class Stage(NamedTuple):
    name: str
    config: StageConfig
    trained: tuple[str, ...]  # The networks that learn; the others are frozen.
    batches_fn: Callable[[str, int, int], Iterable[Any]]
    losses_fn: Callable[[Params, Any], Losses]


def initial_params(networks: Networks, seed: int) -> Params:
    (drafts,), (repairs,) = draft_batches("shapes", 1, 1), repair_batches("shapes", 1, 1, 1)

    @jax.jit
    def initialize(keys: jax.Array) -> Params:
        encoding, encoder = networks.encoder.init_with_output(keys[0], drafts.features)
        decoder = networks.decoder.init(keys[1], encoding, drafts.law)
        encoding = encoding.repeated(STATES_PER_TABLE)
        tags, tagger = networks.tagger.init_with_output(keys[2], encoding, repairs.state)
        editor = networks.editor.init(keys[3], tags, repairs.site, repairs.site * 0, repairs.patch)
        variables = zip(Networks._fields, (encoder, decoder, tagger, editor), strict=True)
        return {name: network["params"] for name, network in variables}

    return initialize(jax.random.split(jax.random.key(seed), len(networks)))


def inherit_from_decoder(params: Params) -> Params:
    """Start the Tagger and Editor from the decoder's layers, which already read formulas."""
    learned = flatten_dict(params["decoder"])
    return params | {
        name: unflatten_dict({k: learned.get(k, v) for k, v in flatten_dict(params[name]).items()})
        for name in ("tagger", "editor")
    }


def make_optimizer(config: StageConfig) -> optax.GradientTransformation:
    """Muon (Jordan et al., 2024), with a rate that warms up, holds, and falls to zero."""

    def rate(step: Any) -> Any:
        progress = (step + 0.5) / config.steps
        return config.learning_rate * jnp.minimum(progress / 0.02, (1 - progress) / 0.6).clip(max=1)

    muon = optax.contrib.muon(rate, weight_decay=0.02, consistent_rms=0.2)
    return optax.chain(optax.clip_by_global_norm(10.0), muon)


def make_step(
    stage: Stage, frozen: Params, optimizer: optax.GradientTransformation
) -> Callable[[State, str], tuple[State, dict[str, float]]]:
    """A function from a state and a seed to the next state and its losses."""
    count = stage.config.batches_per_step

    @partial(jax.jit, donate_argnums=0)
    def accumulate(
        total: Params, trained: Params, frozen: Params, batch: Any
    ) -> tuple[Params, Losses]:
        def loss(trained: Params) -> tuple[Any, Losses]:
            losses = stage.losses_fn(frozen | trained, batch)
            return sum(losses.values()) / count, losses

        gradients, losses = jax.grad(loss, has_aux=True)(trained)
        return optax.tree.add(total, gradients), losses

    @jax.jit
    def update(state: State, gradients: Params) -> State:
        updates, moments = optimizer.update(gradients, state["optimizer"], state["params"])
        return {"params": optax.apply_updates(state["params"], updates), "optimizer": moments}

    zeros_like = jax.jit(optax.tree.zeros_like)

    def step(state: State, seed: str) -> tuple[State, dict[str, float]]:
        gradients, all_losses = zeros_like(state["params"]), []
        # Each batch is made while the device works on the one before.
        for batch in stage.batches_fn(seed, count, stage.config.batch_size):
            gradients, losses = accumulate(gradients, state["params"], frozen, batch)
            all_losses.append(losses)
        return update(state, gradients), _mean(all_losses)

    return step


def _mean(records: list[Any]) -> dict[str, float]:
    return {name: float(np.mean([record[name] for record in records])) for name in records[0]}


def run_stage(
    stage: Stage, params: Params, config: TrainConfig, folder: Path
) -> tuple[Params, History]:
    """Train from the stage's latest checkpoint, if it has one."""
    optimizer = make_optimizer(stage.config)
    take_step = make_step(stage, params, optimizer)
    trained = {name: params[name] for name in stage.trained}
    state = {"params": trained, "optimizer": optimizer.init(trained)}
    history: History = []
    options = ocp.CheckpointManagerOptions(max_to_keep=2)
    with ocp.CheckpointManager(folder.resolve() / stage.name, options=options) as checkpoints:
        done = checkpoints.latest_step() or 0
        if done:
            state = checkpoints.restore(done, args=ocp.args.StandardRestore(state))
            logger.info("%s: resuming after step %d", stage.name, done)
        recent, began = [], time.perf_counter()
        for step in range(done + 1, stage.config.steps + 1):
            state, losses = take_step(state, f"{config.seed}/{stage.name}/{step}")
            if not math.isfinite(sum(losses.values())):
                raise FloatingPointError(f"{stage.name}: the loss is not finite at step {step}")
            recent.append(losses)
            if step % config.log_every == 0 or step == stage.config.steps:
                history.append(_mean(recent))
                seconds = (time.perf_counter() - began) / len(recent)
                shown = ", ".join(f"{name} {loss:.3f}" for name, loss in history[-1].items())
                logger.info("%s step %d: %s; %.2f s a step", stage.name, step, shown, seconds)
                recent, began = [], time.perf_counter()
            if step % config.checkpoint_every == 0 or step == stage.config.steps:
                checkpoints.save(step, args=ocp.args.StandardSave(state))
    return params | state["params"], history


def train(config: TrainConfig, folder: Path) -> History:
    """Run both stages and write `weights.msgpack` in `folder`."""
    claim_folder(folder, config)
    networks = build(config.network)
    first_layer = Stage(
        "first_layer",
        config.first_layer,
        ("encoder", "decoder"),
        draft_batches,
        partial(first_layer_losses, networks),
    )
    rectifier = Stage(
        "rectifier",
        config.rectifier,
        ("tagger", "editor"),
        partial(repair_batches, max_corruptions=config.max_corruptions),
        partial(rectifier_losses, networks),
    )
    params = initial_params(networks, config.seed)
    logger.info("%s parameters", f"{sum(x.size for x in jax.tree.leaves(params)):,}")
    with threadpool_limits(1):  # The tables are too small for threaded linear algebra.
        params, drafting = run_stage(first_layer, params, config, folder)
        params = inherit_from_decoder(params)
        params, repairing = run_stage(rectifier, params, config, folder)
    save_weights(folder / "weights.msgpack", config.network, params)
    return drafting + repairing
