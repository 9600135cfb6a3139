"""Short searches on generated tables: the states that they reach, and whether they succeed."""

import random
from collections.abc import Iterable
from itertools import islice

import numpy as np

from editsr_jax.compiling.cache import on_cpu_in_float64
from editsr_jax.search.engine import Engine, load_engine
from editsr_jax.search.run import run_task
from editsr_jax.search.schedule import schedule, task_kinds
from editsr_jax.search.state import SearchState
from editsr_jax.search.table import as_table
from editsr_jax.training.prior import Sample, draw_sample
from editsr_jax.trees.node import Node
from editsr_jax.trees.size import measure

_OPENINGS = (["decoder"], ["decoder"], ["algebra"], ["algebra", "decoder"])
_LATER_TASKS = ("chain", "chain", "screen", "screen", "bend", "relation")
_VALIDATION_TASKS = 10


def _search(
    engine: Engine, sample: Sample, kinds: Iterable[str], rng: random.Random
) -> SearchState:
    state = SearchState(engine, as_table(sample.X, sample.y))
    tasks = schedule(state, kinds, rng)
    while not state.is_exact and (task := next(tasks, None)):
        task.record(run_task(task))
    return state


def mistaken_states(
    engine: Engine, sample: Sample, count: int, rng: random.Random
) -> tuple[list[Node], Node]:
    """Up to `count` formulas that a search would work on next, and its closest one."""
    kinds = [*rng.choice(_OPENINGS), *rng.choices(_LATER_TASKS, k=rng.randint(0, 3))]
    archive = _search(engine, sample, kinds, rng).archive
    return [candidate.node for candidate in archive.best(count)], archive.closest.node


def is_solved(weights: str, method: str, seed: str) -> bool:
    """Do a few tasks fit a clean table exactly, with a formula about as short as its law?"""
    rng = random.Random(seed)
    sample = draw_sample(rng, is_clean=True)
    with on_cpu_in_float64(), np.errstate(all="ignore"):
        kinds = islice(task_kinds(method), _VALIDATION_TASKS)
        state = _search(load_engine(weights), sample, kinds, rng)
    return state.is_exact and state.best.size <= 2 * measure(sample.law)[0]
