"""PySR or Operon behind a pipe, for `peers.py`. It runs in the peer's own environment.

Each line of input is a table with a budget, and each line of output a formula, both as JSON.
"""

import json
import os
import sys
import time
from importlib.metadata import version

import numpy as np
from sklearn.ensemble import RandomForestRegressor

FUNCTIONS = ["square", "sqrt", "exp", "log", "sin", "cos", "tanh"]


def pysr(X: np.ndarray, y: np.ndarray, seconds: float, threads: int) -> str:
    os.environ["JULIA_NUM_THREADS"] = str(threads)
    from pysr import PySRRegressor

    search = PySRRegressor(
        binary_operators=list("+-*/"),
        unary_operators=FUNCTIONS,
        maxsize=30,
        precision=64,
        niterations=1_000_000,
        timeout_in_seconds=seconds,
        early_stop_condition=f"f(loss, size) = loss < {1e-24 * np.mean(y**2):e} && size < 16",
        multithreading=threads > 1,
        procs=threads if threads > 1 else 0,
        update=False,
        temp_equation_file=True,
        progress=False,
        verbosity=0,
    )
    search.fit(X, y)
    return str(search.sympy())


def pyoperon(X: np.ndarray, y: np.ndarray, seconds: float, threads: int) -> str:
    """With its authors' settings for SRBench, which take the noise from a random forest."""
    from pyoperon.sklearn import SymbolicRegressor

    scaled = y / y.std()
    smooth = RandomForestRegressor(n_jobs=threads, random_state=0).fit(X, scaled).predict(X)
    search = SymbolicRegressor(
        allowed_symbols=",".join(["add", "sub", "mul", "div", "constant", "variable", *FUNCTIONS]),
        objectives=["r2", "length"],
        optimizer_iterations=1,
        uncertainty=[float(y.std() * np.sqrt(np.mean((scaled - smooth) ** 2)))],
        generations=10**9,
        max_evaluations=10**12,
        max_time=max(round(seconds), 1),
        n_threads=threads,
        random_state=0,
    )
    search.fit(X, y)
    names = [f"x{j}" for j in range(X.shape[1])]
    # It prints fixed-point numbers, so small ones need many places.
    return str(search.get_model_string(search.model_, 50, names)).replace("^", "**")


def main(name: str) -> None:
    # The pipe moves out of the peer's reach: it may print, and PySR reads keys from its input.
    jobs, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.pipe()[0], 0)
    os.dup2(2, 1)
    for line in jobs:
        job, began = json.loads(line), time.perf_counter()
        table = np.array(job["X"]), np.array(job["y"])
        formula = {"pysr": pysr, "pyoperon": pyoperon}[name](*table, job["seconds"], job["threads"])
        reply = {"formula": formula, "seconds": time.perf_counter() - began}
        print(json.dumps(reply | {"version": version(name)}), file=replies)


if __name__ == "__main__":
    main(sys.argv[1])
