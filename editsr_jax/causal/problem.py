"""What the compiled programs know of a table: the correlations of its terms, padded."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from editsr_jax.causal.graphs import Edges
from editsr_jax.trees.padded import AnyArray

_SMALLEST_PADDING = 16
_KNOTS = np.array([0.04, 0.15, 0.32, 0.5, 0.68, 0.85, 0.96])
_MAX_TERMS = 2048
_MAX_COLUMNS_FOR_PRODUCTS = 32


class Terms(NamedTuple):
    """Standardised functions of one or two variables. The variables themselves come first."""

    values: Float[np.ndarray, "rows terms"]
    owners: Int[np.ndarray, "2 terms"]


class Problem(NamedTuple):
    gram: Float[AnyArray, "terms terms"]
    owners: Int[AnyArray, "2 terms"]  # Padding belongs to variable 0, and explains nothing.
    known: Bool[AnyArray, "variables variables"]
    forbidden: Bool[AnyArray, "variables variables"]
    spread: Float[AnyArray, " variables"]  # Variance over the shared noise variance, or else 0.
    size: Int[AnyArray, ""]  # The variables from here on are padding, and come last in an order.
    rows: Float[AnyArray, ""]
    penalty: Float[AnyArray, ""]  # Nats for each term of a regression.


def linear_terms(Z: np.ndarray) -> Terms:
    return Terms(Z, np.tile(np.arange(Z.shape[1]), (2, 1)))


def curved_terms(Z: np.ndarray) -> Terms:
    """Each variable, smooth hinges at its quantiles and, in a narrow table, products of two."""
    count = Z.shape[1]
    knots = np.quantile(Z, _KNOTS if 8 * count <= _MAX_TERMS else _KNOTS[1::2], axis=0)
    hinges = np.sqrt((Z[:, None] - knots) ** 2 + 0.1)
    hinges -= Z[:, None] * np.einsum("rkv,rv->kv", hinges, Z) / len(Z)
    pairs = np.array(np.triu_indices(count * (count <= _MAX_COLUMNS_FOR_PRODUCTS), 1))
    curves = np.hstack([hinges.reshape(len(Z), -1), Z[:, pairs[0]] * Z[:, pairs[1]]])
    curves -= curves.mean(axis=0)
    curves /= np.maximum(curves.std(axis=0), 1e-3)  # A two-valued column's hinges are flat.
    owners = np.hstack([np.tile(np.arange(count), (2, len(knots) + 1)), pairs])
    return Terms(np.hstack([Z, curves]), owners)


def padded_size(count: int) -> int:
    return max(1 << (count - 1).bit_length(), _SMALLEST_PADDING)


def pad(array: np.ndarray, *shape: int) -> np.ndarray:
    padded = np.zeros(shape, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def penalty_for(rows: int, count: int) -> float:
    """The extended BIC (Chen and Chen, 2008): false edges stay rare as the columns grow."""
    return (np.log(rows) + 3 * np.log(count)) / 2


def pose(terms: Terms, edges: Edges) -> Problem:
    (rows, num_terms), count = terms.values.shape, len(edges.known)
    size = padded_size(count)
    width = size if num_terms == count else max(padded_size(num_terms), min(16 * size, 512))
    gram = pad(terms.values.T @ terms.values / rows, width, width)
    np.fill_diagonal(gram, 1.0)
    return Problem(
        gram,
        pad(terms.owners.astype(np.int32), 2, width),
        pad(edges.known, size, size),
        pad(edges.forbidden, size, size),
        np.zeros(size),
        np.array(count, np.int32),
        np.array(rows, float),
        np.array(penalty_for(rows, count) + np.log(num_terms / count)),
    )
