"""One step of training, over every device of every host.

Batches are padded only as far as their own formulas need, so their shapes differ between
devices. Each device therefore sums its own gradients, and only the update spans the mesh.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from editsr_jax.compiling.kernel import COMPILER_OPTIONS
from editsr_jax.networks.model import Params
from editsr_jax.training.losses import Metrics

State = dict[str, Any]  # "params" and "optimizer".
MetricsFn = Callable[[Params, Any], Metrics]  # Those under "loss/" are summed and minimised.
StepFn = Callable[[State, Sequence[Sequence[Any]], float, Metrics], tuple[State, dict[str, float]]]

# Muon (Jordan et al., 2024). The learning rate is an argument of each step.
OPTIMIZER = optax.chain(
    optax.clip_by_global_norm(10.0), optax.contrib.muon(1.0, weight_decay=0.02, consistent_rms=0.2)
)


def on_mesh(*axes: str) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.devices()), ["data"]), PartitionSpec(*axes))


def start_state(params: Params) -> State:
    def start(params: Params) -> State:
        return {"params": params, "optimizer": OPTIMIZER.init(params)}

    return jax.jit(start, out_shardings=on_mesh())(jax.device_get(params))


def make_step(metrics_fn: MetricsFn, dtype: Any) -> StepFn:
    """A function of the state, each local device's batches, the rate, and any local readings.

    It returns the next state, and the metrics and readings as means over all devices.
    The networks compute in `dtype`; their weights and gradients stay in float32.
    """

    def total_loss(params: Params, batch: Any) -> tuple[Any, Metrics]:
        metrics = metrics_fn(jax.tree.map(lambda x: x.astype(dtype), params), batch)
        return sum(value for name, value in metrics.items() if name.startswith("loss/")), metrics

    @partial(jax.jit, donate_argnums=0, compiler_options=COMPILER_OPTIONS)
    def accumulate(total: Params, params: Params, batch: Any, share: float) -> tuple[Params, Any]:
        gradients, metrics = jax.grad(total_loss, has_aux=True)(params, batch)
        return optax.tree.add_scale(
            total, share, jax.tree.map(lambda g: g[None], gradients)
        ), metrics

    @partial(jax.jit, out_shardings=on_mesh(), compiler_options=COMPILER_OPTIONS)
    def update(state: State, by_device: tuple[Params, Metrics], rate: float) -> tuple[State, Any]:
        gradients, metrics = jax.tree.map(lambda x: x.mean(axis=0), by_device)
        updates, moments = OPTIMIZER.update(gradients, state["optimizer"], state["params"])
        params = optax.tree.add_scale(state["params"], rate, updates)
        metrics["gradient_norm"] = optax.tree.norm(gradients)
        return {"params": params, "optimizer": moments}, metrics

    @partial(jax.jit, keep_unused=True)  # The argument decides the device.
    def zeros(params: Params) -> Params:
        return jax.tree.map(lambda x: jnp.zeros((1, *x.shape)), params)

    @jax.jit
    def mean(records: list[Metrics], readings: Metrics) -> Metrics:
        means = jax.tree.map(lambda *values: sum(values) / len(values), *records)
        return jax.tree.map(lambda x: jnp.float32(x)[None], means | readings)

    sharding = on_mesh("data")

    def spread(*shards: jax.Array) -> jax.Array:
        shape = (jax.device_count(), *shards[0].shape[1:])
        return jax.make_array_from_single_device_arrays(shape, sharding, shards)

    def step(
        state: State, batches: Sequence[Sequence[Any]], rate: float, readings: Metrics
    ) -> tuple[State, dict[str, float]]:
        sums = []
        for device, its_batches in enumerate(batches):
            params = jax.tree.map(lambda x, d=device: x.addressable_data(d), state["params"])
            gradients, records = zeros(params), []
            for batch in its_batches:
                gradients, metrics = accumulate(gradients, params, batch, 1 / len(its_batches))
                records.append(metrics)
            sums.append((gradients, mean(records, readings)))
        state, metrics = update(state, jax.tree.map(spread, *sums), rate)
        return state, {name: float(value) for name, value in metrics.items()}

    return step
