"""The host loop of a search. It owns the clock and the threads."""

import random
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from editsr_jax.search.answer import Answer, Equation, to_equation
from editsr_jax.search.engine import load_engine, on_cpu_in_float64
from editsr_jax.search.objective import Candidate, Objective
from editsr_jax.search.schedule import Task, schedule, task_kinds
from editsr_jax.search.settings import Settings
from editsr_jax.search.state import SearchState
from editsr_jax.search.table import make_table

_TASKS_IN_FLIGHT = 4
_SECONDS_BETWEEN_REPORTS = 0.2

_libraries = ThreadpoolController()


class Observer(NamedTuple):
    on_compile: Callable[[], None] = lambda: None
    on_better: Callable[[Equation], None] | None = None


def run_task(task: Task) -> list[Candidate]:
    with on_cpu_in_float64(), np.errstate(all="ignore"):
        try:
            return task()
        except (ArithmeticError, np.linalg.LinAlgError):  # Its parent's numbers were degenerate.
            return []


def _explore(state: SearchState, settings: Settings, deadline: float, observer: Observer) -> None:
    tasks = schedule(state, task_kinds(settings.method), random.Random(settings.seed))
    pending: deque[tuple[Objective, Future]] = deque()
    reported, next_report = None, time.perf_counter() + _SECONDS_BETWEEN_REPORTS
    pool = ThreadPoolExecutor(settings.n_jobs)
    try:
        while (now := time.perf_counter()) < deadline and not state.is_settled(settings.max_time):
            while len(pending) < max(_TASKS_IN_FLIGHT, settings.n_jobs + 1):
                pending.append((state.objective, pool.submit(run_task, next(tasks))))
            # Results are taken in the order of their tasks, so thread timing changes nothing.
            objective, future = pending.popleft()
            state.record(objective, future.result())
            if observer.on_better and state.best is not reported and now > next_report:
                reported, next_report = state.best, now + _SECONDS_BETWEEN_REPORTS
                if equation := to_equation(reported, state.table, state.objective):
                    observer.on_better(equation)
    finally:
        pool.shutdown(cancel_futures=True)


def search(
    X: np.ndarray,
    y: np.ndarray,
    settings: Settings,
    observer: Observer = Observer(),  # noqa: B008 (immutable)
    keep_on_interrupt: bool = False,
) -> Answer:
    """Find formulas for `y` over the columns of `X`, both finite and float64.

    With `keep_on_interrupt`, Ctrl-C ends the search with the best so far.
    """
    # Threads go to whole tasks, whose matrices are too small to share.
    with on_cpu_in_float64(), np.errstate(all="ignore"), _libraries.limit(limits=1):
        began = time.perf_counter()
        table = make_table(X, y, np.random.default_rng(settings.seed))
        time_left = settings.max_time - (time.perf_counter() - began)
        engine = load_engine(settings.weights, observer.on_compile)
        deadline = time.perf_counter() + time_left
        state = SearchState(engine, table)
        try:
            _explore(state, settings, deadline, observer)
        except KeyboardInterrupt:
            if not keep_on_interrupt:
                raise
        return state.finish()
