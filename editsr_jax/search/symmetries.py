"""A second search on a smaller table, where the closest formula shows a symmetry of scale.

An impostor has the wrong shape, but nearly the right slopes. If they show that some rescaling of
the columns only rescales the target, that rescaling acts as a unit would, and the law is a power
product times a function of fewer groups.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np
from scipy.linalg import qr

from editsr_jax.search.knowledge.dimensions import Reduction, reduce
from editsr_jax.search.knowledge.records import Limits
from editsr_jax.search.objective import Candidate
from editsr_jax.search.schedule import Task
from editsr_jax.search.state import SearchState
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate

_ROWS = 128
_STEP = 1e-5
_CLOSE_LOSS = 1e-4
_SLOPE_ERROR = 20.0  # In multiples of the formula's own error.
_LEAST_ERROR, _MOST_ERROR = 1e-5, 0.03
_TASKS_PER_REVIEW = 16


def apparent_dimensions(closest: Candidate, table: Table) -> np.ndarray:
    """[columns and then the target, symmetries]: the power of a common factor that each takes."""
    X = table.X[:_ROWS]

    def at(stretch: np.ndarray | float) -> np.ndarray:
        return evaluate(closest.node, X * (1 + stretch), table.signed)

    slopes = [(at(step) - at(-step)) / (2 * _STEP) for step in _STEP * np.eye(X.shape[1])]
    changes = np.column_stack([*slopes, -at(0)])
    changes = np.nan_to_num(changes / np.linalg.norm(changes, axis=1, keepdims=True))
    changes /= len(X) ** 0.5
    tolerance = np.clip(_SLOPE_ERROR * closest.loss**0.5, _LEAST_ERROR, _MOST_ERROR)
    _, strengths, directions = np.linalg.svd(changes, full_matrices=False)
    if not len(still := directions[strengths < tolerance]):
        return still.T
    # In echelon form, the directions of a law's symmetries have simple fractions.
    pivots = qr(still, pivoting=True)[-1][: len(still)]
    simple = np.rint(12 * np.linalg.solve(still[:, pivots], still)).T / 12
    errors = np.linalg.norm(changes @ simple, axis=0) / np.linalg.norm(simple, axis=0)
    return simple[:, errors < tolerance]


def _apparent_reduction(state: SearchState) -> Reduction | None:
    closest, table = state.archive.closest, state.table
    if closest.loss > _CLOSE_LOSS or table.X.shape[1] == 1:
        return None
    dimensions = apparent_dimensions(closest, table)
    return reduce(table, dimensions) if dimensions.size else None


def _side_tasks(
    state: SearchState, reduction: Reduction, schedule: Callable[[SearchState], Iterator[Task]]
) -> Iterator[Task]:
    """Each better answer for the smaller table goes to the whole."""

    def record(task: Task, found: list[Candidate]) -> None:
        before = side.best
        task.record(found)
        if side.best is not before:
            state.take_in([reduction.lift(side.best.node)])

    if smaller := reduction.apply(state.table):
        side = SearchState(state.engine, smaller, Limits(state.limits.operators))
        yield from (Task(task.work, partial(record, task)) for task in schedule(side))


def with_symmetries(
    state: SearchState, schedule: Callable[[SearchState], Iterator[Task]]
) -> Iterator[Task]:
    """The tasks for `state`, and between them those for its smaller table, while it has one."""
    sides: dict[bytes, Iterator[Task]] = {}
    side: Iterator[Task] = iter(())
    for number, task in enumerate(schedule(state), start=1):
        yield task
        if not state.is_open_and_precise:
            continue
        if number % _TASKS_PER_REVIEW == 0:
            side = iter(())
            if reduction := _apparent_reduction(state):
                key = np.abs(reduction.groups).tobytes()
                side = sides.setdefault(key, _side_tasks(state, reduction, schedule))
        yield from islice(side, 1)
