"""Regression by a Gaussian process, for mechanisms in which many parents interact.

The cost is the marginal likelihood under a linear plus a squared-exponential kernel. The paper's
in-sample residuals would reward every extra parent.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from editsr_jax.causal.regression import Regress, Regression, Variables, cheapest, judged

Tuning = tuple[int, int]  # Steps of the squared length scale, and of the noise's share.

_NEIGHBOURS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1))
_TUNING_COST = 4.0  # Nats.
_WORTH_TUNING = 15.0


def marginal_cost(X: np.ndarray, y: np.ndarray, tuning: Tuning) -> tuple[float, np.ndarray]:
    """With the kernel's best overall scale. Also returns a multiple of the residuals."""
    length, noise, rows = 2.0 ** tuning[0], 2.5 ** tuning[1], len(y)
    # Single precision is twice as fast, and enough while the noise keeps the kernel regular.
    dtype: Any = np.float32 if noise > 0.02 else np.float64
    half, ones = np.sum(X * X, axis=1, keepdims=True) / -2, np.ones((rows, 1))
    left, right = np.hstack([X, half, ones]) / length, np.hstack([X, ones, half])
    kernel = (left.astype(dtype) @ right.astype(dtype).T).T
    np.exp(np.maximum(kernel, -20, out=kernel), out=kernel)
    syrk = blas.get_blas_funcs("syrk", dtype=dtype)
    kernel = syrk(0.3 / X.shape[1], X, 1.0, kernel, lower=True, overwrite_c=True)
    kernel[np.diag_indices(rows)] += noise
    potrf, potrs = lapack.get_lapack_funcs(("potrf", "potrs"), dtype=dtype)
    factor, failure = potrf(kernel, lower=True, clean=False, overwrite_a=True)
    if failure:
        return np.inf, y
    weights = potrs(factor, y, lower=True)[0].astype(float)
    cost = rows / 2 * np.log(y @ weights / rows) + np.log(factor.diagonal().astype(float)).sum()
    return cost, noise * weights


def by_gaussian_process(Z: np.ndarray, dithering: np.ndarray) -> Regress:
    latest: dict[int, Tuning] = dict.fromkeys(range(Z.shape[1]), (0, 0))

    @cache
    def evaluate(target: int, parents: Variables, tuning: Tuning) -> Regression:
        cost, residual = 0.0, Z[:, target]
        if parents and residual.any():  # A column of rare events may be constant in a sample.
            cost, residual = marginal_cost(Z[:, sorted(parents)], Z[:, target], tuning)
        # Beforehand, every number of parents is as likely as any other.
        cost += _TUNING_COST * bool(parents) + math.log(math.comb(Z.shape[1] - 1, len(parents)))
        return judged(parents, cost, residual + dithering[:, target])

    @cache
    def tune(target: int, parents: Variables) -> Tuning:
        def cost(tuning: Tuning) -> float:
            is_sane = -4 <= tuning[0] <= 8 and -18 <= tuning[1] <= 5
            return evaluate(target, parents, tuning).gaussian_cost if is_sane else np.inf

        best, start = latest[target], None
        while best != start:
            start = best
            for length, noise in _NEIGHBOURS:
                while cost(further := (best[0] + length, best[1] + noise)) < cost(best) - 0.5:
                    best = further
        latest[target] = best
        return best

    def tuned(target: int, parents: Variables) -> Regression:
        return evaluate(target, parents, tune(target, parents))

    def regress(
        target: int, required: Variables, start: Variables, allowed: Variables
    ) -> Regression:
        best = tuned(target, start)
        while free := sorted(allowed - required):
            latest[target] = tuning = tune(target, best.parents)
            # Parents that act only together show when all are taken at once.
            others = [allowed, *(best.parents ^ {other} for other in free)]
            rivals = [evaluate(target, own, tuning) for own in others if own != best.parents]
            rival = cheapest(rivals)
            if rival.gaussian_cost < best.gaussian_cost + _WORTH_TUNING:
                rival = tuned(target, rival.parents)
            if rival.gaussian_cost >= best.gaussian_cost:
                break
            best = rival
        return best

    return regress
