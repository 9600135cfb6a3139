"""A fitted model: its laws over named columns, its predictions, and its JSON file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from editsr_jax.answer.records import Answer, Equation
from editsr_jax.app.measurements import Column
from editsr_jax.files import read_stored, write_atomically
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.node import numbers_of

FORMAT_VERSION = 1

_MOST_MEGABYTES = 50


class Law(msgspec.Struct, frozen=True):
    target: Column
    answer: Answer

    def equation(self, index: int | None = None) -> Equation:
        """The chosen one, or any other of the front."""
        equations = self.answer.equations
        if index is not None and not -len(equations) <= index < len(equations):
            raise IndexError(f"index {index} is past the front, which has {len(equations)} rows")
        return equations[self.answer.chosen if index is None else index]


class Model(msgspec.Struct, frozen=True):
    inputs: list[Column]
    ranges: list[tuple[float, float]]  # Of each input, in the rows that were fitted.
    laws: list[Law]  # One for each target.
    rows: int
    group_column: Column | None
    groups: list[str]
    notes: list[str]
    format_version: int = FORMAT_VERSION

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.inputs]

    def used_inputs(self, index: int | None = None) -> list[int]:
        formulas = [law.equation(index).formula for law in self.laws]
        return sorted({j for formula in formulas for j in formula.used_columns})

    def group_number(self, label: object) -> int:
        if label is not None and not self.groups:
            raise ValueError("this model has no groups")
        if self.groups and str(label) not in self.groups:
            listed = ", ".join(map(repr, self.groups[:8])) + ", ..." * (len(self.groups) > 8)
            if label is None:
                raise ValueError(f"each group has its own constants: give `group`, one of {listed}")
            raise ValueError(f"the model has no group {label!r}, only {listed}")
        return self.groups.index(str(label)) if self.groups else 0

    def formulas(self, index: int | None = None, group: object = None) -> list[Formula]:
        return [law.equation(index).formulas[self.group_number(group)] for law in self.laws]

    def predict(self, X: np.ndarray, labels: np.ndarray | None, index: int | None) -> np.ndarray:
        """[rows, targets]. `X` has a column for each input."""
        predictions = np.zeros((len(X), len(self.laws)))
        for label, rows in _rows_by_label(labels):
            for k, formula in enumerate(self.formulas(index, label)):
                predictions[rows, k] = formula.predict(X[rows])
        return predictions

    def is_outside(self, X: np.ndarray, index: int | None = None) -> np.ndarray:
        """For each row: is a column that the formulas use beyond its fitted range?"""
        low, high = np.transpose(self.ranges)
        return ((low > X) | (high < X))[:, self.used_inputs(index)].any(axis=1)


def _rows_by_label(labels: np.ndarray | None) -> Iterable[tuple[str | None, Any]]:
    """One sort serves all groups, where a comparison for each would read every row."""
    if labels is None:
        return [(None, slice(None))]
    order = np.argsort(labels, kind="stable")
    names, starts = np.unique(labels[order], return_index=True)
    return zip(names.tolist(), np.split(order, starts)[1:], strict=True)


def save_model(model: Model, path: Path) -> None:
    write_atomically(path, msgspec.json.encode(model) + b"\n")


def _is_consistent(model: Model) -> bool:
    def is_sound(law: Law) -> bool:
        answer, num_groups = law.answer, len(model.groups) or 1
        shown = answer.equations + [rival.equation for rival in answer.rivals]
        formulas = [f for equation in shown for f in equation.formulas]
        formulas += [f for s in answer.steps for f in (s.old, s.new, *s.equation.formulas) if f]
        shape = np.shape(numbers_of(answer.equation.formula.node))
        return (
            all(len(equation.formulas) == num_groups for equation in shown)
            and all(formula.is_sound(len(model.inputs)) for formula in formulas)
            and all(0 <= c.group < num_groups for c in answer.constants)
            and all(np.all(np.abs(c.place) < shape) for c in answer.constants)
            and all(0 <= j < len(model.inputs) for rival in answer.rivals for j in rival.point)
        )

    has_columns = 0 < len(model.inputs) == len(model.ranges)
    has_groups = bool(model.groups) == bool(model.group_column)
    return has_columns and has_groups and bool(model.laws) and all(map(is_sound, model.laws))


def _decoded(content: bytes) -> Any:
    return msgspec.json.decode(content.decode("utf-8-sig"))


def _restored(content: dict[str, Any]) -> Model:
    if not _is_consistent(model := msgspec.convert(content, Model, str_keys=True)):
        raise ValueError("its parts do not fit each other")
    return model


def load_model(path: Path) -> Model:
    what = "model, as `editsr fit --save` writes"
    return read_stored(path, what, _decoded, _restored, FORMAT_VERSION, _MOST_MEGABYTES)
