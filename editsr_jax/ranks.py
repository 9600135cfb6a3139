"""Ranks. SciPy has them too, in a module that takes half a second to import."""

import numpy as np


def ranks(values: np.ndarray) -> np.ndarray:
    """Between 0 and 1, with a mean of a half. Equal values share theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[inverse] / len(values)
