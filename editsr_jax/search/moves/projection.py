"""The rates inside a relation `g * Q = P` whose other constants are linear, from many starts.

This is variable projection (Golub and Pereyra, 1973), with Kaufman's Jacobian (1975).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

# Some starts and their rates -> [starts, terms, rows], and g and the weights, as one term each.
SidesFn = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]

_SURVIVORS = (96, 96, 80, 56, 40, 24, 12, 8, 4, 4, 4, 4, 4)  # At each iteration.
_NUDGE = 1e-7
_LONGEST_STEP = 0.7  # Of a rate, which therefore keeps its sign.


def _tame(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < 1e100, values, 0)


def _design(
    sides: SidesFn, is_below: np.ndarray, which: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """[starts, rows, terms]: P's, then Q's less their means, and last Q's constant, which is 1.

    So Q has a mean of 1, and cannot vanish.
    """
    products, g, weight = sides(which, rates)
    below = products[:, is_below][:, 1:]
    terms = products[:, ~is_below], g * (below - below.mean(axis=2, keepdims=True)), g
    return _tame(np.concatenate(terms, axis=1) * weight).mT


def _gauss_newton(
    design: Callable[[np.ndarray], np.ndarray], rates: np.ndarray, num_fixed: int, num_above: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each start: the error of P/Q, and the relative change of the rates that lowers it."""
    terms = design(rates)
    basis, triangle = np.linalg.qr(terms[..., :-1])
    triangle += 1e-150 * np.eye(triangle.shape[1])
    solution = -np.linalg.solve(triangle, basis.mT @ terms[..., -1:])
    coefficients = np.concatenate([solution, np.ones((len(rates), 1, 1))], axis=1)
    residual = terms @ coefficients
    # The residual alone would reward a Q that is near zero on all but a few rows.
    Q = terms[..., num_above:] @ coefficients[:, num_above:] / terms[..., -1:]
    error = np.linalg.norm(residual / Q, axis=(1, 2))

    nudged = rates * (1 + _NUDGE * np.eye(rates.shape[1])[num_fixed:, None])
    slopes = np.concatenate([design(r) @ coefficients - residual for r in nudged], 2) / _NUDGE
    slopes = _tame(slopes - basis @ (basis.mT @ slopes))
    gram = slopes.mT @ slopes
    gram += (1e-10 * gram + 1e-100) * np.eye(len(nudged))
    steps = np.zeros_like(rates)
    steps[:, num_fixed:] = -np.linalg.solve(gram, slopes.mT @ _tame(residual))[..., 0]
    return error, steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)


def best_rates(
    sides: SidesFn, is_below: np.ndarray, rates: np.ndarray, num_fixed: int
) -> tuple[int, np.ndarray]:
    """The best start, and its rates. `is_below` marks the terms of Q, of which 1 is the first."""
    which, steps, errors = np.arange(len(rates)), np.zeros_like(rates), np.full(len(rates), np.inf)
    for count in _SURVIVORS:
        kept = np.argsort(errors, kind="stable")[:count]
        which, rates, steps, errors = which[kept], rates[kept], steps[kept], errors[kept]
        trial, design = rates * (1 + steps), partial(_design, sides, is_below, which)
        error, further = _gauss_newton(design, trial, int(num_fixed), int(np.sum(~is_below)))
        is_better = error < errors
        rates[is_better], errors[is_better] = trial[is_better], error[is_better]
        steps = np.where(is_better[:, None], further, steps / 3)
    return int(which[errors.argmin()]), rates[errors.argmin()]
