"""From a table, and the edges that the user knows, to its causal graph."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from editsr_jax.causal.graphs import Edges, Mask, equivalence_class, places_in
from editsr_jax.causal.local_search import (
    NOTABLE,
    cost_of,
    fitted,
    graph_of,
    linear_problem,
    local_optima,
    polish,
)
from editsr_jax.causal.nonlinear import is_curved, refine_curved
from editsr_jax.causal.orders import Ordered
from editsr_jax.causal.orientation import evident_edges, information, refine
from editsr_jax.causal.policy import SHIPPED_POLICY, load_policy
from editsr_jax.causal.problem import Problem, curved_terms, linear_terms, pose
from editsr_jax.causal.regression import by_terms
from editsr_jax.causal.reinforcement import policy_orders
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.causal.units import normal_scores, standardise
from editsr_jax.compiling.cache import on_cpu_in_float64

SAMPLED_ROWS = 5000  # For all but the linear search, which sees every row.

_DENSE = 2.5  # Edges for each variable. Below that, local search does as well alone, and sooner.
_ITERATIONS_PER_HINT = 3
_FEW_VALUES = 10
_LONG_TAILED = 5.0  # Kurtosis.


class Graph(NamedTuple):
    links: Mask  # An undecided edge is entered both ways.
    dag: Mask  # One of the graphs that `links` allows.
    is_nonlinear: bool = False
    is_ranked: bool = False  # It explains the columns' normal scores.


def _policy_orders(
    problem: Problem, settings: CausalSettings, rng: np.random.Generator
) -> Iterator[Ordered]:
    policy = load_policy(Path(settings.policy or SHIPPED_POLICY))
    return policy_orders(problem, *policy, settings.reward, rng)


def best_orders(
    problem: Problem, places: np.ndarray, settings: CausalSettings, rng: np.random.Generator
) -> Iterator[Ordered]:
    """The best order so far, after each round of `settings.method`."""
    if settings.method == "policy":
        return accumulate(_policy_orders(problem, settings, rng), partial(min, key=cost_of))
    first, hints = polish(problem, fitted(problem, places), rng), iter(list[Ordered]())
    is_dense = graph_of(problem, first).sum() > _DENSE * problem.size
    if settings.method == "both" or (settings.method == "auto" and is_dense):
        orders = _policy_orders(problem, settings, rng)
        hints = (min(islice(orders, _ITERATIONS_PER_HINT), key=cost_of) for _ in count())
    return local_optima(problem, first, rng, hints)


def _search(
    problem: Problem, places: np.ndarray, settings: CausalSettings, rng: np.random.Generator
) -> Mask:
    """Without `settings.rounds`, stop once several in a row have gained nothing."""
    patience = int(np.clip(40_000 / int(problem.size) / len(problem.gram), 2, 20))
    lowest, idle = np.inf, 0
    for best in islice(best_orders(problem, places, settings, rng), settings.rounds):
        idle = 0 if cost_of(best) < lowest - NOTABLE else idle + 1
        lowest = min(lowest, cost_of(best))
        if settings.rounds is None and idle >= patience:
            break
    return graph_of(problem, best)


def _find(X: np.ndarray, edges: Edges, settings: CausalSettings) -> tuple[Graph, float]:
    """The graph and its information for each row."""
    rng, Z = np.random.default_rng(settings.seed), standardise(X)
    dag = _search(*linear_problem(X, Z, edges, settings.equal_variance), settings, rng)
    if settings.equal_variance:
        return Graph(dag, dag), 0.0

    Z = standardise(Z[rng.permutation(len(Z))[:SAMPLED_ROWS]])
    regress = by_terms(linear_terms(Z), edges, rng)
    dag = refine(dag, regress, edges)
    is_auto = settings.mechanisms == "auto"
    if is_nonlinear := is_curved(Z, dag) if is_auto else settings.mechanisms == "nonlinear":
        dag = _search(pose(curved_terms(Z), edges), places_in(dag), settings, rng)
        Z, dag, regress = refine_curved(Z, dag, edges, rng)

    settled, is_continuous = edges.known | edges.forbidden.T, _is_continuous(Z)
    evident = evident_edges(Z, dag, settled, regress)
    links = equivalence_class(dag, settled | evident & np.outer(is_continuous, is_continuous))
    return Graph(links, dag, is_nonlinear), information(dag, regress) / len(Z)


def _is_continuous(Z: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(column)) > _FEW_VALUES for column in Z[:SAMPLED_ROWS].T])


def _has_long_tails(X: np.ndarray) -> bool:
    Z = standardise(X[:: len(X) // SAMPLED_ROWS + 1])
    return bool(np.any(_is_continuous(Z) & (np.mean(np.square(Z * Z), axis=0) > _LONG_TAILED)))


def find_graph(X: np.ndarray, edges: Edges, settings: CausalSettings) -> Graph:
    """`X` is finite, and none of its columns is a linear function of the others."""
    with on_cpu_in_float64(), threadpool_limits(1):
        graph, explained = _find(X, edges, settings)
        if settings.mechanisms != "auto" or settings.equal_variance or not _has_long_tails(X):
            return graph
        # Long tails often mean noise that multiplies, which additive models patch with false edges.
        ranked, explained_by_ranks = _find(normal_scores(standardise(X)), edges, settings)
    return ranked._replace(is_ranked=True) if explained_by_ranks > explained else graph


def resampled_links(
    X: np.ndarray, edges: Edges, settings: CausalSettings, graph: Graph
) -> Iterator[Mask]:
    """The graphs of `settings.bootstrap` resamples, each searched afresh.

    A row that is drawn twice counts once: its twin would pass for evidence, and add false edges.
    """
    rng = np.random.default_rng([settings.seed, 1])
    settings = replace(settings, mechanisms="nonlinear" if graph.is_nonlinear else "linear")
    X = normal_scores(standardise(X)) if graph.is_ranked and settings.bootstrap else X
    for _ in range(settings.bootstrap):
        rows = np.unique(rng.integers(len(X), size=len(X)))
        yield find_graph(X[rows], edges, replace(settings, seed=int(rng.integers(2**31)))).links
