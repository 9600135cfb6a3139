"""Training: the posterior mode under a Gaussian prior that is centred on the rules as written.

The prior is what lets one recipe serve ten examples and ten thousand, with none held out.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice, repeat
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from editsr_jax.rules.lanes import NO_EXAMPLE, Example, batches
from editsr_jax.rules.logic import SPARE, Rule
from editsr_jax.rules.model import Model
from editsr_jax.rules.network import LEARNED_SIZE, Batch, Network, Params, Wiring
from editsr_jax.rules.patterns import KINDS
from editsr_jax.rules.settings import Training


class Habit(NamedTuple):
    """How a kind of parameter learns."""

    precision: float  # Of its prior.
    rate: float


HABITS = {
    "feature_vectors": Habit(0.1, 0.03),
    "feature_votes": Habit(0.15, 0.09),
    "feature_early_votes": Habit(0.4, 0.09),
    "vector_early_votes": Habit(3.0, 0.03),
    "vector_votes": Habit(3.0, 0.03),
    "slot_vectors": Habit(0.1, 0.03),
    "slot_thresholds": Habit(1.0, 0.09),
    "state_forwards_votes": Habit(0.3, 0.09),
    "state_backwards_votes": Habit(0.3, 0.09),
    "rule_votes": Habit(1.0, 0.09),
    "base_votes": Habit(0.3, 0.09),
    "automaton_gate_vectors": Habit(1.0, 0.03),
    "automaton_gate_strengths": Habit(10.0, 0.01),
    "state_gates": Habit(1.0, 0.03),
}
# The words of spare rules hold a space, so that no token is one of them.
SPARE_PATTERNS = '$* " a" $*', '$* " a" " b" $*', '$* " a" " b" $*', '$* " a" $* " b" $*'
DROPOUT = 0.2
FEATURE_DROPOUT = 0.1
MIN_STEPS = 50
MAX_FEATURES = 2**15 - 1

_ADAM = optax.scale_by_adam(b2=0.99)


def _features(model: Model, examples: Sequence[Example]) -> tuple[str, ...]:
    counts = Counter[str]()
    for word, count in Counter(word for example in examples for s in example for word in s).items():
        for feature in filter(None, model.lexicon.features(word)):
            counts[feature] += count
    return tuple(feature for feature, _ in counts.most_common(MAX_FEATURES))


def _prior_mean(model: Model, rng: np.random.Generator) -> Params:
    """A written slot is filled by words that are like its own, and a spare one at random."""
    params = model.zeros()
    used = params["feature_vectors"][1 : len(model.features) + 1]
    used[:] = rng.normal(0, 0.1, used.shape)
    named = model.lexicon.vectors([*model.named_words])
    for factors, name in zip(model.wiring.directions, ("forwards", "backwards"), strict=False):
        is_spare = ~np.isin(model.wiring.rule[factors.slot_owner], model.written)[:, None]
        centres = factors.slot_words[:, len(KINDS) :] @ named
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-6)
        alike = np.pad(2 * centres, [(0, 0), (LEARNED_SIZE, 0)])
        params[name]["slot_vectors"][:] = np.where(is_spare, rng.normal(0, 0.2, alike.shape), alike)
        params[name]["slot_thresholds"][:] = np.where(is_spare, 3, 5)
    return params


class _Problem(NamedTuple):
    wiring: Wiring
    prior_mean: Params
    habits: Params  # Like the parameters, with the prior's precision shared among the examples.


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _step(
    network: Network, state: tuple, problem: _Problem, batch: Batch, targets: tuple, *clock: Array
) -> tuple:
    (params, moments), (labels, weights), (key, pace) = state, targets, clock

    def loss(params: Params) -> Array:
        scores = network.apply({"params": params}, problem.wiring, batch, rngs={"dropout": key})
        losses = optax.softmax_cross_entropy_with_integer_labels(scores, labels.clip(0))
        return jnp.mean(losses * weights, where=labels != NO_EXAMPLE)

    gradient = jax.tree.map(
        lambda slope, value, mean, habit: slope + habit.precision * (value - mean),
        *(jax.grad(loss)(params), params, problem.prior_mean, problem.habits),
    )
    updates, moments = _ADAM.update(gradient, moments)
    moved = jax.tree.map(lambda p, u, h: p - pace * h.rate * u, params, updates, problem.habits)
    return moved, moments


def train(
    model: Model, examples: Sequence[Example], labels: Sequence[int], training: Training
) -> Model:
    """Starts from the written rules, whatever `model` has learned before."""
    rng = np.random.default_rng(training.seed)
    rules = [model.rules[k]._replace(beta=training.beta) for k in model.written]
    rules += [Rule(SPARE, p, beta=0) for p in islice(cycle(SPARE_PATTERNS), training.spare_rules)]
    model = replace(model, rules=tuple(rules), features=_features(model, examples), learned=None)
    lanes, describe = model.encode({k: examples[k] for k in rng.permutation(len(examples))})
    targets = np.array([*labels, NO_EXAMPLE], np.int32)
    weights = np.bincount(labels)[targets.clip(0)] + np.float32(3)
    weights = weights**-0.5 / np.mean(weights[:-1] ** -0.5)  # Rare labels count for more.
    per_epoch = len([*batches(lanes, np.arange(len(lanes.tokens)))])
    steps = max(training.steps(per_epoch), MIN_STEPS)

    def habit(path: tuple, _: np.ndarray) -> Habit:
        precision, rate = HABITS[path[-1].key]
        return Habit(precision / len(examples), rate)

    mean = _prior_mean(model, rng)
    problem = jax.device_put(_Problem(model.wiring, mean, jax.tree.map_with_path(habit, mean)))
    moments = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(_ADAM.init, mean))
    state = jax.device_put(jax.tree.map(np.copy, (mean, moments)))
    network = model.network.clone(dropout=DROPOUT)
    epochs = (batches(lanes, rng.permutation(len(lanes.tokens))) for _ in repeat(None))
    for step, some in enumerate(islice(chain.from_iterable(epochs), steps)):
        batch = describe(some)
        batch.features[rng.random(batch.features.shape) < FEATURE_DROPOUT] = 0
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        pace = np.float32(min(20 * (step + 1) / steps, 1 - step / steps))
        chosen = some.examples.ravel()
        state = _step(network, state, problem, batch, (targets[chosen], weights[chosen]), key, pace)
    return replace(model, learned=jax.device_get(state[0]))
