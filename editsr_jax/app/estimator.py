"""The scikit-learn interface."""

from os import PathLike, fspath
from typing import Any, Self

import numpy as np
import pandas as pd
import sympy
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from editsr_jax.app.display import describe_front, live_progress
from editsr_jax.search.answer import Equation
from editsr_jax.search.run import search
from editsr_jax.search.settings import Settings
from editsr_jax.search.table import MIN_ROWS


class EditSRRegressor(RegressorMixin, BaseEstimator):
    """Finds the formula behind a table.

    Parameters
    ----------
    max_time : float
        Seconds to search. The search ends sooner once the formula is exact or leaves only noise.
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

    Attributes
    ----------
    equations_ : DataFrame
        The front of error against size, smallest first: `complexity` (the size), `loss` (the mean
        squared error), `rmse`, `r2`, `equation` (text) and `chosen`.
    """

    def __init__(
        self,
        *,
        max_time: float = Settings.max_time,
        n_jobs: int | None = Settings.n_jobs,
        random_state: Any = Settings.seed,
        method: str = Settings.method,
        weights: str | PathLike | None = None,
        progress: bool = False,
    ) -> None:
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.method = method
        self.weights = weights
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        seed = int(check_random_state(self.random_state).randint(2**31))
        weights = fspath(self.weights) if self.weights else None
        settings = Settings(
            self.max_time, effective_n_jobs(self.n_jobs), self.method, seed, weights
        )
        X, y = validate_data(
            self,
            X,
            y,
            dtype=np.float64,
            y_numeric=True,
            ensure_all_finite=False,
            ensure_min_samples=MIN_ROWS,
        )
        self._require_finite(X)
        with live_progress(self._names(), self.progress) as observer:
            self.answer_ = search(X, y.astype(np.float64), settings, observer)
        return self

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """The values of `sympy(index)`. They are NaN where that formula is undefined."""
        formula = self._equation(index).formula
        X = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        self._require_finite(X)
        return formula.predict(X)

    def sympy(self, index: int | None = None) -> sympy.Expr:
        """The chosen formula, or that in row `index` of `equations_`."""
        return self._equation(index).formula.sympy(self._names())

    def latex(self, index: int | None = None) -> str:
        formula = self.sympy(index)
        names = {symbol: _latex_name(symbol.name) for symbol in formula.free_symbols}
        return sympy.latex(formula, symbol_names=names)

    @property
    def equations_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return pd.DataFrame(describe_front(self.answer_, self._names()))

    def _equation(self, index: int | None) -> Equation:
        check_is_fitted(self)
        return self.answer_.equations[self.answer_.chosen if index is None else index]

    def _names(self) -> list[str]:
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def _require_finite(self, X: np.ndarray) -> None:
        for column in np.flatnonzero(~np.isfinite(X).all(axis=0)):
            name = self._names()[column]
            raise ValueError(f"Column {name!r} contains NaN or infinity: drop or fill those rows")


_LATEX_ESCAPES = {character: "\\" + character for character in "#$%&_{}"}
_LATEX_ESCAPES |= {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}


def _latex_name(name: str) -> str:
    """SymPy typesets names such as `x0` and `theta` well; any other stays text."""
    if name.isalnum():
        return sympy.latex(sympy.Symbol(name))
    return r"\text{" + name.translate(str.maketrans(_LATEX_ESCAPES)) + "}"
