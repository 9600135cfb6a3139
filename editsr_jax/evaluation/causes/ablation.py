"""What the policy adds: each way of searching orders, given the same processor time."""

import time
from collections.abc import Iterator
from functools import cache
from itertools import count, islice

import numpy as np

from editsr_jax.causal.graphs import equivalence_class, no_edges
from editsr_jax.causal.local_search import cost_of, fitted, graph_of, linear_problem
from editsr_jax.causal.orders import Ordered
from editsr_jax.causal.pipeline import best_orders
from editsr_jax.causal.policy import initial_policy, load_policy
from editsr_jax.causal.problem import Problem
from editsr_jax.causal.reinforcement import batch_size, policy_orders
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.causal.units import standardise
from editsr_jax.compiling.cache import on_cpu_in_float64
from editsr_jax.evaluation.causes.cases import Case, compare

SEARCHES = (
    "random",
    "untrained-episodic",
    "untrained-dense",
    "policy-episodic",
    "policy-dense",
    "local",
    "both",
)

_untrained = cache(initial_policy)


def _rounds(search: str, problem: Problem, places: np.ndarray, seed: int) -> Iterator[Ordered]:
    rng, (method, _, reward) = np.random.default_rng(seed), search.partition("-")
    if method == "random":
        batches = ([rng.permutation(places) for _ in range(batch_size(problem))] for _ in count())
        return (min((fitted(problem, own) for own in batch), key=cost_of) for batch in batches)
    if method == "untrained":
        config = load_policy()[0]
        return policy_orders(problem, config, _untrained(config, seed), reward, rng)
    settings = CausalSettings(method=method, reward=reward or CausalSettings.reward)
    return best_orders(problem, places, settings, rng)


def score_search(search: str, case: Case, seed: int, seconds: float) -> dict[str, float]:
    """Random orders get the time too, and so draw more of them than the policy does."""
    with on_cpu_in_float64():
        edges = no_edges(len(case.truth))
        problem, places = linear_problem(case.X, standardise(case.X), edges, case.equal_variance)
        list(islice(_rounds(search, problem, places, seed), 2))  # Compiling is not timed.
        deadline, states = time.process_time() + seconds, []
        for state in _rounds(search, problem, places, seed):
            states.append(state)
            if time.process_time() > deadline:
                break
    dag = graph_of(problem, min(states, key=cost_of))
    graph = dag if case.equal_variance else equivalence_class(dag)
    return compare(graph, case.truth) | {"rounds": len(states)}
