"""The command line of `evaluate.py`: run a suite or the ablation, and sum up the results."""

import argparse
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from editsr_jax.app.options import add_search_options, search_settings
from editsr_jax.evaluation import ablation
from editsr_jax.evaluation.causes import command as causes
from editsr_jax.evaluation.generated import generated_suite
from editsr_jax.evaluation.problems import SUITES, Problem, pose, read_suite
from editsr_jax.evaluation.scoring import length
from editsr_jax.evaluation.texts import command as texts
from editsr_jax.evaluation.trials import Result, Trial, run_trials
from editsr_jax.search.engine import load_engine

_MAX_ROWS = 1000


def summarize(results: list[Result]) -> str:
    count, seconds = len(results), [result.seconds for result in results]
    recovered = sum(result.recovered for result in results)
    accurate = sum(result.r2 > 0.999 for result in results)
    exact = [result.recovered for result in results if result.verdict == "exact"]
    return (
        f"recovered {recovered}/{count} ({recovered / count:.1%}),"
        f" R² > 0.999 {accurate / count:.1%},"
        f" median size {statistics.median(result.size for result in results):g},"
        f" median {statistics.median(seconds):.2f} s, longest {max(seconds):.1f} s;"
        f" {sum(exact)} of the {len(exact)} called exact are the law"
    )


def _describe(result: Result) -> str:
    verdict = "law " if result.recovered else "miss"
    return (
        f"{verdict} {result.trial.name:<24} R² {max(result.r2, -9):9.6f}  size {result.size:2}"
        f" {result.seconds:5.2f} s  {result.answer}"
    )


def _trials(
    options: argparse.Namespace, suite: str, runs: list[tuple[str, int]]
) -> dict[Trial, Problem]:
    """Each problem under each method and seed in turn, so that they share the machine's moods."""
    problems = generated_suite() if suite == "generated" else read_suite(suite)
    problems = [p for p in problems if not options.only or p.name in options.only]
    if not (problems := problems[options.first :: options.every]):
        raise ValueError(f"no problem of {suite} is selected")
    if options.units and not all(problem.target_unit for problem in problems):
        raise ValueError(f"{suite} has problems without units: leave out --units")
    return {
        Trial(
            problem.name,
            problem.formula,
            replace(search_settings(options, seed), method=method),
            options.noise,
            options.distractors,
            options.rows or min(problem.points, _MAX_ROWS),
            options.units,
            options.guess_errors,
        ): problem
        for problem in problems
        for method, seed in runs
    }


def _run_suite(options: argparse.Namespace, console: Console) -> None:
    trials = _trials(options, options.suite, [(options.method, seed) for seed in options.seeds])
    running, results = run_trials(trials, options.out, options.processes), []
    for result in track(running, options.suite, len(trials), console=console, transient=True):
        console.print(_describe(result), soft_wrap=True)
        results.append(result)
    console.print(f"{options.suite}: {summarize(results)}", soft_wrap=True)


def _run_ablation(options: argparse.Namespace, console: Console) -> None:
    outcomes = []
    for suite, methods in ablation.PLAN.items():
        trials = _trials(options, suite, [(m, seed) for m in methods for seed in methods[m]])
        running = run_trials(trials, options.out, options.processes)
        results = {r.trial: r for r in track(running, suite, len(trials), console=console)}
        for trial, problem in trials.items():
            law, result = pose(problem, 0, np.random.default_rng(0)).law, results[trial]
            facts = trial.settings.method, length(law), result.seconds, result.recovered
            outcomes.append(ablation.Outcome(suite, *facts))
    console.print(ablation.tabulate(outcomes, search_settings(options, 0).effort))
    ablation.plot(outcomes, options.ablation)
    console.print(f"Wrote {options.ablation}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Score EditSR on a suite of known laws.")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--suite", help=f"{', '.join(SUITES)}, generated, or a .jsonl file")
    add("--ablation", type=Path, metavar="PLOT", help="compare the methods; draw a .png or .svg")
    add_search_options(parser)
    add = parser.add_argument
    add("--noise", type=float, default=0.0, help="Gaussian, as a share of the target's RMS")
    add("--distractors", type=int, default=0, help="how many irrelevant columns to add")
    add("--rows", type=int, help=f"default: the problem's own number, at most {_MAX_ROWS}")
    add("--units", action="store_true", help="tell the solver the columns' units")
    add("--guess-errors", type=int, default=0, help="start from the law with N wrong subtrees")
    add("--seeds", type=int, nargs="+", default=[0], help="run each problem with each of these")
    add("--only", nargs="+", metavar="NAME", help="run only these problems")
    add("--every", type=int, default=1, metavar="N", help="run every N-th problem")
    add("--first", type=int, default=0, metavar="K", help="start at this problem, counting from 0")
    add("--processes", type=int, default=1, help="run this many problems at once")
    add("--out", type=Path, help="JSON lines; trials that the file already holds are not run again")
    others = parser.add_subparsers(title="other benchmarks")
    causes.add_to(others.add_parser("causes", help="causal graphs"))
    texts.add_to(others.add_parser("rules", help="text classification by rules"))
    return parser


def main(arguments: list[str] | None = None) -> None:
    parser, console = _parser(), Console(markup=False, highlight=False)
    options = parser.parse_args(arguments)
    if not (options.suite or options.ablation or "run" in options):
        parser.error("give --suite, --ablation or the name of another benchmark")
    lowest = {
        "noise": 0,
        "distractors": 0,
        "guess_errors": 0,
        "first": 0,
        "every": 1,
        "processes": 1,
    }
    for name, least in lowest.items():
        if getattr(options, name) < least:
            parser.error(f"--{name.replace('_', '-')} must be at least {least}")
    for name in ("method", "seeds", "only") if options.ablation else ():
        if getattr(options, name) != parser.get_default(name):
            parser.error(f"--ablation chooses its own trials: leave out --{name}")
    try:
        if "run" in options:
            options.run(options, console)
        else:
            load_engine(options.weights, lambda: console.print("Compiling."))
            (_run_ablation if options.ablation else _run_suite)(options, console)
    except (ValueError, OSError) as error:
        parser.exit(1, f"error: {error}\n")
