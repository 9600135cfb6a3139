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
from editsr_jax.causal.graphs import Edges, Mask, ancestors, equivalence_class, places_in
from editsr_jax.causal.local_search import (
    NOTABLE,
    cost_of,
    fitted,
    graph_of,
    greedy_places,
    linear_problem,
    local_optima,
)
from editsr_jax.causal.orders import Ordered
from editsr_jax.causal.orientation import evident_edges, refine, total_cost
from editsr_jax.causal.policy import SHIPPED_POLICY, load_policy
from editsr_jax.causal.problem import Problem, Terms, curved_terms, linear_terms, penalty_for, pose
from editsr_jax.causal.regression import (
    Regress,
    Regression,
    Variables,
    by_terms,
    cheapest,
    dither,
    residual_of,
)
from editsr_jax.causal.reinforcement import policy_orders
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.causal.units import standardise
from editsr_jax.search.engine import on_cpu_in_float64

SAMPLED_ROWS = 5000  # For all but the linear search, which sees every row.
PROCESS_ROWS, PROCESS_COLUMNS = 1000, 16  # The most that a Gaussian process is given.

_NARROW = 16  # Columns. Up to here local search does as well alone, and compiles far sooner.
_SKETCH_ROWS = 200
_PARENT_COST = 3.0  # Nats. The terms of a new parent would otherwise cost no more than others.
_FEW_VALUES = 10


class Graph(NamedTuple):
    links: Mask  # An undecided edge is entered both ways.
    dag: Mask  # One of the graphs that `links` allows.
    is_nonlinear: bool


def best_orders(
    problem: Problem, places: np.ndarray, settings: CausalSettings, rng: np.random.Generator
) -> Iterator[Ordered]:
    """The best order so far, after each round of `settings.method`."""
    hints = None
    if settings.method != "local" and (settings.method != "auto" or problem.size > _NARROW):
        policy = load_policy(Path(settings.policy or SHIPPED_POLICY))
        hints = policy_orders(problem, *policy, settings.reward, rng)
        if settings.method == "policy":
            return accumulate(hints, partial(min, key=cost_of))
    return local_optima(problem, fitted(problem, places), rng, hints)


def _search(
    problem: Problem, places: np.ndarray, settings: CausalSettings, rng: np.random.Generator
) -> Mask:
    """Without `settings.rounds`, stop once several in a row have gained nothing."""
    patience = int(np.clip(40_000 / int(problem.size) / len(problem.gram), 2, 20))
    lowest, idle = np.inf, 0
    for best in islice(best_orders(problem, places, settings, rng), settings.rounds):
        lowest, idle = (
            (cost_of(best), 0) if cost_of(best) < lowest - NOTABLE else (lowest, idle + 1)
        )
        if settings.rounds is None and idle >= patience:
            break
    return graph_of(problem, best)


def _is_curved(terms: Terms, dag: Mask) -> bool:
    """Does any curve of a variable's non-descendants explain what its linear regression leaves?"""
    num_terms, count = terms.values.shape[1], len(dag)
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


def _flexible_regression(Z: np.ndarray, edges: Edges, rng: np.random.Generator) -> Regress:
    """Each variable takes the cheaper of a Gaussian process and a sum of terms."""
    Z = standardise(Z)
    process, terms = (
        by_gaussian_process(Z, dither(Z, rng)),
        _regression(Z, curved_terms(Z), edges, rng),
    )

    def regress(target: int, *sets: Variables) -> Regression:
        parents, cost, credit = terms(target, *sets)
        summed = Regression(parents, cost + _PARENT_COST * len(parents), credit)
        return cheapest([process(target, *sets), summed])

    return regress


def _rival_start(Z: np.ndarray, edges: Edges, rng: np.random.Generator) -> Mask:
    """Sums of terms can mislead. So search from random orders too, cheaply, on few rows."""
    regress, count = _flexible_regression(Z[:_SKETCH_ROWS], edges, rng), Z.shape[1]
    orders = (
        greedy_places(np.diag(rng.random(count)), edges.known)[0]
        for _ in range(min(900 // count**2, 30))
    )
    dags = (refine(places[:, None] > places, regress, edges) for places in orders)
    return min(dags, key=partial(total_cost, regress=regress))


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
            if X.shape[1] > PROCESS_COLUMNS:
                regress = _regression(Z, terms, edges, rng)
            else:
                regress = _flexible_regression(Z[:PROCESS_ROWS], edges, rng)
                dag = min(
                    dag, _rival_start(Z, edges, rng), key=partial(total_cost, regress=regress)
                )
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
