"""Processor seconds for one CORL iteration at gCastle's sizes, and for a whole `editsr causes`.

python benchmarks/causes.py iteration [PYTHON]    # A Python that has gcastle and torch.
python benchmarks/causes.py command
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import islice, repeat
from pathlib import Path

import jax
import numpy as np
import pandas as pd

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
TABLES = [("scaled-ER2-10", 3000), ("scaled-ER2-10", 1_000_000), ("scaled-ER2-100", 3000)]
TABLES += [("gp-ER1-6", 1000)]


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


def command() -> None:
    for name, rows in TABLES:
        with tempfile.TemporaryDirectory() as folder:
            X, table = generate(name, 0, rows).X, Path(folder, "table.parquet")
            pd.DataFrame(X).add_prefix("x").to_parquet(table)
            for label in ("compiling", "warm"):
                began = sum(os.times()[2:4])
                arguments = [sys.executable, "-m", "editsr_jax", "causes", str(table)]
                environment = os.environ | {"EDITSR_CACHE": folder}
                subprocess.run(arguments, env=environment, capture_output=True, check=True)
                seconds = sum(os.times()[2:4]) - began
                print(f"{name}, {len(X)} rows, {label}: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    iteration(*sys.argv[2:]) if sys.argv[1] == "iteration" else command()
