"""Iterated local search over orders: polish one, shake it, and polish it again."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from editsr_jax.causal.graphs import Edges, Mask
from editsr_jax.causal.orders import Ordered, fit_order, move_each
from editsr_jax.causal.problem import Problem, linear_terms, pad, pose
from editsr_jax.causal.programs import program
from editsr_jax.causal.selection import TINY_VARIANCE
from editsr_jax.compiling.kernel import one_kernel

NOTABLE = 0.1  # Nats. A smaller change of cost is a tie.

_fit_order = program(one_kernel(fit_order), "fit_order")
_move_each = program(one_kernel(move_each), "move_each")


def cost_of(state: Ordered) -> float:
    return float(np.sum(np.asarray(state.fits.cost)))


def graph_of(problem: Problem, state: Ordered) -> Mask:
    graph = np.zeros((int(problem.size),) * 2, bool)
    effects, terms = np.nonzero(np.asarray(state.fits.terms))
    graph[effects, np.asarray(problem.owners)[:, terms]] = True
    return graph


def _padded(problem: Problem, permutation: np.ndarray) -> np.ndarray:
    return np.r_[permutation, len(permutation) : len(problem.known)].astype(np.int32)


def fitted(problem: Problem, places: np.ndarray) -> Ordered:
    no_terms = np.zeros((len(problem.known), len(problem.gram)), bool)
    return _fit_order(problem, _padded(problem, places), no_terms)


def greedy_places(covariance: np.ndarray, known: Mask) -> tuple[np.ndarray, np.ndarray]:
    """Take next the variable that the earlier ones leave least of. Also returns what they leave."""
    count, rest = len(known), covariance.copy()
    places, variances = np.full(count, -1), np.zeros(count)
    for place in range(count):
        is_ready = (places < 0) & ~known[:, places < 0].any(axis=1)
        chosen = np.argmin(np.where(is_ready, rest.diagonal(), np.inf))
        places[chosen] = place
        variances[chosen] = max(rest[chosen, chosen], TINY_VARIANCE * covariance[chosen, chosen])
        if variances[chosen] == rest[chosen, chosen]:  # Or else only rounding error is left.
            rest -= np.outer(rest[chosen], rest[chosen] / variances[chosen])
    return places, variances


def linear_problem(
    X: np.ndarray, Z: np.ndarray, edges: Edges, is_equal: bool
) -> tuple[Problem, np.ndarray]:
    """The problem, and the places to start from."""
    problem, count = pose(linear_terms(Z), edges), X.shape[1]
    scale = (X / np.abs(X).max()).std(axis=0) if is_equal else np.ones(count)
    covariance = np.asarray(problem.gram)[:count, :count] * np.outer(scale, scale)
    places, variances = greedy_places(covariance, edges.known)
    spread = is_equal * scale**2 / variances.mean()
    return problem._replace(spread=pad(spread, len(problem.known))), places


def polish(problem: Problem, state: Ordered, rng: np.random.Generator) -> Ordered:
    """Move every variable in turn, until a whole pass gains nothing."""
    count, size, before = int(problem.size), len(problem.known), np.inf
    while cost_of(state) < before - NOTABLE:
        before, luck = cost_of(state), rng.random((size, size)) * NOTABLE / size
        state = _move_each(problem, state, _padded(problem, rng.permutation(count)), luck)
    return state


def _shaken(problem: Problem, state: Ordered, rng: np.random.Generator) -> np.ndarray:
    count = int(problem.size)
    places = np.array(state.places)[:count]
    for pair in rng.integers(count, size=(round(np.log(count)) + 1, 2)):
        places[pair] = places[pair[::-1]]
    return places


def local_optima(
    problem: Problem, best: Ordered, rng: np.random.Generator, hints: Iterator[Ordered]
) -> Iterator[Ordered]:
    """The best order so far, at first and after each restart, which also polishes any next hint."""
    while True:
        yield best
        for start in (*islice(hints, 1), fitted(problem, _shaken(problem, best, rng))):
            state = polish(problem, start, rng)
            best = state if cost_of(state) < cost_of(best) + NOTABLE else best
