"""From measurements and hints to a model: what the command and the estimator share."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from editsr_jax.answer.solve import solve
from editsr_jax.app.display import live_progress
from editsr_jax.app.formula_rules import unknown_words
from editsr_jax.app.hints import Hints, read_guesses, read_limits
from editsr_jax.app.measurements import Column, Measurements, without_idle_columns
from editsr_jax.app.model import Law, Model
from editsr_jax.search.knowledge import Knowledge
from editsr_jax.search.settings import Settings
from editsr_jax.search.table import MAX_GROUPS, MIN_ROWS, check_size
from editsr_jax.trees.operators import MAX_VARIABLES


def without_weightless_rows(data: Measurements) -> Measurements:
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
    if bare := [repr(column.name) for column in data.inputs + data.targets if not column.unit]:
        notes.append(f"Without a unit, these count as pure numbers: {', '.join(bare[:12])}.")

    def checked(column: Column) -> Column:
        if units.read_unit(column.unit) is not None:
            return column
        notes.append(f"Took {column.name!r} as a pure number: {column.unit!r} is no known unit.")
        return msgspec.structs.replace(column, unit=None)

    inputs, targets = list(map(checked, data.inputs)), list(map(checked, data.targets))
    dimensions = units.dimension_matrix([column.unit for column in inputs + targets])
    return data._replace(inputs=inputs, targets=targets, notes=notes), dimensions


def _numbered_groups(labels: np.ndarray | None) -> tuple[list[str], np.ndarray | None]:
    if labels is None:
        return [], None
    names, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(names) > MAX_GROUPS:
        raise ValueError(f"there may be at most {MAX_GROUPS} groups, but there are {len(names)}")
    for name, size in zip(names[sizes < MIN_ROWS].tolist(), sizes[sizes < MIN_ROWS], strict=False):
        raise ValueError(f"each group needs at least {MIN_ROWS} rows, but {name!r} has {size}")
    return names.tolist(), numbers


def _knowledge(hints: Hints, data: Measurements, target: int, **more: Any) -> Knowledge:
    guesses, _ = read_guesses(hints, data.inputs, data.targets[target])
    weights = None if data.weights is None else data.weights[:, target]
    limits = read_limits(hints, data.inputs)
    for j in (j for j in limits.required if not np.ptp(data.X[:, j])):
        raise ValueError(f"the required column {data.inputs[j].header!r} is constant")
    known = Knowledge(limits, guesses, None, weights, data.are_weights_absolute)
    return known._replace(**more)


def discover(data: Measurements, hints: Hints, settings: Settings, shows_progress: bool) -> Model:
    """Each target gets the whole budget. After Ctrl-C, those that remain get their first drafts."""
    data = without_weightless_rows(data)
    check_size(data.X)
    known = _knowledge(hints, data, 0)
    named = [data.inputs[j] for j in (*known.named_columns, *known.limits.monotonic)]
    rules = known.limits.rules.rules if known.limits.rules else ()
    named += [c for c in data.inputs if any(c.name in rule.automaton.words for rule in rules)]
    data, dimensions = _with_known_units(without_idle_columns(data, named))
    notes = data.notes + read_guesses(hints, data.inputs, data.targets[0])[1]
    names = [column.name for column in data.inputs]
    if unknown := sorted({word for rule in rules for word in unknown_words(rule, names)}):
        notes.append(
            f"Left out of the soft rules, as no column has such a name: {', '.join(unknown)}."
        )
    labels, groups = _numbered_groups(data.groups)

    laws, count = [], len(data.inputs)
    for k, target in enumerate(data.targets):
        own = None if dimensions is None else dimensions[[*range(count), count + k]]
        knowledge = _knowledge(hints, data, k, dimensions=own, groups=groups)
        with live_progress(names, shows_progress) as observer:
            answer = solve(data.X, data.Y[:, k], settings, knowledge, observer)
        laws.append(Law(target, answer))
        settings = replace(settings, max_evals=1) if answer.was_interrupted else settings
        if share := answer.outlier_share:
            notes.append(
                f"About {max(round(share * len(data.X)), 1)} of the {len(data.X)} rows lie far off"
                f" the formula for {target.name!r}. Its constants are fitted without them."
            )
        if count > MAX_VARIABLES:
            used = ", ".join(repr(data.inputs[j].name) for j in answer.equation.formula.columns)
            notes.append(f"Searched only the columns that look most relevant: {used}.")
    ranges = list(zip(data.X.min(axis=0).tolist(), data.X.max(axis=0).tolist(), strict=True))
    return Model(data.inputs, ranges, laws, len(data.X), data.group_column, labels, notes)
