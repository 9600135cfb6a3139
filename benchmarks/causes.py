"""Processor seconds for one CORL iteration at gCastle's sizes.

python benchmarks/causes.py [PYTHON]    # A Python that has gcastle and torch.
"""

import sys
import time
from itertools import islice, repeat
from pathlib import Path

import jax
import numpy as np

from editsr_jax.causal.cues import observe
from editsr_jax.causal.graphs import no_edges
from editsr_jax.causal.local_search import linear_problem
from editsr_jax.causal.policy import PolicyConfig, initial_policy
from editsr_jax.causal.problem import Problem
from editsr_jax.causal.reinforcement import iterations
from editsr_jax.causal.units import standardise
from editsr_jax.compiling.cache import on_cpu_in_float64
from editsr_jax.evaluation.causes.cases import generate
from editsr_jax.evaluation.causes.trials import run_peer

SIZES, BATCH, SAMPLED_ROWS = PolicyConfig(width=256, heads=8, layers=3), 64, 100
TIMED, TIMED_PEER = 5, 2


def problem_of(X: np.ndarray) -> Problem:
    return linear_problem(X, standardise(X), no_edges(X.shape[1]), is_equal=True)[0]


def iteration(python: str | None = None) -> None:
    X, rng = generate("equal-ER2-30", 0).X, np.random.default_rng(0)
    problem, policy = problem_of(X), (SIZES, initial_policy(SIZES, 0))
    noise = rng.gumbel(size=(len(problem.known), BATCH, len(problem.known))).astype(np.float32)
    samples = [X[rng.choice(len(X), SAMPLED_ROWS)] for _ in range(BATCH)]
    for label, tables in {"the table once": [X], "a sample for each episode": samples}.items():
        view = jax.tree.map(lambda *x: np.stack(x), *(observe(problem_of(t))[0] for t in tables))
        with on_cpu_in_float64():
            steps = iterations(problem, policy, view, observe(problem)[1], "dense", repeat(noise))
            times = [time.process_time() for _ in islice(steps, TIMED + 2)]
        print(f"EditSR, encoding {label}: {(times[-1] - times[1]) / TIMED:.3f} s")
    if python:
        first, last = (run_peer(Path(python), f"gcastle:{n}", X)[1] for n in (1, 1 + TIMED_PEER))
        print(f"gCastle: {(last - first) / TIMED_PEER:.3f} s")


if __name__ == "__main__":
    iteration(*sys.argv[1:])
