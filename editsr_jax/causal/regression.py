"""One variable's regression on its parents, with credit for noise that is not Gaussian."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import ndtr

from editsr_jax.causal.graphs import Edges
from editsr_jax.causal.problem import Terms, pose
from editsr_jax.causal.programs import program
from editsr_jax.causal.selection import select_among

Variables = frozenset[int]


class Regression(NamedTuple):
    parents: Variables
    gaussian_cost: float  # In nats. It alone chooses among parents.
    credit: float
    residual: np.ndarray  # With its dither.

    @property
    def cost(self) -> float:
        return self.gaussian_cost - self.credit


# A target, the parents that it must have, those to start from, and all that it may have.
Regress = Callable[[int, Variables, Variables, Variables], Regression]

_LEVELS = ndtr(np.linspace(-2.4, 2.4, 15))
_CHANCE_CREDIT = 14.0  # Nats. Gaussian noise earns more about one time in a hundred.


def cheapest(fits: Iterable[Regression]) -> Regression:
    return min(fits, key=lambda fit: fit.gaussian_cost)


def dither(Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise as wide as each column's steps, lest ties between its values pass for sharp peaks."""
    steps = [np.median(np.diff(np.unique(column))) if column.any() else 1 for column in Z.T]
    return rng.uniform(-0.5, 0.5, Z.shape) * steps


def shape_credit(residual: np.ndarray) -> float:
    """The nats that a histogram of `residual` saves over a Gaussian, beyond what chance gives."""
    count = len(residual)
    ranks = np.unique((_LEVELS * count).astype(int).clip(3, count - 3))
    ordered = np.sort(residual - residual.mean()) / residual.std()
    edges = (ordered[ranks - 1] + ordered[ranks]) / 2
    counts = np.diff(ranks, prepend=0, append=count)
    expected = count * np.diff(ndtr(edges), prepend=0, append=1)
    return max(counts @ np.log(counts / np.maximum(expected, counts / 100)) - _CHANCE_CREDIT, 0.0)


def judged(parents: Variables, cost: float, residual: np.ndarray) -> Regression:
    return Regression(parents, cost, shape_credit(residual), residual.astype(np.float32))


def negentropy(values: np.ndarray) -> float:
    """Like `shape_credit`, but true to the longest tails, at the price of more noise."""
    window = max(int(len(values) ** (1 / 3)), 2)
    ordered = np.pad(np.sort(values) / values.std(), window, "edge").astype(float)
    spacings = np.maximum(ordered[2 * window :] - ordered[: -2 * window], 1e-9)  # Vasicek, 1976.
    entropy = np.log(spacings * len(values) / (2 * window)).mean()
    return len(values) * ((1 + np.log(2 * np.pi)) / 2 - entropy)


def residual_of(values: np.ndarray, gram: np.ndarray, target: int, used: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(used)
    weights = np.linalg.lstsq(gram[np.ix_(used, used)], gram[used, target])[0]
    return values[:, target] - values[:, used] @ weights


_select = program(select_among, "select")


def by_terms(terms: Terms, edges: Edges, rng: np.random.Generator) -> Regress:
    problem, dithering = pose(terms, edges), dither(terms.values[:, : len(edges.known)], rng)
    values, on_device = np.asfortranarray(terms.values), jax.device_put(problem)

    @cache
    def regress(target: int, *sets: Variables) -> Regression:
        masks = np.zeros((len(sets), len(problem.gram)), bool)
        for mask, variables in zip(masks, sets, strict=True):
            mask[list(variables)] = True
        used, cost = map(np.asarray, _select(on_device, np.int32(target), masks))
        residual = residual_of(values, np.asarray(problem.gram), target, used)
        parents = frozenset(np.asarray(problem.owners)[:, used].ravel().tolist())
        return judged(parents, float(cost), residual + dithering[:, target])

    return regress
