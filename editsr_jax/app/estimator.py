"""The scikit-learn interface."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import sympy
from joblib import effective_n_jobs
from msgspec.structs import replace
from rich.console import Console
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from editsr_jax.app.discovery import discover, prepare
from editsr_jax.app.formula_rules import Rules
from editsr_jax.app.hints import Hints
from editsr_jax.app.measurements import (
    Column,
    Measurements,
    holds_no_numbers,
    name_columns,
    weights_from_sigma,
)
from editsr_jax.app.model import Law, Model, load_model, save_model
from editsr_jax.app.output import summary
from editsr_jax.app.output.display import print_summary
from editsr_jax.app.output.notation import as_latex, expression
from editsr_jax.app.reading.frames import headers_of, read_inputs
from editsr_jax.app.seeds import as_seed
from editsr_jax.search.settings import Settings
from editsr_jax.search.table import MIN_ROWS


class EditSRRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Finds the formula behind a table. Columns are given by name or by position.

    Parameters
    ----------
    max_time : float or None
        Seconds to search: 10, unless `max_evals` is given. The search ends sooner once the
        formula is exact or leaves only noise.
    max_evals : int or None
        About how many formulas to try. With no `max_time`, a seed then fixes the answer.
    n_jobs : int
        Threads to search on; -1 for one on each core.
    random_state : int, RandomState or None
    method : {"full", "plain", "chain", "decoder"}
        How much of the pipeline runs: all of it, all but the networks, drafts and the
        Rectifier's chain, or drafts alone.
    weights : path or None
        A file that `train.py` wrote, in place of the shipped weights.
    progress : bool
        Show the best formula so far on standard error.
    guesses : str or list of str
        Formulas to start from. Unknown names are constants to fit, and `?` is a hole to fill.
    binary_operators, unary_operators : list of str
        The operators that formulas may use. By default, all.
    maxsize : int
        The largest `complexity` that a formula may have.
    required : list of columns
        Columns that must occur.
    monotonic : dict
        1 for a column that the target must never fall with, -1 for one it must never rise with.
    rules : str, list of str or Path
        Lines such as "forbid $* sin $* sin $*", which may also require, prefer or avoid.
    group_by : column
        A column of labels. Its groups of rows share one formula, and each has its own constants.

    Attributes
    ----------
    With several targets, each but `notes_` is a list, as are `sympy()` and `latex()`.

    equations_ : DataFrame
        The front of error against size, smallest first: `complexity` (the size), `loss` (the mean
        squared error), `rmse`, `r2`, `equation` (text) and `chosen`.
    verdict_ : dict
        `kind` is "exact", "fits to the noise", "approximation only" or "nothing fits".
    constants_, rivals_, steps_ : DataFrame
        The constants with their errors and units; formulas that fit as well; the repair of a guess.
    notes_ : list of str
        What was left out or assumed.
    """

    def __init__(
        self,
        *,
        max_time: float | None = None,
        max_evals: int | None = None,
        n_jobs: int | None = Settings.n_jobs,
        random_state: Any = Settings.seed,
        method: str = Settings.method,
        weights: str | PathLike | None = None,
        progress: bool = False,
        guesses: str | Sequence[str] | None = None,
        binary_operators: Sequence[str] | None = None,
        unary_operators: Sequence[str] | None = None,
        maxsize: int | None = None,
        required: Sequence[str | int] | None = None,
        monotonic: Mapping[Any, int] | None = None,
        rules: Rules | None = None,
        group_by: str | int | None = None,
    ) -> None:
        self.max_time = max_time
        self.max_evals = max_evals
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.method = method
        self.weights = weights
        self.progress = progress
        self.guesses = guesses
        self.binary_operators = binary_operators
        self.unary_operators = unary_operators
        self.maxsize = maxsize
        self.required = required
        self.monotonic = monotonic
        self.rules = rules
        self.group_by = group_by

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sigma: Any = None,
        X_units: Sequence[str | None] | None = None,
        y_units: str | Sequence[str | None] | None = None,
    ) -> Self:
        """`sigma` is each row's standard error. Ctrl-C is passed on, and leaves the best so far."""
        settings, hints = self._settings(), Hints(*(getattr(self, name) for name in Hints._fields))
        values, columns, text, labels, group_column = read_inputs(X, self.group_by, MIN_ROWS)
        validate_data(self, X, y, skip_check_array=True)
        Y = _read_targets(y, values)
        columns = _with_units(columns, X_units, "X_units")
        headers = headers_of(y, Y.shape[1], "y")
        # A Series that was computed from one column inherits its name.
        is_inherited = not {*headers}.isdisjoint(column.header for column in columns)
        headers = headers_of(Y, Y.shape[1], "y") if is_inherited else headers
        targets = _with_units(name_columns(headers), y_units, "y_units")
        unused = {column.position for column in (*text, group_column) if column}
        if not (inputs := [column for column in columns if column.position not in unused]):
            raise ValueError("X needs a column of numbers")
        data = Measurements(
            values[:, [column.position for column in inputs]],
            Y,
            inputs,
            targets,
            list(map(holds_no_numbers, text)),
            _row_weights(sample_weight, sigma, Y.shape),
            sigma is not None,
            labels,
            group_column,
        )
        job = prepare(data, hints)
        for note in job.data.notes:
            warnings.warn(note, stacklevel=2)
        self.model_ = discover(job, settings, self.progress)
        self._labels = list(getattr(X, "columns", ()))
        if any(law.answer.was_interrupted for law in self.model_.laws):
            raise KeyboardInterrupt
        return self

    def _settings(self) -> Settings:
        seed = as_seed(self.random_state)
        weights, n_jobs = self.weights and fspath(self.weights), effective_n_jobs(self.n_jobs)
        return Settings(self.max_time, n_jobs, self.method, seed, weights or None, self.max_evals)

    def _inputs(self, X: Any, index: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The model's own columns of `X`, and each row's group."""
        check_is_fitted(self)
        model, is_loaded = self.model_, not hasattr(self, "n_features_in_")
        if not is_loaded and hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
            if self._labels and list(X.columns) != self._labels:
                raise ValueError("X must have the columns that it had in fit, in the same order")
        by_name = is_loaded and all(isinstance(name, str) for name in getattr(X, "columns", [0]))
        group = model.group_column
        inputs = read_inputs(X, (group.name if by_name else group.position) if group else None, 1)
        if not is_loaded and not hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
        values = np.zeros((len(inputs.values), len(model.inputs)))
        for j in model.used_inputs(index):
            values[:, j] = inputs.values_of(model.inputs[j], by_name)
        return values, inputs.labels

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """The values of `sympy(index)`. They are NaN where that formula is undefined."""
        inputs = self._inputs(X, index)
        predictions = self.model_.predict(*inputs, index)
        return predictions if len(self.model_.laws) > 1 else predictions[:, 0]

    def _each(self, describe: Callable[[Model, Law], Any]) -> Any:
        check_is_fitted(self)
        results = [describe(self.model_, law) for law in self.model_.laws]
        return results if len(results) > 1 else results[0]

    def _frames(self, describe: Callable[[Model, Law], list]) -> Any:
        return self._each(lambda model, law: pd.DataFrame(describe(model, law)))

    def _expression(self, law: Law, index: int | None, group: object) -> sympy.Expr:
        model, equation = self.model_, law.equation(index)
        if group is None:
            return expression(equation, model.names)
        return equation.formulas[model.group_number(group)].sympy(model.names)

    def sympy(self, index: int | None = None, group: object = None) -> Any:
        """The chosen formula, or that in row `index` of `equations_`.

        With `group_by`, its constants are symbols unless a `group` is given.
        """
        return self._each(lambda _, law: self._expression(law, index, group))

    def latex(self, index: int | None = None, group: object = None) -> Any:
        return self._each(lambda _, law: as_latex(self._expression(law, index, group)))

    def export(self, language: str, index: int | None = None, group: object = None) -> str:
        """The formula as "latex", "sympy", "numpy", "jax", "c" or "spreadsheet" text."""
        from editsr_jax.app.output.exports import export

        check_is_fitted(self)
        return export(self.model_, language, index, group)

    def summary(self) -> str:
        """What `editsr fit` prints."""
        text = io.StringIO()
        self._each(
            lambda *law: print_summary(summary.summarize(*law), Console(file=text, width=100))
        )
        return text.getvalue()

    def report(self, path: str | PathLike, X: Any, y: Any) -> None:
        """Write one HTML page, whose plots show these rows."""
        from editsr_jax.app.output.report import write_report

        values, labels = self._inputs(X)
        write_report(self.model_, values, _read_targets(y, values), labels, Path(path))

    def save(self, path: str | PathLike) -> None:
        """Write the formulas and their appraisal as JSON, without the rows or the settings."""
        check_is_fitted(self)
        save_model(self.model_, Path(path))

    @classmethod
    def load(cls, path: str | PathLike) -> Self:
        """From `save` or `editsr fit --save`. It finds a DataFrame's columns by name."""
        estimator = cls()
        estimator.model_ = load_model(Path(path))
        return estimator

    @property
    def equations_(self) -> Any:
        return self._frames(summary.describe_front)

    @property
    def constants_(self) -> Any:
        return self._frames(summary.describe_constants)

    @property
    def rivals_(self) -> Any:
        return self._frames(summary.describe_rivals)

    @property
    def steps_(self) -> Any:
        return self._frames(summary.describe_steps)

    @property
    def verdict_(self) -> Any:
        return self._each(summary.describe_verdict)

    @property
    def notes_(self) -> list[str]:
        check_is_fitted(self)
        return self.model_.notes

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook shows a fitted model as its formula."""
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)
        pairs = [
            (sympy.Symbol(w.target.name), self._expression(w, None, None)) for w in self.model_.laws
        ]
        latex = " ".join(f"$${as_latex(left)} = {as_latex(right)}$$" for left, right in pairs)
        return {"text/plain": repr(self), "text/latex": latex}

    _repr_html_ = None  # Notebooks would prefer scikit-learn's diagram to the formula.


def _read_targets(y: Any, inputs: np.ndarray) -> np.ndarray:
    """[rows, targets]"""
    Y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    check_consistent_length(inputs, Y)
    return Y.reshape(len(Y), -1)


def _with_units(columns: list[Column], units: Any, name: str) -> list[Column]:
    if units is None:
        return columns
    from editsr_jax.app.units import read_unit  # Pint takes half a second to start.

    units = [units] if isinstance(units, str) else list(units)
    if len(units) != len(columns):
        raise ValueError(
            f"{name} needs one unit for each of {len(columns)} columns, not {len(units)}"
        )
    for unit in (
        unit for unit in units if not isinstance(unit or "", str) or read_unit(unit) is None
    ):
        raise ValueError(f"{name}: {unit!r} is no unit that Pint knows; write it like 'kg*m/s^2'")
    return [
        replace(column, unit="1" if unit == "" else unit)
        for column, unit in zip(columns, units, strict=True)
    ]


def _row_weights(sample_weight: Any, sigma: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if sample_weight is not None and sigma is not None:
        raise ValueError("give sample_weight or sigma, not both")
    if (given := sample_weight if sigma is None else sigma) is None:
        return None
    name, values = "sample_weight" if sigma is None else "sigma", np.asarray(given, np.float64)
    if values.shape not in ((), shape[:1], *[shape] * (sigma is not None)):
        raise ValueError(f"{name} needs a number for each of {shape[0]} rows, not {values.shape}")
    values = np.broadcast_to(values.reshape(-1, 1) if values.ndim < 2 else values, shape)
    return values if sigma is None else weights_from_sigma(values)
