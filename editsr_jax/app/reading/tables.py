"""A user's file as named columns of numbers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from editsr_jax.app.measurements import (
    Column,
    Measurements,
    find_column,
    holds_no_numbers,
    name_columns,
    weights_from_sigma,
)
from editsr_jax.app.reading.cells import Cells, read_cells
from editsr_jax.app.reading.numerals import decimal_mark, to_numbers

_SUMMARY = r"(?i)\s*((grand |sub)?totals?|sum|mean|average|median|std\.? ?(dev\.?)?|min|max)\b:?\s*"


class Table(NamedTuple):
    cells: pd.DataFrame  # Indexed by line number and by position.
    columns: list[Column]
    decimal_mark: str | None
    notes: list[str]

    def numbers(self, column: Column, may_be_text: bool = False) -> np.ndarray:
        """Empty for a column of text. One that mixes numbers and text is an error."""
        cells = self.cells[column.position].rename(column.header)
        return to_numbers(cells, self.decimal_mark, may_be_text)


class Roles(NamedTuple):
    """Every other column of numbers is an input."""

    targets: Sequence[str]
    sigmas: Sequence[str] | None = None
    weight: str | None = None
    group: str | None = None
    ignored: Sequence[str] = ()


def as_labels(cells: pd.Series) -> np.ndarray:
    """Text, in which 1 and 1.0 are one label. It is empty for a missing one."""
    text = cells.astype(object).where(cells.notna(), "").astype(str).str.strip()
    return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).to_numpy(str)


def _has_digits(row: pd.Series) -> bool:
    return bool(row.dropna().astype(str).str.match(r"\W{0,3}\d[\d\s.,'eE+-]*\W?$").any())


def _with_units_row(headers: list[str], body: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """A line of text between the header and the numbers gives each column's unit."""
    if len(body) < 2:
        return headers, body
    units = body.iloc[0].dropna().astype(str).str.strip(" []()")
    words = units[units != "1"]  # 1 is the unit of a pure number.
    if _has_digits(words) or not _has_digits(body.iloc[1][words.index]):
        return headers, body
    units = units[~units.str.fullmatch(r"[-=:\s]*")]
    return [f"{h} [{units[j]}]" if h and j in units else h for j, h in enumerate(headers)], body[1:]


def _tidied(cells: Cells, path: Path) -> Table:
    headers, body = _with_units_row(cells.headers, cells.body)
    notes = [f"Read sheet {cells.sheet!r}. --sheet chooses another."] * bool(cells.sheet)
    matches = [body[j] == cells.headers[j] for j in body.select_dtypes(["object", "string"])]
    if len(matches) > 1:  # The header may be repeated.
        body = body[~pd.concat(matches, axis=1).fillna(False).all(axis=1)]
    while len(body) > 1:
        last = body.iloc[-1].dropna().astype(str)
        if _has_digits(last) and not re.fullmatch(_SUMMARY, last.iloc[0]):
            break
        notes.append(f"Left out line {body.index[-1]}, which starts with {last.iloc[0][:30]!r}.")
        body = body[:-1]
        if len(notes) > 20:
            raise ValueError(
                f"{path} has no numbers in its last lines: remove what follows the table"
            )
    if body.empty:
        raise ValueError(f"{path} has no rows below its header")
    columns = [c for c in name_columns(headers) if c.header or body[c.position].notna().any()]
    named = pd.Index([column.header for column in columns if column.header])
    for name in named[named.duplicated()]:
        raise ValueError(f"{path} has two columns named {name!r}: rename one")
    if (mark := decimal_mark(body)) == ",":
        notes.append("Read commas as decimal marks, and any points as thousands marks.")
    return Table(body, columns, mark, notes)


def read_table(path: Path, needed: Sequence[str], sheet: str | None = None) -> Table:
    """Of a workbook's sheets, the first that has the `needed` columns."""
    errors: list[ValueError] = []
    for cells in read_cells(path, sheet):
        try:
            table = _tidied(cells, path)
            for name in needed:
                find_column(table.columns, name, str(path))
            return table
        except ValueError as error:
            errors.append(error)
    raise errors[0] if errors else ValueError(f"no sheet of {path} holds a table")


def _weights(table: Table, roles: Roles, errors: list[Column]) -> np.ndarray | None:
    if roles.sigmas and roles.weight:
        raise ValueError("give --sigma or --weight, not both")
    if roles.sigmas and len(errors) != len(roles.targets):
        raise ValueError("give one --sigma for each --target")
    if not errors:
        return None
    values = np.column_stack([table.numbers(column) for column in errors])
    return weights_from_sigma(values) if roles.sigmas else values.repeat(len(roles.targets), axis=1)


def read_measurements(path: Path, roles: Roles, sheet: str | None = None) -> Measurements:
    table = read_table(path, roles.targets, sheet)
    given: tuple[Sequence[str | None], ...]
    given = roles.targets, [*(roles.sigmas or ()), roles.weight], [roles.group], roles.ignored
    targets, errors, groups, ignored = (
        [find_column(table.columns, name, str(path)) for name in names if name] for names in given
    )
    Y = np.reshape([table.numbers(c) for c in targets], (len(targets), len(table.cells))).T
    weights = _weights(table, roles, errors)
    inputs, notes = {}, table.notes.copy()
    for column in (c for c in table.columns if c not in targets + errors + groups + ignored):
        if not column.header:
            notes.append("Left out a column that has no name.")
        elif len(numbers := table.numbers(column, may_be_text=True)):
            inputs[column] = numbers
        else:
            notes.append(holds_no_numbers(column))
    if not inputs:
        besides = f" besides {targets[0].header!r}" if targets else ""
        raise ValueError(f"{path} needs a column of numbers{besides}")
    X = np.column_stack(list(inputs.values()))
    labels = as_labels(table.cells[groups[0].position]) if groups else None
    is_complete = np.isfinite(X).all(axis=1) & np.isfinite(Y).all(axis=1)
    is_complete &= True if weights is None else np.isfinite(weights).all(axis=1)
    is_complete &= True if labels is None else labels != ""
    if dropped := np.count_nonzero(~is_complete):
        notes.append(f"Left out {dropped} of {len(X)} rows, which have an empty or infinite cell.")
    known = weights, bool(roles.sigmas), labels, next(iter(groups), None)
    return Measurements(X, Y, list(inputs), targets, notes, *known).rows(is_complete)
