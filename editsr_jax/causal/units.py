"""Freeing a table of its units."""

import numpy as np
from scipy.special import ndtri

from editsr_jax.ranks import ranks


def standardise(X: np.ndarray) -> np.ndarray:
    """Rounded, and given a sign, so that a change of units leaves the very same bits."""
    Z = X / np.maximum(np.abs(X).max(axis=0), 1e-300)
    Z -= Z.mean(axis=0)
    Z *= np.where(Z[0] < 0, -(2.0**28), 2.0**28) / np.maximum(Z.std(axis=0), 1e-100)
    return np.rint(Z, out=Z) / 2.0**28


def normal_scores(X: np.ndarray) -> np.ndarray:
    return ndtri(np.transpose([ranks(column) for column in X.T]))
