"""EditSR beside PySR and Operon: the same tables and threads, one solver after another.

    python benchmarks/peers.py laws regression --pysr COMMAND --operon COMMAND

Each COMMAND starts the Python of an environment that has that peer.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
from matplotlib.figure import Figure
from sklearn import datasets
from sklearn.model_selection import train_test_split

from editsr_jax import EditSRRegressor
from editsr_jax.evaluation.problems import column_symbols, parse_formula, pose, read_suite
from editsr_jax.evaluation.scoring import is_recovered, length, r_squared

SUITES = ("feynman", "laws-test")
BUDGETS = {"EditSR": (0.1, 0.3, 1, 10), "PySR": (1, 3, 10), "Operon": (1, 3, 10)}
REGRESSION_SECONDS = 10


class Reply(NamedTuple):
    formula: sympy.Expr
    seconds: float
    front: list[sympy.Expr]


Solver = Callable[[np.ndarray, np.ndarray, float, int], Reply]


def editsr(X: np.ndarray, y: np.ndarray, seconds: float, threads: int) -> Reply:
    began = time.perf_counter()
    model = EditSRRegressor(max_time=seconds, n_jobs=threads).fit(X, y)
    formula, seconds = model.sympy(), time.perf_counter() - began
    return Reply(formula, seconds, [model.sympy(k) for k in range(len(model.equations_))])


def start_peer(command: str, package: str) -> Solver:
    server = [*shlex.split(command), str(Path(__file__).with_name("peer_server.py")), package]
    process: Any = subprocess.Popen(
        server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    versions = set()

    def solve(X: np.ndarray, y: np.ndarray, seconds: float, threads: int) -> Reply:
        job = {"X": X.tolist(), "y": y.tolist(), "seconds": seconds, "threads": threads}
        print(json.dumps(job), file=process.stdin, flush=True)
        reply = json.loads(process.stdout.readline() or sys.exit(f"{package} has stopped"))
        if reply["version"] not in versions:
            versions.add(reply["version"])
            print(package, *versions)
        text = re.sub(r"\d+\.\d{20,}", lambda number: repr(float(number[0])), reply["formula"])
        formula = parse_formula(text, {str(x): x for x in column_symbols(X.shape[1])})
        return Reply(formula, reply["seconds"], [])

    return solve


def laws(solvers: dict[str, Solver], options: argparse.Namespace) -> Iterator[dict]:
    for suite in SUITES:
        for problem in read_suite(suite)[:: options.every]:
            rng = np.random.default_rng(zlib.crc32(problem.name.encode()))
            task = pose(problem, 0, rng)
            table, clean = task.draw(min(problem.points, 1000), rng), task.draw(400, rng)
            for name, solve in solvers.items():
                for budget in BUDGETS[name]:
                    formula, seconds, _ = solve(*table, budget, options.threads)
                    row = {"suite": suite, "solver": name, "budget": budget, "seconds": seconds}
                    yield row | {"recovered": 100 * is_recovered(formula, task.law, *clean)}


def plot(results: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for suite, axes in zip(SUITES, figure.subplots(1, 2), strict=True):
        for name in BUDGETS:
            axes.plot(results.loc[suite, name].recovered, marker="o", label=name)
        axes.set(title=suite, xscale="log", xlabel="Seconds allowed", ylim=(0, 102))
        axes.set(ylabel="Laws recovered, %")
    axes.legend()
    figure.savefig(path, dpi=90)


def regression(solvers: dict[str, Solver], options: argparse.Namespace) -> Iterator[dict]:
    """Each peer also meets EditSR's largest formula, up to the chosen, that is no larger."""
    tables = {
        "friedman1": lambda seed: datasets.make_friedman1(1000, noise=1, random_state=seed),
        "friedman2": lambda seed: datasets.make_friedman2(1000, noise=125, random_state=seed),
        "friedman3": lambda seed: datasets.make_friedman3(1000, noise=0.1, random_state=seed),
        "diabetes": lambda _: datasets.load_diabetes(return_X_y=True),
    }
    for table, seed in product(tables, range(options.seeds)):
        X, X_test, y, y_test = train_test_split(
            *tables[table](seed), test_size=0.4, random_state=seed
        )
        replies = {n: s(X, y, REGRESSION_SECONDS, options.threads) for n, s in solvers.items()}
        formulas = {name: reply.formula for name, reply in replies.items()}
        front = replies["EditSR"].front
        front = front[: front.index(formulas["EditSR"]) + 1]
        for peer in ("PySR", "Operon"):
            small = [f for f in front if length(f) <= length(formulas[peer])]
            formulas[f"EditSR, within {peer}'s size"] = (small or front[:1])[-1]
        for name, formula in formulas.items():
            r2 = max(r_squared(formula, X_test, y_test), 0)
            yield {"table": table, "solver": name, "r2": r2, "size": length(formula)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run EditSR beside PySR and Operon.")
    add = parser.add_argument
    add("benchmarks", nargs="+", choices=("laws", "regression"))
    add("--pysr", required=True, metavar="COMMAND")
    add("--operon", required=True, metavar="COMMAND")
    add("--threads", type=int, default=2)
    add("--every", type=int, default=1, help="laws: run every N-th problem")
    add("--plot", type=Path, help="laws: draw recovery against time")
    add("--seeds", type=int, default=3, help="regression: draws and splits of each table")
    options = parser.parse_args()

    solvers = {"EditSR": editsr, "PySR": start_peer(options.pysr, "pysr")}
    solvers["Operon"] = start_peer(options.operon, "pyoperon")
    X = np.random.default_rng(0).uniform(1, 2, (200, 2))
    for solve, _ in product(solvers.values(), range(2)):  # Compilation is not timed.
        solve(X, np.sin(1.7 * X[:, 0]) / (X[:, 1] + 0.3), 3, options.threads)

    if "laws" in options.benchmarks:
        results = pd.DataFrame(laws(solvers, options)).groupby(["suite", "solver", "budget"]).mean()
        print(results.round(2).to_string(), flush=True)
        if options.plot:
            plot(results, options.plot)
    if "regression" in options.benchmarks:
        rows = pd.DataFrame(regression(solvers, options))
        print(
            rows.pivot_table(["r2", "size"], "solver", "table", margins=True).round(3).to_string()
        )


if __name__ == "__main__":
    main()
