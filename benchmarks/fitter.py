"""Ten-iteration fits a second on one core: 8 constants, 128 rows, float64.

python benchmarks/fitter.py
"""

import os
import time

import jax
import numpy as np

from editsr_jax.compiling.kernel import COMPILER_OPTIONS
from editsr_jax.fitting.fitter import NO_SNAPPING, fit_trees
from editsr_jax.fitting.least_squares import Budget
from editsr_jax.fitting.rows import to_rows
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, add, call, leaf, mul, power
from editsr_jax.trees.operators import Op
from editsr_jax.trees.packing import pack
from editsr_jax.trees.size import measure

BATCH = 64
ITERATIONS = 10
SECONDS = 3


def formula(c: np.ndarray) -> Node:
    """Fifteen nodes, with an exponential, a sine and a quotient."""
    decay = mul(leaf(c[0], [0.7 * c[1]]), call(Op.EXP, leaf(-c[2], [0, 1])))
    wave = mul(leaf(c[3]), call(Op.SIN, leaf(c[4], [0, 0, 1])))
    ratio = power(add(leaf(c[5]), leaf(c[6], [0, 1, 1.3 * c[7]])), -1.0)
    return add(decay, wave, ratio)


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 2, (128, 3))
    y = evaluate(formula(np.ones(8)), X) + 0.05 * rng.standard_normal(128)
    nodes = [formula(rng.uniform(0.5, 1.5, 8)) for _ in range(BATCH)]
    with jax.enable_x64(True):
        rows = jax.device_put(to_rows(X, y, np.ones(128)))
        arguments = (pack(nodes), np.full(BATCH, NO_SNAPPING), rows, Budget(ITERATIONS, 0.0))
        began = time.perf_counter()
        fit = jax.jit(fit_trees).lower(*arguments).compile(COMPILER_OPTIONS)
        print(f"compiled in {time.perf_counter() - began:.2f} s")
        began, iterations = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < SECONDS:
            iterations += np.asarray(fit(*arguments).iterations).sum()
    # Counting the iterations that ran keeps a fit that stops early from flattering the rate.
    rate = iterations / ITERATIONS / elapsed
    print(f"{rate:,.0f} ten-iteration fits a second ({measure(nodes[0])[1]} constants, 128 rows)")


if __name__ == "__main__":
    main()
