"""Running searches on problems, in one process or several, and keeping the results."""

import random
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import joblib
import msgspec
import numpy as np

from editsr_jax.answer.solve import solve
from editsr_jax.app.units import dimension_matrix
from editsr_jax.evaluation.guessing import wrong_guess
from editsr_jax.evaluation.ledger import Ledger
from editsr_jax.evaluation.problems import Problem, pose
from editsr_jax.evaluation.scoring import is_recovered, length, r_squared
from editsr_jax.search.engine import load_engine
from editsr_jax.search.knowledge.records import Knowledge
from editsr_jax.search.settings import Settings

_CLEAN_ROWS = 400


class Trial(msgspec.Struct, frozen=True):
    """Everything that a result depends on, besides the code. A finished one is not run again."""

    name: str
    law: str
    settings: Settings
    noise: float
    distractors: int
    rows: int
    has_units: bool = False
    guess_errors: int = 0  # If any, the solver starts from the law with this many wrong subtrees.


class Result(msgspec.Struct):
    trial: Trial
    answer: str
    recovered: bool
    r2: float
    size: int
    seconds: float
    verdict: str | None = None


def run_trial(problem: Problem, trial: Trial) -> Result:
    rng = np.random.default_rng([trial.settings.seed, zlib.crc32(problem.name.encode())])
    task = pose(problem, trial.distractors, rng)
    X, y = task.draw(trial.rows, rng)
    y = y + rng.normal(0, trial.noise * np.sqrt(np.mean(y**2)), len(y))
    load_engine(trial.settings.weights)  # A process does this once, so it is not timed.
    units = [*(variable.unit for variable in task.variables), problem.target_unit]
    knowledge = Knowledge(dimensions=dimension_matrix(units) if trial.has_units else None)
    if trial.guess_errors:
        guess = wrong_guess(task, X, trial.guess_errors, random.Random(int(rng.integers(2**31))))
        knowledge = knowledge._replace(guesses=(guess,))
    began = time.perf_counter()
    found = solve(X, y, trial.settings, knowledge)
    if found.was_interrupted:
        raise KeyboardInterrupt
    formula = found.equation.formula
    answer = formula.sympy([f"x{j}" for j in range(X.shape[1])])
    seconds = time.perf_counter() - began
    clean = task.draw(_CLEAN_ROWS, rng)
    recovered = is_recovered(answer, task.law, *clean)
    shown = str(formula.sympy([variable.name for variable in task.variables]))
    scores = recovered, r_squared(answer, *clean), length(answer), seconds, found.verdict.kind
    return Result(trial, shown, *scores)


def run_trials(trials: dict[Trial, Problem], out: Path | None, processes: int) -> Iterator[Result]:
    """The results that `out` already holds, and then the others, which are added to it."""
    ledger = Ledger(out, Result)
    yield from (ledger.results[trial] for trial in trials if trial in ledger.results)
    jobs = [joblib.delayed(run_trial)(p, t) for t, p in trials.items() if t not in ledger.results]
    running = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)(jobs)
    yield from map(ledger.add, running)
