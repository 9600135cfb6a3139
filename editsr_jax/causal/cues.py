"""What the policy sees of a table, and of each variable once some others are placed.

The paper shows its encoder raw rows, which mean nothing on another table. These cues depend on
neither the rows' order, the columns' order nor their units, so a policy can be pretrained.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from editsr_jax.causal.problem import Problem, pad
from editsr_jax.causal.selection import TINY_VARIANCE
from editsr_jax.trees.padded import AnyArray

NUM_CUES = 10


class View(NamedTuple):
    """The encoder's input."""

    nodes: Float[AnyArray, "*tables variables features"]
    pairs: Float[AnyArray, "*tables variables variables features"]
    is_real: Bool[AnyArray, "*tables variables"]


class Scene(NamedTuple):
    correlation: Float[AnyArray, "variables variables"]
    neighbours: Float[AnyArray, "variables variables"]  # Near 1 if dependent, given all others.
    precision: Float[AnyArray, " variables"]
    spread: Float[AnyArray, " variables"]
    threshold: Float[AnyArray, ""]  # The squared correlation that just pays for an edge.


def _significance(squared: AnyArray, threshold: AnyArray) -> AnyArray:
    return (squared / (squared + threshold)) ** 2


def _squared_correlation(matrix: np.ndarray) -> np.ndarray:
    diagonal = np.maximum(matrix.diagonal(), TINY_VARIANCE)
    return np.minimum(matrix**2 / np.outer(diagonal, diagonal), 1) * ~np.eye(
        len(matrix), dtype=bool
    )


def observe(problem: Problem) -> tuple[View, Scene]:
    count, size = int(problem.size), len(problem.known)
    correlation = np.asarray(problem.gram)[:count, :count]
    precision = np.linalg.inv(correlation + TINY_VARIANCE * np.eye(count))
    threshold, spread = 2 * problem.penalty / problem.rows, np.asarray(problem.spread)
    marginal, partial = _squared_correlation(correlation), _squared_correlation(precision)
    related, neighbours = (np.asarray(_significance(x, threshold)) for x in (marginal, partial))

    def fill_in(variable: int) -> float:
        """The dependences that forgetting a variable adds. A sink's only takes some away."""
        near = np.flatnonzero(neighbours[variable] > 0.1)
        link, block = precision[variable, near], np.ix_(near, near)
        without = precision[block] - np.outer(link, link / precision[variable, variable])
        return np.sum(_significance(_squared_correlation(without), threshold) - neighbours[block])

    features = [
        np.log(np.abs(precision.diagonal())) / 3,
        np.log1p(neighbours.sum(axis=1)),
        related.mean(axis=1),
        marginal.mean(axis=1),
        np.arcsinh([fill_in(variable) for variable in range(count)]),
        np.log1p(spread[:count]) / 3,
    ]
    nodes = np.transpose(features).astype(np.float32)
    pairs = np.stack([marginal**0.5, related, partial**0.5, neighbours], -1).astype(np.float32)
    view = View(pad(nodes, size, len(features)), pad(pairs, size, size, 4), np.arange(size) < count)
    return view, Scene(
        pad(correlation - np.eye(count), size, size) + np.eye(size),
        pad(neighbours.astype(np.float32), size, size),
        pad(np.abs(precision.diagonal()) - 1, size) + 1,
        spread,
        np.asarray(threshold, np.float32),
    )


def sweep(matrix: Array, variable: Array) -> Array:
    """Regress every other variable on one more: the sweep operator, in full."""
    is_variable, pivot = jnp.arange(len(matrix)) == variable, matrix[variable, variable]
    pivot = jnp.maximum(pivot, TINY_VARIANCE)
    update = jnp.where(is_variable, pivot - 1, matrix[variable])
    swept = matrix - jnp.outer(update, update / pivot)
    return jnp.where(jnp.outer(is_variable, is_variable), -1 / pivot, swept)


def cues(scene: Scene, swept: Array, is_placed: Array) -> Float[Array, "variables cues"]:
    """`swept` is the correlation matrix, swept on the variables that are placed."""
    variance = jnp.maximum(jnp.abs(swept.diagonal()), TINY_VARIANCE)
    scale = jax.lax.rsqrt(variance)
    squared = jnp.minimum(jnp.square(swept * jnp.outer(scale, scale)), 1).astype(jnp.float32)
    tied = _significance(squared, scene.threshold) * ~jnp.eye(len(swept), dtype=bool)
    sides = jnp.stack([is_placed, ~is_placed], axis=1).astype(jnp.float32)
    both = tied * scene.neighbours
    counts = [links @ sides for links in (both, tied - both, scene.neighbours - both)]
    excess = jnp.log(jnp.where(scene.spread > 0, variance * scene.spread, 1))
    left, shared = jnp.log(variance) / 3, jnp.log(variance * scene.precision) / 2
    levels = jnp.stack([left, shared, excess / 3, jnp.tanh(5 * excess)], axis=1).astype(jnp.float32)
    return jnp.hstack([*map(jnp.log1p, counts), levels]) * ~is_placed[:, None]
