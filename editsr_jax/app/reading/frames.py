"""Arrays and DataFrames as the estimator takes them: numbers, text columns and group labels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from editsr_jax.app.measurements import Column, find_column, name_columns
from editsr_jax.app.reading.tables import as_labels


class Inputs(NamedTuple):
    values: np.ndarray  # Every column, with zeros in place of text.
    columns: list[Column]
    text: list[Column]
    labels: np.ndarray | None
    group_column: Column | None

    def values_of(self, fitted: Column, by_name: bool) -> np.ndarray:
        column = (
            fitted.among(self.columns) if by_name else find_column(self.columns, fitted.position)
        )
        if column in self.text:
            raise ValueError(f"Column {column.header!r} must hold numbers, as it did in fit")
        return self.values[:, column.position]


def headers_of(table: Any, count: int, stem: str) -> list[str]:
    names = list(getattr(table, "columns", [getattr(table, "name", None)]))
    if len(names) == count and all(isinstance(name, str) for name in names):
        return names
    return [stem] if stem == "y" and count == 1 else [f"{stem}{j}" for j in range(count)]


def _is_text(cells: pd.Series) -> bool:
    if cells.dtype.kind in "biufc":
        return False
    if cells.dtype.kind in "mM":
        return True
    numbers = pd.to_numeric(cells.astype(object), errors="coerce")
    if numbers.notna().any():
        for cell in cells[numbers.isna()].dropna():
            raise ValueError(
                f"Column {cells.name!r} holds numbers, and also {cell!r}: mend that cell"
            )
    return not numbers.notna().any()


def read_inputs(X: Any, group_by: str | int | None, min_rows: int) -> Inputs:
    if not isinstance(X, pd.DataFrame):
        X = check_array(X, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=min_rows)
    columns, frame = name_columns(headers_of(X, X.shape[1], "x")), pd.DataFrame(X, copy=False)
    group_column = None if group_by is None else find_column(columns, group_by)
    labels = as_labels(frame.iloc[:, group_column.position]) if group_column else None
    if labels is not None and np.any(labels == ""):
        raise ValueError(f"Column {group_by!r} has a missing group: drop or fill those rows")
    text = [c for c in columns if c != group_column and _is_text(frame.iloc[:, c.position])]
    frame = frame.copy(deep=False)
    for column in filter(None, [*text, group_column]):
        frame.isetitem(column.position, np.zeros(len(frame)))
    values = check_array(
        frame, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=min_rows
    )
    for j in np.flatnonzero(~np.isfinite(values).all(axis=0)):
        header = columns[j].header
        raise ValueError(f"Column {header!r} contains NaN or infinity: drop or fill those rows")
    return Inputs(values, columns, text, labels, group_column)
