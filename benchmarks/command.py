"""Time and peak memory of `editsr fit` as a whole process, with a cold and a warm cache.

python benchmarks/command.py
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

WARM_RUNS = 3
# Rows, columns and relative noise.
TABLES = ((50, 2, 0.0), (50, 2, 0.01), (2_000_000, 5, 0.01), (2000, 200, 0.0), (2000, 200, 0.01))


def write_table(path: Path, num_rows: int, num_columns: int, noise: float) -> None:
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (num_rows, num_columns))
    y = 3 * X[:, 0] / (1 + X[:, 1] ** 2) * (1 + noise * rng.standard_normal(num_rows))
    y *= np.exp(-X[:, 2] / X[:, 3]) if num_columns > 3 else 1
    header = ",".join([*(f"x{j}" for j in range(num_columns)), "y"])
    np.savetxt(path, np.column_stack([X, y]), "%.16g", ",", header=header, comments="")


def run(table: Path) -> tuple[float, str]:
    command = [sys.executable, "-m", "editsr_jax", "fit", str(table), "--target", "y"]
    environment = os.environ | {"EDITSR_CACHE": str(table.parent / "cache")}
    began = time.perf_counter()
    printed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - began, printed.stdout.splitlines()[-1]


def report(label: str, runs: list[tuple[float, str]]) -> None:
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024  # KiB on Linux.
    seconds = statistics.median(seconds for seconds, _ in runs)
    print(f"{label:<40} {seconds:5.1f} s, peak so far {peak:4.0f} MiB: {runs[0][1]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        for index, shape in enumerate(TABLES):
            write_table(table, *shape)
            if index == 0:
                report("first run, compiling", [run(table)])
            label = "{} rows, {} columns, noise {}".format(*shape)
            report(label, [run(table) for _ in range(WARM_RUNS)])


if __name__ == "__main__":
    main()
