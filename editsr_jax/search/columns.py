"""Which columns a search uses, when the table has more than a formula can hold."""

import numpy as np

from editsr_jax.ranks import ranks
from editsr_jax.trees.operators import MAX_VARIABLES

_TESTED_ROWS = 1000


def select_columns(X: np.ndarray, y: np.ndarray, named: list[int]) -> np.ndarray:
    """Indices of the columns that vary: at most MAX_VARIABLES, and at least one."""
    varying = np.flatnonzero(X.max(axis=0) > X.min(axis=0))
    if len(varying) <= MAX_VARIABLES:
        return varying if len(varying) else np.zeros(1, int)
    if len(kept := np.flatnonzero(np.isin(varying, named)).tolist()) > MAX_VARIABLES:
        raise ValueError(f"guesses and required columns may name at most {MAX_VARIABLES} columns")
    return np.sort(varying[_most_relevant(X[:_TESTED_ROWS, varying], y[:_TESTED_ROWS], kept)])


def _ranks(values: np.ndarray) -> np.ndarray:
    """With mean 0 and variance 1."""
    centred = ranks(values) - 0.5
    return centred / (centred.std() + 1e-12)


def _most_relevant(X: np.ndarray, y: np.ndarray, kept: list[int]) -> list[int]:
    """Forward selection on ranks. A column may count alone, or only in a product with another."""
    z = np.column_stack([_ranks(column) for column in X.T])
    shapes = np.stack([z, (z**2 - 1) / 0.9, np.cos(np.pi * z / 0.87) / 0.71])
    targets = np.column_stack([_ranks(y), _ranks(np.abs(y))])
    single = z.astype(np.float32)  # Testing every pair is most of the work.
    chosen = kept.copy()
    while len(chosen) < MAX_VARIABLES:
        products = [z[:, i] * z[:, j] for i in chosen for j in chosen if i < j]
        known = np.column_stack([np.ones(len(y)), *shapes[:, :, chosen], *products[: len(y) // 4]])
        residuals = targets - known @ np.linalg.lstsq(known, targets)[0]
        residuals /= residuals.std(axis=0) + 1e-12
        alone = ((shapes.transpose(0, 2, 1) @ residuals) ** 2).max(axis=(0, 2))
        paired = np.abs((single.T * residuals[:, 0].astype(np.float32)) @ single).max(axis=1) ** 2
        # There are many more pairs than columns, so a pair's evidence counts for less.
        scores = np.maximum(alone, paired / 2)
        scores[chosen] = -1
        chosen.append(int(scores.argmax()))
    return chosen
