"""From measurements and hints to a model: what the command and the estimator share."""

from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from editsr_jax.answer.records import Answer
from editsr_jax.answer.solve import solve
from editsr_jax.app.formula_rules import read_rules, unknown_words
from editsr_jax.app.hints import Hints, named_columns, read_guesses, read_limits
from editsr_jax.app.measurements import Column, Measurements, without_idle_columns
from editsr_jax.app.model import Law, Model
from editsr_jax.app.output.display import live_progress
from editsr_jax.search.knowledge.records import Knowledge
from editsr_jax.search.settings import Settings
from editsr_jax.search.table import MAX_GROUPS, MIN_ROWS, check_size
from editsr_jax.trees.operators import MAX_VARIABLES


class Job(NamedTuple):
    """What to search. The notes of `data` say what was left out, and so deserve a warning."""

    data: Measurements
    knowledge: list[Knowledge]  # For each target.
    groups: list[str]
    remarks: list[str]


def _without_weightless_rows(data: Measurements) -> Measurements:
    if data.weights is None:
        return data
    if not np.all((data.weights >= 0) & np.isfinite(data.weights)):
        raise ValueError("every weight must be a finite number, and none may be negative")
    if not (has_weight := data.weights.all(axis=1)).any():
        raise ValueError("every weight is zero")
    return data.rows(has_weight)


def _with_known_units(data: Measurements) -> tuple[Measurements, np.ndarray | None]:
    """The dimensions of the inputs and then the targets, if any has a unit."""
    if not any(column.unit for column in data.inputs + data.targets):
        return data, None
    from editsr_jax.app import units  # Pint takes half a second to start.

    notes = data.notes.copy()

    def checked(column: Column) -> Column:
        if units.read_unit(column.unit) is not None:
            return column
        notes.append(f"Took {column.name!r} as a pure number: {column.unit!r} is no known unit.")
        return msgspec.structs.replace(column, unit=None)

    inputs, targets = list(map(checked, data.inputs)), list(map(checked, data.targets))
    dimensions = units.dimension_matrix([column.unit for column in inputs + targets])
    return data._replace(inputs=inputs, targets=targets, notes=notes), dimensions


def _remarks_on_units(columns: list[Column]) -> list[str]:
    bare = [repr(column.name) for column in columns if not column.unit]
    remark = f"Without a unit, these count as pure numbers: {', '.join(bare[:12])}."
    return [remark] * (0 < len(bare) < len(columns))


def _numbered_groups(labels: np.ndarray | None) -> tuple[list[str], np.ndarray | None]:
    if labels is None:
        return [], None
    names, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(names) > MAX_GROUPS:
        raise ValueError(f"there may be at most {MAX_GROUPS} groups, but there are {len(names)}")
    for name, size in zip(names[sizes < MIN_ROWS].tolist(), sizes[sizes < MIN_ROWS], strict=False):
        raise ValueError(f"each group needs at least {MIN_ROWS} rows, but {name!r} has {size}")
    return names.tolist(), numbers


def prepare(data: Measurements, hints: Hints) -> Job:
    """Every fault of the user's shows here, before any search."""
    data = _without_weightless_rows(data)
    check_size(data.X)
    rules = read_rules(hints.rules, [column.name for column in data.inputs])
    data = without_idle_columns(data, named_columns(hints, rules, data))
    remarks = _remarks_on_units(data.inputs + data.targets)
    data, dimensions = _with_known_units(data)
    names, limits = [column.name for column in data.inputs], read_limits(hints, rules, data.inputs)
    for j in (j for j in limits.required if not np.ptp(data.X[:, j])):
        raise ValueError(f"the required column {data.inputs[j].header!r} is constant")
    if unknown := sorted({word for rule in rules for word in unknown_words(rule, names)}):
        note = f"Left out of the soft rules, as no column has such a name: {', '.join(unknown)}."
        data = data._replace(notes=[*data.notes, note])

    (labels, groups), knowledge = _numbered_groups(data.groups), []
    for k, target in enumerate(data.targets):
        guesses, on_constants = read_guesses(hints, data.inputs, target)
        own = None if dimensions is None else dimensions[[*range(len(names)), len(names) + k]]
        weights = None if data.weights is None else data.weights[:, k]
        knowledge.append(
            Knowledge(limits, guesses, own, weights, data.are_weights_absolute, groups)
        )
    return Job(data, knowledge, labels, remarks + on_constants)


def _remarks_on(answer: Answer, target: Column, data: Measurements) -> list[str]:
    remarks = []
    if share := answer.outlier_share:
        remarks.append(
            f"The constants for {target.name!r} leave out rows that lie far off the formula:"
            f" about {max(round(share * len(data.X)), 1)} of the {len(data.X)}."
        )
    if len(data.inputs) > MAX_VARIABLES:
        used = ", ".join(repr(data.inputs[j].name) for j in answer.equation.formula.columns)
        remarks.append(f"Searched only the columns that look most relevant: {used}.")
    return remarks


def discover(job: Job, settings: Settings, shows_progress: bool) -> Model:
    """Each target gets the whole budget. After Ctrl-C, those that remain get their first drafts."""
    data, laws, notes = job.data, [], job.data.notes + job.remarks
    for target, y, knowledge in zip(data.targets, data.Y.T, job.knowledge, strict=True):
        with live_progress([column.name for column in data.inputs], shows_progress) as observer:
            answer = solve(data.X, y, settings, knowledge, observer)
        laws.append(Law(target, answer))
        notes += _remarks_on(answer, target, data)
        settings = replace(settings, max_evals=1) if answer.was_interrupted else settings
    ranges = list(zip(data.X.min(axis=0).tolist(), data.X.max(axis=0).tolist(), strict=True))
    return Model(data.inputs, ranges, laws, len(data.X), data.group_column, job.groups, notes)
