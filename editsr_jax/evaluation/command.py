"""The command line of `evaluate.py`: run a suite, keep the results, and sum them up."""

import argparse
import statistics
import time
import zlib
from pathlib import Path

import msgspec
import numpy as np
from rich.console import Console
from rich.progress import track

from editsr_jax.app.cli import add_search_options, search_settings
from editsr_jax.evaluation.problems import SUITES, Problem, pose, read_suite
from editsr_jax.evaluation.scoring import is_recovered, length, r_squared
from editsr_jax.files import write_atomically
from editsr_jax.search.engine import load_engine
from editsr_jax.search.run import search
from editsr_jax.search.settings import Settings

_MAX_ROWS = 1000
_CLEAN_ROWS = 400


class Trial(msgspec.Struct, frozen=True):
    """Everything that a result depends on, besides the code. A finished one is not run again."""

    name: str
    law: str
    settings: Settings
    noise: float
    distractors: int
    rows: int


class Result(msgspec.Struct):
    trial: Trial
    answer: str
    recovered: bool
    r2: float
    size: int
    seconds: float


def run_trial(problem: Problem, trial: Trial) -> Result:
    rng = np.random.default_rng([trial.settings.seed, zlib.crc32(problem.name.encode())])
    task = pose(problem, trial.distractors, rng)
    X, y = task.draw(trial.rows, rng)
    y = y + rng.normal(0, trial.noise * np.sqrt(np.mean(y**2)), len(y))
    began = time.perf_counter()
    found = search(X, y, trial.settings)
    formula = found.equations[found.chosen].formula
    answer = formula.sympy([f"x{j}" for j in range(X.shape[1])])
    seconds = time.perf_counter() - began
    clean = task.draw(_CLEAN_ROWS, rng)
    recovered = is_recovered(answer, task.law, *clean)
    shown = str(formula.sympy([variable.name for variable in task.variables]))
    return Result(trial, shown, recovered, r_squared(answer, *clean), length(answer), seconds)


def summarize(results: list[Result]) -> str:
    count, seconds = len(results), [result.seconds for result in results]
    recovered = sum(result.recovered for result in results)
    accurate = sum(result.r2 > 0.999 for result in results)
    return (
        f"recovered {recovered}/{count} ({recovered / count:.1%}),"
        f" R² > 0.999 {accurate / count:.1%},"
        f" median size {statistics.median(result.size for result in results):g},"
        f" median {statistics.median(seconds):.2f} s, longest {max(seconds):.1f} s"
    )


def _describe(result: Result) -> str:
    verdict = "law " if result.recovered else "miss"
    return (
        f"{verdict} {result.trial.name:<24} R² {max(result.r2, -9):9.6f}  size {result.size:2}"
        f" {result.seconds:5.2f} s  {result.answer}"
    )


def _read_results(path: Path | None) -> dict[Trial, Result]:
    if path is None or not path.exists():
        return {}
    try:
        results = msgspec.json.Decoder(Result).decode_lines(path.read_bytes())
    except msgspec.MsgspecError as error:
        raise ValueError(
            f"{path} is not a file of results ({error}): choose another --out"
        ) from error
    return {result.trial: result for result in results}


def _evaluate(options: argparse.Namespace) -> None:
    problems = read_suite(options.suite)
    problems = [p for p in problems if not options.only or p.name in options.only][:: options.every]
    if not problems:
        raise ValueError(f"no problem of {options.suite} is selected")
    if options.noise < 0 or options.distractors < 0:
        raise ValueError("--noise and --distractors must not be negative")
    trials = [
        (
            problem,
            Trial(
                problem.name,
                problem.formula,
                search_settings(options, seed),
                options.noise,
                options.distractors,
                options.rows or min(problem.points, _MAX_ROWS),
            ),
        )
        for seed in options.seeds
        for problem in problems
    ]
    results, console = _read_results(options.out), Console(markup=False, highlight=False)
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
    load_engine(options.weights, lambda: console.print("Compiling."))
    for problem, trial in track(trials, options.suite, console=console, transient=True):
        if trial not in results:
            results[trial] = run_trial(problem, trial)
            if options.out:
                write_atomically(options.out, msgspec.json.Encoder().encode_lines(results.values()))
        console.print(_describe(results[trial]), soft_wrap=True)
    console.print(f"{options.suite}: {summarize([results[t] for _, t in trials])}", soft_wrap=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Score EditSR on a suite of known laws.")
    add = parser.add_argument
    add("--suite", required=True, help=f"{', '.join(SUITES)}, or a .jsonl file")
    add_search_options(parser)
    add("--noise", type=float, default=0.0, help="Gaussian, as a share of the target's RMS")
    add("--distractors", type=int, default=0, help="how many irrelevant columns to add")
    add("--rows", type=int, help=f"default: the problem's own number, at most {_MAX_ROWS}")
    add("--seeds", type=int, nargs="+", default=[0], help="run each problem with each of these")
    add("--only", nargs="+", metavar="NAME", help="run only these problems")
    add("--every", type=int, default=1, metavar="N", help="run every N-th problem")
    add("--out", type=Path, help="JSON lines; trials that the file already holds are not run again")
    try:
        _evaluate(parser.parse_args(arguments))
    except (ValueError, OSError) as error:
        parser.exit(1, f"error: {error}\n")
