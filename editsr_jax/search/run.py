"""The host loop of a search. It owns the archive and the clock, and hands out tasks."""

import itertools
import random
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import ThreadpoolController

from editsr_jax.fitting.rows import MAX_ROWS
from editsr_jax.networks.features import describe
from editsr_jax.search import tasks
from editsr_jax.search.answer import Answer, Equation, choose, make_answer, to_equation
from editsr_jax.search.archive import Archive, pareto_front
from editsr_jax.search.dictionary import SCREENED_ROWS, make_dictionary
from editsr_jax.search.engine import Engine, on_cpu_in_float64
from editsr_jax.search.objective import Candidate, Objective, description_length, make_objective
from editsr_jax.search.refinement import join, loosened, refit, settle
from editsr_jax.search.residuals import find_neighbours, looks_like_noise
from editsr_jax.search.sizes import CHAIN_BATCH, EXACT_LOSS
from editsr_jax.search.table import Table, make_table
from editsr_jax.trees.node import pack
from editsr_jax.trees.operators import MAX_VARIABLES

# For each method: the tasks that it starts with, and those that it then repeats.
SCHEDULES = {
    "full": ("aadeaaeecaeaeaed", "eeeceeeaeeeceeed"),
    "plain": ("aaeaaeeaeaeae", "eeeeeeea"),
    "chain": ("aadaaaaaaaaaa", "dcccacc"),
    "decoder": ("aadaaaaaaaaaa", "ddda"),
}

_PRESSURES = (0.1, 0.25, 0.04, 0.15, 0.5)  # Log error that a unit of size must earn.
_PATIENCE = 25  # Tasks without a better answer, for each second of `max_time`.
_NOISY_ROWS = 512
_REVIEWED_ROWS = 1024

Task = Callable[[], list[Candidate]]
blas = ThreadpoolController()


class _Search:
    def __init__(self, engine: Engine, table: Table, method: str, seed: int) -> None:
        self.engine, self.table, self.rng = engine, table, random.Random(seed)
        self.neighbours = find_neighbours(table)
        opening, cycle = SCHEDULES[method]
        self.kinds = itertools.chain(opening, itertools.cycle(cycle))
        self.started: Counter[str] = Counter()
        self.num_done = self.improved_at = 0
        self.is_noise = False

        objective = make_objective(table, SCREENED_ROWS, is_relative=True)
        has_zero = np.any(table.X == 0, axis=0).tolist()
        freeable = (*[not zero for zero in has_zero], *[False] * (MAX_VARIABLES - len(has_zero)))
        encoding = engine.encode(engine.params, describe(table.X, table.y))
        self.context = tasks.Context(engine, table, objective, make_dictionary(table), encoding, freeable)
        self.restart(objective, tasks.start(engine, table, objective))

    @property
    def objective(self) -> Objective:
        return self.context.objective

    def restart(self, objective: Objective, candidates: list[Candidate]) -> None:
        self.context = self.context._replace(objective=objective)
        self.archive, self.length = Archive(), np.inf
        self.best = candidates[0]
        self.merge(candidates)

    def merge(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            self.archive.add(candidate)
        if any(description_length(c, self.objective) < self.length for c in candidates):
            best, length = choose(candidates, self.objective, self.table, self.neighbours)
            if length < self.length - 0.5:
                self.improved_at = self.num_done
                self.is_noise = looks_like_noise(best.node, self.table, self.neighbours)
            if length < self.length:
                self.best, self.length = best, length

    def next_task(self) -> Task:
        kind, rng = next(self.kinds), random.Random(self.rng.getrandbits(64))
        if self.best.loss <= EXACT_LOSS and self.started["e"] >= 0 and kind != "e" and False:
            kind = "e"
        attempt = self.started[kind]
        self.started[kind] += 1
        if kind == "a":
            return partial(tasks.draft_by_algebra, self.context, rng, attempt)
        if kind == "d":
            return partial(tasks.draft_by_decoder, self.context, rng)
        if kind == "c":
            nodes = [self.archive.visit(rng.choice(_PRESSURES), 0.1)[0].node for _ in range(CHAIN_BATCH)]
            return partial(tasks.repair_by_chain, self.context, rng, nodes, 1.0)
        pressure = _PRESSURES[attempt % len(_PRESSURES)]
        parent, is_first = self.archive.visit(pressure)
        return partial(tasks.edit_by_screening, self.context, rng, parent.node, is_first, pressure / 2)

    def is_settled(self, max_time: float) -> bool:
        """Is more work unlikely to change the answer?"""
        idle, best = self.num_done - self.improved_at, self.best
        is_short = len(self.table.y) >= 6 * best.num_constants
        if best.loss <= EXACT_LOSS:
            if not best.node.children:
                return True
            return idle >= (best.size // 3 if is_short or best.size < 25 else _PATIENCE * max_time / 2)
        # On a few rows, a tiny residual is more often an impostor's than the noise's.
        is_noise = self.is_noise and (is_short or best.loss > 1e-6)
        return is_noise and idle >= max(_PATIENCE * max_time, self.improved_at)

    def better_objective(self, num_rows: int) -> Objective:
        """Absolute or relative errors: whichever describes the best formula's residuals better."""

        def length(objective: Objective) -> float:
            fits = refit(self.engine, objective, self.table.signed, [self.best.node])
            return min((description_length(fit, objective) for fit in fits), default=np.inf)

        absolute, relative = (make_objective(self.table, num_rows, flag) for flag in (False, True))
        return relative if length(relative) < length(absolute) - 2 else absolute

    def adapt_to_noise(self) -> None:
        """Once only noise is left, search on more rows, weighted as that noise requires."""
        objective = self.better_objective(_NOISY_ROWS)
        old = self.objective
        if (objective.is_relative, len(objective.weight)) != (old.is_relative, len(old.weight)):
            if candidates := refit(self.engine, objective, self.table.signed, self.finalists(48)):
                self.restart(objective, candidates)

    def finalists(self, runners_up: int) -> list:
        front = [c for c in self.archive.front() if c.size <= 2 * self.best.size + 12]
        candidates = [self.best, *front, *self.archive.best(0.02, runners_up)]
        return list(dict.fromkeys(candidate.node for candidate in candidates))

    def finish(self) -> Answer:
        engine, signed = self.engine, self.table.signed
        if self.best.loss <= EXACT_LOSS:
            objective = make_objective(self.table, _REVIEWED_ROWS, is_relative=True)
            front = pareto_front(refit(engine, objective, signed, self.finalists(0)))
        else:
            objective = self.better_objective(_REVIEWED_ROWS)
            trees = pack(self.finalists(8))
            front = pareto_front(settle(engine, objective, signed, trees))
        if len(self.table.y) > _REVIEWED_ROWS:
            objective = make_objective(self.table, MAX_ROWS, objective.is_relative)
            front = pareto_front(refit(engine, objective, signed, [c.node for c in front]))
        return make_answer(front, objective, self.table, self.neighbours)


def _run(task: Task) -> list[Candidate]:
    with on_cpu_in_float64(), np.errstate(all="ignore"):
        return task()


def search(
    engine: Engine,
    X: np.ndarray,
    y: np.ndarray,
    *,
    method: str,
    max_time: float,
    n_jobs: int,
    seed: int,
    on_progress: Callable[[Equation], None] | None = None,
) -> Answer:
    deadline = time.perf_counter() + max_time
    with on_cpu_in_float64(), np.errstate(all="ignore"), blas.limit(limits=1):
        state = _Search(engine, make_table(X, y, np.random.default_rng(seed)), method, seed)
        pool = ThreadPoolExecutor(n_jobs)
        pending: deque[tuple[Objective, Future]] = deque()
        shown, next_adaptation = None, 16
        try:
            while time.perf_counter() < deadline and not state.is_settled(max_time):
                while len(pending) < max(4, n_jobs + 1):
                    pending.append((state.objective, pool.submit(_run, state.next_task())))
                # Results merge in the order of their tasks, whichever thread ends first.
                objective, future = pending.popleft()
                candidates = future.result()
                state.num_done += 1
                if objective is state.objective:
                    state.merge(candidates)
                if state.is_noise and state.best.loss > EXACT_LOSS and state.num_done >= next_adaptation:
                    state.adapt_to_noise()
                    next_adaptation = 3 * state.num_done
                if on_progress and state.best is not shown:
                    shown = state.best
                    if equation := to_equation(shown, state.table, state.objective):
                        on_progress(equation)
        finally:
            pool.shutdown(cancel_futures=True)
        global LAST; LAST = state
        return state.finish()
