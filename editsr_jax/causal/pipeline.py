"""From a table, and the edges that the user knows, to its causal graph."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from editsr_jax.causal.gaussian_process import by_gaussian_process
from editsr_jax.causal.graphs import ancestors, equivalence_class, places_in
from editsr_jax.causal.local_search import (
    NOTABLE,
    cost_of,
    fitted,
    graph_of,
    linear_problem,
    local_optima,
    polish,
)
from editsr_jax.causal.orders import Ordered
from editsr_jax.causal.orientation import evident_edges, refine
from editsr_jax.causal.policy import SHIPPED_POLICY, load_policy
from editsr_jax.causal.reinforcement import policy_batches
from editsr_jax.causal.graphs import Edges
from editsr_jax.causal.graphs import Mask
from editsr_jax.causal.problem import Problem
from editsr_jax.causal.problem import Terms
from editsr_jax.causal.problem import curved_terms
from editsr_jax.causal.problem import linear_terms
from editsr_jax.causal.problem import penalty_for
from editsr_jax.causal.problem import pose
from editsr_jax.causal.units import standardise
from editsr_jax.causal.regression import Regress, Regression, by_terms, dither, residual_of
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.search.engine import on_cpu_in_float64

SAMPLED_ROWS = 5000  # For all but the linear search, which sees every row.
PROCESS_ROWS, PROCESS_COLUMNS = 1000, 16  # The most that a Gaussian process is given.

_FEW_VALUES = 10


class Graph(NamedTuple):
    links: Mask  # An undecided edge is entered both ways.
    dag: Mask  # One of the graphs that `links` allows.
    is_nonlinear: bool


def best_orders(
    problem: Problem, places: np.ndarray, settings: CausalSettings, rng: np.random.Generator
) -> Iterator[Ordered]:
    """The best order so far, after each round of `settings.method`."""
    if settings.method == "local":
        return local_optima(problem, fitted(problem, places), rng)
    config, params = load_policy(Path(settings.policy or SHIPPED_POLICY))
    batches = policy_batches(problem, config, params, settings.reward == "dense", rng)
    states = (fitted(problem, places[np.argmin(costs)]) for places, costs in batches)
    if settings.method == "both":
        states = (polish(problem, state, rng) for state in states)
    return accumulate(states, partial(min, key=cost_of))


def _search(
    problem: Problem, places: np.ndarray, settings: CausalSettings, rng: np.random.Generator
) -> Mask:
    """Without `settings.rounds`, stop once several in a row have gained nothing."""
    patience = int(np.clip(40_000 / int(problem.size) / len(problem.gram), 2, 20))
    lowest, idle = np.inf, 0
    for best in islice(best_orders(problem, places, settings, rng), settings.rounds):
        lowest, idle = (cost_of(best), 0) if cost_of(best) < lowest - NOTABLE else (lowest, idle + 1)
        if settings.rounds is None and idle >= patience:
            break
    return graph_of(problem, best)


def _is_curved(terms: Terms, dag: Mask) -> bool:
    """Does any curve of a variable's non-descendants explain what its linear regression leaves?"""
    (rows, num_terms), count = terms.values.shape, len(dag)
    Z = np.asfortranarray(terms.values[:, :count])
    gram = Z.T @ Z
    residuals = np.array([residual_of(Z, gram, v, parents) for v, parents in enumerate(dag)])
    sums, squares = residuals @ terms.values, residuals**2 @ terms.values**2
    # Rare large values inflate the one estimate of the sum's variance, or else the other.
    variances = np.maximum(squares, np.sum(residuals**2, axis=1, keepdims=True))
    follows = ancestors(dag).T | np.eye(count, dtype=bool)
    is_tested = ~follows[:, terms.owners].any(axis=1) & (np.arange(num_terms) >= count)
    return bool(np.any(is_tested & (sums**2 > variances * (2 * np.log(count * num_terms) + 10))))


def _regression(Z: np.ndarray, terms: Terms, edges: Edges, rng: np.random.Generator) -> Regress:
    return by_terms(terms, pose(terms, edges), dither(Z, rng))


def _nonlinear_regression(Z: np.ndarray, edges: Edges, rng: np.random.Generator) -> Regress:
    """In a narrow table, each variable takes the cheaper of two models."""
    if Z.shape[1] > PROCESS_COLUMNS:
        return _regression(Z, curved_terms(Z), edges, rng)
    Z = standardise(Z[:PROCESS_ROWS])
    models = _regression(Z, curved_terms(Z), edges, rng), by_gaussian_process(Z, dither(Z, rng))

    def regress(*question: object) -> Regression:
        return min((model(*question) for model in models), key=lambda fit: fit.gaussian_cost)

    return regress


def _find(X: np.ndarray, edges: Edges, settings: CausalSettings) -> Graph:
    rng, Z = np.random.default_rng(settings.seed), standardise(X)
    dag = _search(*linear_problem(X, Z, edges, settings.equal_variance), settings, rng)
    if settings.equal_variance:
        return Graph(dag, dag, is_nonlinear=False)

    Z = standardise(Z[rng.permutation(len(Z))[:SAMPLED_ROWS]])
    regress = _regression(Z, linear_terms(Z), edges, rng)
    dag = refine(dag, regress, edges)
    is_nonlinear = settings.mechanisms == "nonlinear"
    if settings.mechanisms != "linear":
        terms = curved_terms(Z)
        if is_nonlinear := is_nonlinear or _is_curved(terms, dag):
            dag = _search(pose(terms, edges), places_in(dag), settings, rng)
            regress = _nonlinear_regression(Z, edges, rng)
            dag = refine(dag, regress, edges)

    settled = edges.known | edges.forbidden.T
    is_continuous = np.array([len(np.unique(column)) > _FEW_VALUES for column in Z.T])
    evident = evident_edges(dag, settled, regress, penalty_for(*Z.shape))
    settled = settled | evident & np.outer(is_continuous, is_continuous)
    return Graph(equivalence_class(dag, settled), dag, is_nonlinear)


def find_graph(X: np.ndarray, edges: Edges, settings: CausalSettings) -> Graph:
    """`X` is finite, and none of its columns is a linear function of the others."""
    with on_cpu_in_float64(), threadpool_limits(1):
        return _find(X, edges, settings)


def resampled_links(
    X: np.ndarray, edges: Edges, settings: CausalSettings, graph: Graph
) -> Iterator[Mask]:
    """The graphs of `settings.bootstrap` resamples, each searched afresh.

    A row that is drawn twice counts once: its twin would pass for evidence, and add false edges.
    """
    rng = np.random.default_rng([settings.seed, 1])
    settings = replace(settings, mechanisms="nonlinear" if graph.is_nonlinear else "linear")
    for _ in range(settings.bootstrap):
        rows = np.unique(rng.integers(len(X), size=len(X)))
        yield find_graph(X[rows], edges, replace(settings, seed=int(rng.integers(2**31)))).links
