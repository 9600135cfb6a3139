"""Actor-critic search over orders, with CORL's episodic or dense reward."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.causal.cues import Scene, View, cues, observe, sweep
from editsr_jax.causal.local_search import fitted
from editsr_jax.causal.orders import Ordered, order_costs
from editsr_jax.causal.policy import Policy, PolicyConfig
from editsr_jax.causal.problem import Problem
from editsr_jax.causal.programs import program
from editsr_jax.networks.model import Params

BATCH = 32
DISCOUNT = 0.98
OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(3e-3))


class Episodes(NamedTuple):
    orders: Int[Array, "batch steps"]
    cues: Float[Array, "batch steps variables cues"]
    is_open: Bool[Array, "batch steps variables"]
    variances: Float[Array, "batch steps"]  # What all earlier variables leave of the chosen one.


class Learner(NamedTuple):
    params: Params
    moments: Any


def open_variables(problem: Problem, is_placed: Array) -> Bool[Array, " variables"]:
    """Those whose known causes are placed; once none is left, the padding in its own order."""
    index = jnp.arange(len(is_placed))
    is_ready = ~is_placed & ~jnp.any(problem.known & ~is_placed, axis=1) & (index < problem.size)
    return jnp.where(is_ready.any(), is_ready, index == is_placed.sum())


def sample(
    policy: Policy, params: Params, problem: Problem, view: View, scene: Scene, noise: Array
) -> Episodes:
    """`noise`, [steps, batch, variables], is added to the logits: Gumbel noise samples them."""
    apply, (_, batch, size) = partial(policy.apply, {"params": params["policy"]}), noise.shape
    each = jnp.arange(batch)

    def for_all(x: Array) -> Array:
        return jnp.broadcast_to(x, (batch, *x.shape[1:]))

    encoding = jax.tree.map(for_all, apply(view, method="encode"))

    def place(carry: tuple, noise: Array) -> tuple[tuple, Episodes]:
        state, swept, is_placed = carry
        memory, output = apply(*state, method="remember")
        seen = jax.vmap(partial(cues, scene))(swept, is_placed)
        is_open = jax.vmap(partial(open_variables, problem))(is_placed)
        logits = apply(encoding, output[:, None], seen[:, None], is_open[:, None], method="choose")
        chosen = jnp.argmax(logits[:, 0] + noise, axis=1).astype(jnp.int32)
        is_placed |= jnp.arange(size) == chosen[:, None]
        carry = (memory, encoding[0][each, chosen]), jax.vmap(sweep)(swept, chosen), is_placed
        return carry, Episodes(chosen, seen, is_open, swept[each, chosen, chosen])

    state = apply(encoding[0], view.is_real, method="begin")
    start = state, for_all(jnp.asarray(scene.correlation)[None]), jnp.zeros((batch, size), bool)
    return jax.tree.map(lambda x: x.swapaxes(0, 1), jax.lax.scan(place, start, noise)[1])


def returns_of(rewards: Float[Array, "batch steps"], is_dense: Array) -> Array:
    """CORL-2 credits a step with the discounted rewards from there on, CORL-1 with their total."""
    steps = jnp.arange(rewards.shape[1])
    ahead = steps[:, None] - steps
    return rewards @ jnp.where(is_dense, jnp.where(ahead >= 0, DISCOUNT**ahead, 0), 1)


def iterate(
    policy: Policy,
    learner: Learner,
    problem: Problem,
    view: View,
    scene: Scene,
    noise: Array,
    is_dense: Array,
) -> tuple[Learner, Int[Array, "batch variables"], Float[Array, " batch"]]:
    """Sample a batch of orders and learn from it. Also returns their places and costs."""
    episodes = sample(policy, learner.params, problem, view, scene, noise)
    places = jnp.argsort(episodes.orders, axis=1).astype(jnp.int32)
    costs = jnp.take_along_axis(order_costs(problem, places), episodes.orders, axis=1)
    # The cost without sparsity sums to the same for every order. Taking it off leaves each step
    # with what it can be blamed for.
    unavoidable = problem.rows / 2 * jnp.log(jnp.maximum(episodes.variances, 1e-14))
    returns = returns_of(unavoidable - costs, is_dense)
    returns -= returns.mean(axis=0)
    is_step = jnp.arange(len(problem.known)) < problem.size
    returns = (returns / (jnp.std(returns, where=is_step) + 1)).astype(jnp.float32)

    def loss(params: Params) -> Array:
        log_chances, values = policy.apply({"params": params["policy"]}, view, *episodes[:3])
        taken = jnp.take_along_axis(log_chances, episodes.orders[..., None], axis=2)[..., 0]
        advantages = returns - values
        return jnp.mean(advantages**2 - jax.lax.stop_gradient(advantages) * taken, where=is_step)

    updates, moments = OPTIMIZER.update(jax.grad(loss)(learner.params), learner.moments)
    return Learner(optax.apply_updates(learner.params, updates), moments), places, costs.sum(axis=1)


@cache
def _iteration(config: PolicyConfig) -> Callable:
    return program(partial(iterate, Policy(config)), f"iterate {config}")


def new_learner(params: Params) -> Learner:
    moments = jax.eval_shape(OPTIMIZER.init, params)  # All zeros, without compiling for each.
    return Learner(params, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), moments))


def policy_orders(
    problem: Problem, config: PolicyConfig, params: Params, reward: str, rng: np.random.Generator
) -> Iterator[Ordered]:
    """The best order of each iteration."""
    (view, scene), size, learner = observe(problem), len(problem.known), new_learner(params)
    given = jax.device_put((problem, jax.tree.map(lambda x: x[None], view), scene))
    is_dense = np.array(reward == "dense")
    while True:
        noise = rng.gumbel(size=(size, BATCH, size)).astype(np.float32)
        learner, places, costs = _iteration(config)(learner, *given, noise, is_dense)
        yield fitted(problem, np.asarray(places)[np.argmin(np.asarray(costs))])
