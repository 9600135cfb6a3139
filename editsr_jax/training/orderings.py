"""Pretraining for the causal policy: tables from random graphs, whose orders are known."""

import random
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.causal.cues import Scene, View, cues, observe, sweep
from editsr_jax.causal.graphs import Mask, no_edges
from editsr_jax.causal.local_search import linear_problem
from editsr_jax.causal.policy import Policy, bound
from editsr_jax.causal.problem import pad
from editsr_jax.causal.simulation import linear_data, random_graph
from editsr_jax.causal.units import standardise
from editsr_jax.networks.layers import hide
from editsr_jax.networks.model import Params
from editsr_jax.training.batches import in_batches
from editsr_jax.training.losses import Metrics, like
from editsr_jax.trees.padded import AnyArray

_COLUMNS = (17, 32)  # They share one padded size.


class OrderingBatch(NamedTuple):
    view: View
    order: Int[AnyArray, "*batch steps"]
    cues: Float[AnyArray, "*batch steps variables cues"]
    is_open: Bool[AnyArray, "*batch steps variables"]
    is_right: Bool[AnyArray, "*batch steps variables"]  # All of its causes are placed.


def _draw_table(rng: np.random.Generator, is_equal: bool) -> tuple[np.ndarray, Mask]:
    count, rows = int(rng.integers(*_COLUMNS, endpoint=True)), int(200 * 25 ** rng.random())
    graph = random_graph(rng, count, rng.uniform(0.6, 5), is_scale_free=rng.random() < 0.3)
    noise = rng.standard_normal((rows, count)) * (1 if is_equal else 2 ** rng.uniform(-1, 1, count))
    heaviest = rng.uniform(0.6, 2.2)
    X = linear_data(rng, graph, noise, (heaviest * rng.uniform(0.1, 0.5), heaviest))
    is_bent = not is_equal and rng.random() < 0.15
    return np.tanh(X / X.std(axis=0) / 2) if is_bent else X, graph


@jax.jit
def _cues_along(scene: Scene, order: Array, is_placed: Array) -> Array:
    def step(swept: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        return sweep(swept, now[0]), cues(scene, swept, now[1])

    return jax.lax.scan(step, jnp.asarray(scene.correlation), (order, is_placed))[1]


def _example(seed: str) -> OrderingBatch:
    rng = np.random.default_rng(random.Random(seed).getrandbits(64))
    X, graph = _draw_table(rng, is_equal := rng.random() < 0.25)
    view, scene = observe(linear_problem(X, standardise(X), no_edges(len(graph)), is_equal)[0])
    size = len(view.is_real)
    graph, order = pad(graph, size, size), np.arange(size, dtype=np.int32)
    is_placed, is_right = np.zeros((2, size, size), bool)
    for step in range(X.shape[1]):
        is_right[step] = view.is_real & ~is_placed[step] & ~np.any(graph & ~is_placed[step], axis=1)
        order[step] = rng.choice(np.flatnonzero(is_right[step]))
        is_placed[step + 1 :, order[step]] = True
    with jax.enable_x64(True):
        seen = np.asarray(_cues_along(scene, order, is_placed))
    return OrderingBatch(view, order, seen, view.is_real & ~is_placed, is_right)


def ordering_batches(seeds: list[str], size: int) -> list[OrderingBatch]:
    examples = in_batches([_example(seed) for seed in seeds], size)
    return [jax.tree.map(lambda *x: np.stack(x), *batch) for batch in examples]


def ordering_metrics(policy: Policy, params: Params, batch: OrderingBatch) -> Metrics:
    """Any variable whose causes are all placed is a right choice."""
    log_chances, _ = bound(policy, params)(*like(params, batch[:4]))
    right = jax.nn.logsumexp(log_chances + hide(jnp.asarray(batch.is_right)), axis=-1)
    is_step = batch.view.is_real
    return {
        "loss/policy": -jnp.sum(right, where=is_step) / len(right),
        "accuracy/policy": jnp.mean(jnp.exp(right), where=is_step),
    }
