"""Telling whether mechanisms are curved, and refining the graph of a table where they are."""

from functools import partial

import numpy as np

from editsr_jax.causal.gaussian_process import by_gaussian_process
from editsr_jax.causal.graphs import Edges, Mask, ancestors
from editsr_jax.causal.local_search import greedy_places
from editsr_jax.causal.orientation import refine, total_cost
from editsr_jax.causal.problem import curved_terms
from editsr_jax.causal.regression import Regress, Regression, Variables, by_terms, cheapest, dither
from editsr_jax.causal.units import normal_scores, standardise
from editsr_jax.ranks import ranks

PROCESS_ROWS, PROCESS_COLUMNS = 1000, 16  # The most that a Gaussian process is given.

_SKETCH_ROWS = 200
_PARENT_COST = 3.0  # Nats. The terms of a new parent would otherwise cost no more than others.


def is_curved(Z: np.ndarray, dag: Mask) -> bool:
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


def _flexible_regression(Z: np.ndarray, edges: Edges, rng: np.random.Generator) -> Regress:
    """Each variable takes the cheaper of a Gaussian process and a sum of terms."""
    Z = standardise(Z)
    process = by_gaussian_process(Z, dither(Z, rng))
    terms = by_terms(curved_terms(Z), edges, rng)

    def regress(target: int, *sets: Variables) -> Regression:
        summed = terms(target, *sets)
        cost = summed.gaussian_cost + _PARENT_COST * len(summed.parents)
        return cheapest([process(target, *sets), summed._replace(gaussian_cost=cost)])

    return regress


def _rival_start(Z: np.ndarray, edges: Edges, rng: np.random.Generator) -> Mask:
    """Sums of terms can mislead. So search from random orders too, cheaply, on few rows."""
    regress, count = _flexible_regression(Z[:_SKETCH_ROWS], edges, rng), Z.shape[1]
    dags = []
    for _ in range(min(900 // count**2, 30)):
        places, _ = greedy_places(np.diag(rng.random(count)), edges.known)
        dags.append(refine(places[:, None] > places, regress, edges))
    return min(dags, key=partial(total_cost, regress=regress))


def refine_curved(
    Z: np.ndarray, dag: Mask, edges: Edges, rng: np.random.Generator
) -> tuple[np.ndarray, Mask, Regress]:
    """The rows that were used, the graph, and the regression that chose it."""
    if len(dag) > PROCESS_COLUMNS:
        regress = by_terms(curved_terms(Z), edges, rng)
    else:
        Z = Z[:PROCESS_ROWS]
        regress = _flexible_regression(Z, edges, rng)
        dag = min(dag, _rival_start(Z, edges, rng), key=partial(total_cost, regress=regress))
    return Z, refine(dag, regress, edges), regress
