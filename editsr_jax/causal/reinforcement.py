"""Actor-critic search over orders, with CORL's episodic or dense reward."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.causal.cues import Scene, View, cues, observe, sweep
from editsr_jax.causal.local_search import fitted
from editsr_jax.causal.orders import Ordered, order_costs
from editsr_jax.causal.policy import Policy, PolicyConfig, bound
from editsr_jax.causal.problem import Problem
from editsr_jax.causal.programs import program
from editsr_jax.causal.selection import TINY_VARIANCE
from editsr_jax.networks.model import Params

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


def open_variables(known: Array, is_real: Array, is_placed: Array) -> Bool[Array, " variables"]:
    """Those whose known causes are placed; once none is left, the padding in its own order."""
    is_ready = is_real & ~is_placed & ~jnp.any(known & ~is_placed, axis=1)
    return jnp.where(is_ready.any(), is_ready, jnp.arange(len(known)) == is_placed.sum())


def sample(
    policy: Policy, params: Params, known: Array, view: View, scene: Scene, noise: Array
) -> Episodes:
    """`noise`, [steps, batch, variables], is added to the logits: Gumbel noise samples them."""
    apply, (_, batch, size) = bound(policy, params), noise.shape
    each = jnp.arange(batch)

    def for_all(x: Array) -> Array:
        return jnp.broadcast_to(x, (batch, *x.shape[1:]))

    encoding = jax.tree.map(for_all, apply(view, method="encode"))

    def place(carry: tuple, noise: Array) -> tuple[tuple, Episodes]:
        state, swept, is_placed = carry
        memory, output = apply(*state, method="remember")
        seen = jax.vmap(partial(cues, scene))(swept, is_placed)
        is_open = jax.vmap(partial(open_variables, known, view.is_real[0]))(is_placed)
        logits = apply(encoding, output[:, None], seen[:, None], is_open[:, None], method="choose")
        chosen = jnp.argmax(jnp.where(is_open, logits[:, 0] + noise, -jnp.inf), 1).astype(jnp.int32)
        is_placed |= jnp.arange(size) == chosen[:, None]
        carry = (memory, encoding[0][each, chosen]), jax.vmap(sweep)(swept, chosen), is_placed
        return carry, Episodes(chosen, seen, is_open, swept[each, chosen, chosen])

    state = apply(encoding[0], view.is_real, method="begin")
    start = state, for_all(jnp.asarray(scene.correlation)[None]), jnp.zeros((batch, size), bool)
    return jax.tree.map(lambda x: x.swapaxes(0, 1), jax.lax.scan(place, start, noise)[1])


def returns_of(rewards: Float[np.ndarray, "batch steps"], reward: str) -> np.ndarray:
    """CORL-2 credits a step with the discounted rewards from there on, CORL-1 with their total."""
    ahead = np.subtract.outer(*[np.arange(rewards.shape[1])] * 2)
    return rewards @ (np.tril(DISCOUNT**ahead) if reward == "dense" else np.ones(ahead.shape))


def learn(
    policy: Policy, learner: Learner, view: View, episodes: Episodes, returns: Array
) -> Learner:
    """One step for the actor and the critic. Returns are centred and scaled over the batch."""
    is_step = jnp.asarray(view.is_real)
    returns -= returns.mean(axis=0)
    returns = (returns / (jnp.std(returns, where=is_step) + 1)).astype(jnp.float32)

    def loss(params: Params) -> Array:
        log_chances, values = bound(policy, params)(view, *episodes[:3])
        taken = jnp.take_along_axis(log_chances, episodes.orders[..., None], axis=2)[..., 0]
        advantages = returns - values
        return jnp.mean(advantages**2 - jax.lax.stop_gradient(advantages) * taken, where=is_step)

    updates, moments = OPTIMIZER.update(jax.grad(loss)(learner.params), learner.moments)
    return Learner(optax.apply_updates(learner.params, updates), moments)


_order_costs = program(order_costs, "order_costs")


@cache
def _programs(config: PolicyConfig) -> list[Callable]:
    return [program(partial(f, Policy(config)), f"{f.__name__} {config}") for f in (sample, learn)]


def batch_size(problem: Problem) -> int:
    """An order costs the cube of its length, so wide tables draw fewer."""
    return int(np.clip(1024 // len(problem.known), 2, 32))


def iterations(
    problem: Problem,
    policy: tuple[PolicyConfig, Params],
    view: View,
    scene: Scene,
    reward: str,
    noises: Iterable[np.ndarray],
) -> Iterator[np.ndarray]:
    """The places of each batch's best order. `view` is one table, or one for each episode."""
    (sample_fn, learn_fn), params = _programs(policy[0]), policy[1]
    moments = jax.eval_shape(OPTIMIZER.init, params)  # All zeros, without compiling for each.
    learner = Learner(params, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), moments))
    for noise in noises:
        episodes = sample_fn(learner.params, problem.known, view, scene, noise)
        orders = np.asarray(episodes.orders)
        places = np.argsort(orders, axis=1).astype(np.int32)
        costs = np.take_along_axis(np.asarray(_order_costs(problem, places)), orders, axis=1)
        yield places[np.argmin(costs.sum(axis=1))]
        # The cost without sparsity sums to the same for every order. Taking it off leaves each
        # step with what it can be blamed for.
        variances = np.maximum(np.asarray(episodes.variances), TINY_VARIANCE)
        rewards = float(problem.rows) / 2 * np.log(variances) - costs
        learner = learn_fn(learner, view, episodes, returns_of(rewards, reward))


def policy_orders(
    problem: Problem, config: PolicyConfig, params: Params, reward: str, rng: np.random.Generator
) -> Iterator[Ordered]:
    """The best order of each iteration."""
    (view, scene), size = observe(problem), len(problem.known)
    view, shape = View(*(x[None] for x in view)), (size, batch_size(problem), size)
    noises = (rng.gumbel(size=shape).astype(np.float32) for _ in count())
    for places in iterations(problem, (config, params), view, scene, reward, noises):
        yield fitted(problem, places)
