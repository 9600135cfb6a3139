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
from editsr_jax.causal.orientation import evident_edges, information, refine, total_cost
from editsr_jax.causal.policy import SHIPPED_POLICY, load_policy
from editsr_jax.causal.problem import Problem, Terms, curved_terms, linear_terms, pose
from editsr_jax.causal.regression import (
    Regress,
    Regression,
    Variables,
    by_terms,
    cheapest,
    dither,
)
from editsr_jax.causal.reinforcement import policy_orders
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.causal.units import normal_scores, ranks, standardise
from editsr_jax.search.engine import on_cpu_in_float64

SAMPLED_ROWS = 5000  # For all but the linear search, which sees every row.
PROCESS_ROWS, PROCESS_COLUMNS = 1000, 16  # The most that a Gaussian process is given.

_NARROW = 16  # Columns. Up to here local search does as well alone, and compiles far sooner.
_SKETCH_ROWS = 200
_PARENT_COST = 3.0  # Nats. The terms of a new parent would otherwise cost no more than others.
_FEW_VALUES = 10
_LONG_TAILED = 5.0  # Kurtosis.


class Graph(NamedTuple):
    links: Mask  # An undecided edge is entered both ways.
    dag: Mask  # One of the graphs that `links` allows.
    is_nonlinear: bool = False
    is_ranked: bool = False  # It explains the columns' normal scores.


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


def _is_curved(Z: np.ndarray, dag: Mask) -> bool:
    """Does any curve of a variable's non-descendants explain what its linear regression leaves?

    The test is on ranks, since a few far values would blind it.
    """
    terms, Z = curved_terms(standardise(normal_scores(Z))), np.asfortranarray(Z)

    def left_by(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
        return values - Z[:, parents] @ np.linalg.lstsq(Z[:, parents], values)[0]

    # Ranking brings back the error of the fitted weights, which a second fit takes out.
    left = [left_by(row, ranks(left_by(row, Z[:, v])) - 0.5) for v, row in enumerate(dag)]
    sums = standardise(np.transpose(left)).T @ terms.values
    follows = ancestors(dag).T | np.eye(len(dag), dtype=bool)
    is_tested = ~follows[:, terms.owners].any(axis=1)
    return bool(np.any(is_tested & (sums**2 / len(Z) > 2 * np.log(sums.size) + 10)))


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
        summed = terms(target, *sets)
        cost = summed.gaussian_cost + _PARENT_COST * len(summed.parents)
        return cheapest([process(target, *sets), summed._replace(gaussian_cost=cost)])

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


def _find(X: np.ndarray, edges: Edges, settings: CausalSettings) -> tuple[Graph, float]:
    """The graph and its information for each row."""
    rng, Z = np.random.default_rng(settings.seed), standardise(X)
    dag = _search(*linear_problem(X, Z, edges, settings.equal_variance), settings, rng)
    if settings.equal_variance:
        return Graph(dag, dag), 0.0

    Z = standardise(Z[rng.permutation(len(Z))[:SAMPLED_ROWS]])
    regress = _regression(Z, linear_terms(Z), edges, rng)
    dag = refine(dag, regress, edges)
    is_auto = settings.mechanisms == "auto"
    if is_nonlinear := _is_curved(Z, dag) if is_auto else settings.mechanisms == "nonlinear":
        dag = _search(pose(terms := curved_terms(Z), edges), places_in(dag), settings, rng)
        if X.shape[1] > PROCESS_COLUMNS:
            regress = _regression(Z, terms, edges, rng)
        else:
            Z = Z[:PROCESS_ROWS]
            regress = _flexible_regression(Z, edges, rng)
            dag = min(dag, _rival_start(Z, edges, rng), key=partial(total_cost, regress=regress))
        dag = refine(dag, regress, edges)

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
