"""Time and peak memory of every command and Python entry point, each as a whole process.

python benchmarks/command.py
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np

RULES = Path(__file__).parents[1] / "examples" / "support.rules"
CUES = {"repair": "broken noisy cracked", "order": "buy need refill", "booking": "book slot free"}

Job = tuple[str, list[str]]  # A label, and the arguments of `python`.


def write_table(name: str, columns: np.ndarray) -> str:
    header = ",".join(f"x{j}" for j in range(columns.shape[1]))
    np.savetxt(name, columns, "%.16g", ",", header=header, comments="")
    return name


def law_table(num_rows: int, num_columns: int, noise: float) -> str:
    """The target is x0, and up to four other columns matter."""
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (num_rows, 1 + num_columns))
    X[:, 0] = 3 * X[:, 1] / (1 + X[:, 2] ** 2) * (1 + noise * rng.standard_normal(num_rows))
    X[:, 0] *= np.exp(-X[:, 3] / X[:, 4]) if num_columns > 3 else 1
    return write_table("law.csv", X)


def graph_table(num_columns: int, is_linear: bool = True) -> str:
    """Each column from the third on has two causes."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, num_columns))
    for j in range(2, num_columns):
        causes = X[:, rng.choice(j, 2, replace=False)]
        X[:, j] += (causes if is_linear else 2 * np.sin(causes)) @ rng.uniform(0.5, 1, 2)
    return write_table("graph.csv", X)


def texts(count: int) -> str:
    rng, lines = random.Random(0), []
    for label in rng.choices([*CUES], k=count):
        words = [f"w{int(rng.paretovariate(0.4))}" for _ in range(rng.randint(4, 20))]
        words.insert(rng.randint(0, 4), rng.choice(CUES[label].split()))
        lines.append(f"{label}\t{' '.join(words)}\n")
    Path("texts.tsv").write_text("".join(lines))
    return "texts.tsv"


def formulas(count: int) -> str:
    lines = [f"A**{1 + k % 3}*exp(-{k + 2}/T)" + "/(1 + B)" * (k % 2) for k in range(count)]
    Path("formulas.txt").write_text("\n".join(lines))
    return "formulas.txt"


def command(line: str, size: str = "", *more: str) -> Job:
    name = line.split()[: 1 + line.startswith("rules")]
    return f"{' '.join(name)} {size}", ["-m", "editsr_jax", *line.split(), *more]


def call(name: str, size: str, code: str) -> Job:
    imports = f"import pathlib, pandas as pd; from editsr_jax import {name}"
    return f"{name} {size}", ["-c", f"{imports}; {code}"]


def jobs() -> Iterator[Job]:
    """Each job's files are written just before it. The first of a kind also compiles."""
    yield command("--help")
    fit = "fit law.csv --target x0"
    law_table(50, 2, 0)
    yield from (command(fit, f"50 rows, exact{first}") for first in (", first run", ""))
    for rows in (1000, 10_000):
        size, table = f"{rows} rows, 1% noise", law_table(rows, 4, 0.01)
        yield command(f"{fit} --save law.json", size)
        yield command(f"predict law.json {table}", size)
        read = f"X = pd.read_csv('{table}'); y = X.pop('x0')"
        yield call("EditSRRegressor", size, f"{read}; EditSRRegressor().fit(X, y).predict(X)")
    yield command(f"{fit} --report law.html", f"{size}, with a report")
    yield command("export law.json --to c")
    for count in (20, 200):
        size, path = f"{count} formulas", formulas(count)
        yield command(f"learn {path}", size)
        yield call("learn_rules", size, f"learn_rules(pathlib.Path('{path}'))")
    Path("desk.rules").write_bytes(RULES.read_bytes())
    for count in (500, 5000):
        size, path = f"{count} texts", texts(count)
        yield command(f"rules train desk.rules {path} --save desk.model", size)
        for verb in ("predict", "extract"):
            yield command(f"rules {verb} desk.model {path}", size)
        read = f"y, X = pd.read_table('{path}', header=None).values.T"
        yield call("RuleClassifier", size, f"{read}; RuleClassifier('desk.rules').fit(X, y)")
    yield command(f"rules predict desk.model {path}", f"{size}, again")
    yield command("rules explain desk.model", "one text", "the pump is broken")
    for count, is_linear in ((10, True), (100, True), (6, False)):
        size, table = f"{count} columns, linear: {is_linear}", graph_table(count, is_linear)
        yield from (command(f"causes {table}", size + first) for first in (", first run", ""))
        yield call("CausalDiscovery", size, f"CausalDiscovery().fit(pd.read_csv('{table}'))")
    # These come last, since a child's peak memory starts from this process's.
    for rows, columns in ((2000, 200), (2_000_000, 5)):
        table = law_table(rows, columns, 0.01)
        yield command(f"{fit} --save law.json", size := f"{rows} rows, {columns} columns, 1% noise")
    yield command(f"predict law.json {table}", size)


def run(label: str, arguments: list[str]) -> None:
    began = time.perf_counter()
    with Path("out.txt").open("w") as out, Path("err.txt").open("w") as err:
        process = subprocess.Popen([sys.executable, *arguments], stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label}: {Path('err.txt').read_text()}")
    seconds, peak = time.perf_counter() - began, usage.ru_maxrss / 1024  # KiB on Linux.
    law = Path("out.txt").read_text().splitlines()[-1] if label.startswith("fit") else ""
    print(f"{label:<48} {seconds:5.1f} s {peak:5.0f} MiB  {law}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EDITSR_CACHE"] = str(Path(folder, "cache"))
        for job in jobs():
            run(*job)


if __name__ == "__main__":
    main()
