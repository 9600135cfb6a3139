"""Reading a user's table of measurements."""

import csv
import io
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

_SEPARATORS = "\t;,|"
_TOO_MANY_CELLS = "more cells than the header has names"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234 may both be a thousand and more.


class TableError(ValueError):
    """A fault in the user's file. The message says what to change, in one line."""


class Measurements(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    names: list[str]
    notes: list[str]  # What was left out, and why.


def read_measurements(path: Path, target: str) -> Measurements:
    """`target` and the other numeric columns of a delimited text file with a header line."""
    cells = _read_cells(path)
    if cells.empty:
        raise TableError(f"{path} has no rows below its header")
    if target not in cells:
        listed = ", ".join(map(repr, cells.columns[:12])) + ", ..." * (len(cells.columns) > 12)
        raise TableError(f"{path} has no column {target!r}; its columns are {listed}")

    cells = _with_decimal_points(cells)
    columns, notes = {}, []
    for name in cells:
        numbers = _to_numbers(cells[name], name == target)
        if not name:
            notes.append("Left out a column that has no name.")
        elif numbers is None:
            notes.append(f"Left out column {name!r}, which holds no numbers.")
        else:
            columns[name] = numbers
    y = columns.pop(target)
    if not columns:
        raise TableError(f"{path} needs a column of numbers besides {target!r}")
    X = np.column_stack(list(columns.values()))
    is_complete = np.isfinite(X).all(axis=1) & np.isfinite(y)
    if dropped := np.count_nonzero(~is_complete):
        notes.append(f"Left out {dropped} of {len(y)} rows, which have an empty or infinite cell.")
    return Measurements(X[is_complete], y[is_complete], list(columns), notes)


def _read_cells(path: Path) -> pd.DataFrame:
    """The cells under the header, indexed by line number."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TableError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise TableError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from error

    header_line, separator, names = _find_header(path, text)
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            cells = pd.read_csv(
                io.StringIO(text),
                sep=r"\s+" if separator == " " else separator,
                header=None,
                skiprows=header_line,
                skipinitialspace=True,
                skip_blank_lines=False,
                names=range(len(names) + 1),  # One spare, for a separator that ends each line.
                index_col=False,
                low_memory=False,
            )
    except pd.errors.ParserWarning as error:  # Which pandas gives for the first line only.
        raise TableError(f"{path}, line {header_line + 1}: {_TOO_MANY_CELLS}") from error
    except pd.errors.ParserError as error:
        raise TableError(f"{path} is not a table: {str(error).strip()}") from error
    cells.index += header_line + 1
    for line in cells.pop(len(names)).dropna().index:
        raise TableError(f"{path}, line {line}: {_TOO_MANY_CELLS}")
    cells.columns = names
    is_used = [bool(name) or cells.iloc[:, j].notna().any() for j, name in enumerate(names)]
    cells = cells.loc[:, is_used].dropna(how="all")
    for name in cells.columns[cells.columns.duplicated()]:
        raise TableError(f"{path} has two columns named {name!r}: rename one")
    return cells


def _find_header(path: Path, text: str) -> tuple[int, str, list[str]]:
    """The line number of the header, its separator and its names. Titles above it are skipped."""
    lines = text[:1_000_000].split("\n")[:50]
    header = None
    for number, line in enumerate(lines, start=1):
        separator = next((s for s in _SEPARATORS if s in re.sub(r'"[^"]*"', "", line)), " ")
        reader = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader)]
        filled = [cell for cell in cells if cell]
        if header and header[1] == separator and any(map(_NUMBER.fullmatch, filled)):
            return header
        is_second_header = header and header[1] == separator and len(header[2]) == len(cells)
        if len(filled) > 1 and not is_second_header and not all(map(_NUMBER.fullmatch, filled)):
            header = number, separator, cells
    if header is None:
        raise TableError(f"{path} needs a first line that names two or more columns")
    return header


def _with_decimal_points(cells: pd.DataFrame) -> pd.DataFrame:
    """Strip the cells that are text, and convert decimal commas if the table clearly has them."""
    text = {
        name: column.dropna().astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        for name, column in cells.select_dtypes(exclude=["number", "bool"]).items()
    }
    numbers = pd.concat(
        [pd.Series(dtype=str), *(t[t.str.fullmatch(_NUMBER)] for t in text.values())]
    )
    has_commas = not numbers[numbers.str.contains(",")].str.fullmatch(_GROUPED).all()
    has_points = numbers.str.contains(".", regex=False).any() or (
        cells.select_dtypes("float") % 1 > 0
    ).any(axis=None)
    cells = cells.copy(deep=False)
    for name, column in text.items():
        is_decimal = column.str.fullmatch(_NUMBER) & has_commas & (not has_points)
        cells[name] = column.mask(is_decimal, column.str.replace(",", "."))[column != ""]
    return cells


def _to_numbers(cells: pd.Series, is_required: bool) -> np.ndarray | None:
    """None for a column of labels. A column that mixes numbers and text is an error."""
    numbers = pd.to_numeric(cells, errors="coerce")
    text = cells[numbers.isna()].dropna().astype(str)
    # Such as "2 kg" or "$5", but not a date or a time.
    looks_numeric = text.str.match(r"\W{0,2}\d[\d\s.,']*[^\d/:-]*$").any()
    has_numbers = numbers.notna().any()
    if len(text) and (is_required or has_numbers or looks_numeric):
        raise TableError(
            f"column {cells.name!r}, line {text.index[0]}: {text.iloc[0]!r} is not a plain number;"
            " write it like 1234.5, or empty the cell"
        )
    return numbers.to_numpy(np.float64) if is_required or has_numbers else None
