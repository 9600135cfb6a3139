"""The host loop of a search. It owns the clock and the threads."""

import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from editsr_jax.compiling.cache import on_cpu_in_float64
from editsr_jax.search.objective import Candidate
from editsr_jax.search.schedule import Task, schedule, task_kinds
from editsr_jax.search.settings import Settings
from editsr_jax.search.sizes import FIT_BATCH
from editsr_jax.search.state import SearchState
from editsr_jax.search.symmetries import with_symmetries

_TASKS_IN_FLIGHT = 4  # The same for any number of threads, which therefore changes no result.
_SECONDS_BETWEEN_REPORTS = 0.2
_CLOSING_SHARE, _CLOSING_SECONDS = 0.1, 0.8  # Kept for the choice of the answer, at most.


@dataclass
class Clock:
    """One budget, which several searches may draw on in turn."""

    settings: Settings
    began: float = field(default_factory=time.perf_counter)
    num_tasks: int = 0
    is_interrupted: bool = False

    @property
    def share_used(self) -> float:
        seconds, evals = time.perf_counter() - self.began, self.num_tasks * FIT_BATCH
        limit = self.settings.time_limit
        limit -= min(_CLOSING_SHARE * limit, _CLOSING_SECONDS)
        shares = seconds / limit, evals / (self.settings.max_evals or math.inf)
        return max(*shares, self.is_interrupted)


def run_task(task: Task) -> list[Candidate]:
    with on_cpu_in_float64(), np.errstate(all="ignore"):
        try:
            return task.work()
        except (ArithmeticError, np.linalg.LinAlgError):  # Its parent's numbers were degenerate.
            return []


def explore(
    state: SearchState,
    clock: Clock,
    share: float = 1.0,
    on_better: Callable[[SearchState], None] | None = None,
) -> None:
    """Search until the answer is settled, `share` of the budget is spent, or Ctrl-C is pressed."""
    settings, end = clock.settings, min(clock.share_used + share, 1)

    def schedule_for(state: SearchState) -> Iterator[Task]:
        kinds = task_kinds(settings.method, has_guesses=bool(state.guesses))
        return schedule(state, kinds, random.Random(settings.seed))

    tasks = with_symmetries(state, schedule_for)
    pending: deque[tuple[Task, Future]] = deque()
    reported, next_report = None, time.perf_counter() + _SECONDS_BETWEEN_REPORTS
    pool = ThreadPoolExecutor(settings.n_jobs)
    try:
        while clock.share_used < end and not state.is_settled(share * settings.effort):
            while len(pending) < _TASKS_IN_FLIGHT:
                task = next(tasks)
                pending.append((task, pool.submit(run_task, task)))
            # Results are taken in the order of their tasks, so thread timing changes nothing.
            task, future = pending.popleft()
            task.record(future.result())
            clock.num_tasks += 1
            if on_better and state.best is not reported and time.perf_counter() > next_report:
                reported, next_report = state.best, time.perf_counter() + _SECONDS_BETWEEN_REPORTS
                on_better(state)
    except KeyboardInterrupt:
        clock.is_interrupted = True
    finally:
        pool.shutdown(cancel_futures=True)
