"""Is an answer the law, or only a curve that fits?

It is the law if it is not much longer, and if tuning its decimals on clean rows makes it exact
without switching off a term that mattered. The product's own fitter takes no part in this.
"""

import numpy as np
import sympy
from scipy.optimize import least_squares

from editsr_jax.evaluation.problems import column_symbols, compute

_EXACT_ERROR = 1e-9
_EXACT_SHARE = 0.98  # Of the rows. The rest may sit at a pole, where rounding is magnified.
_SWITCHED_OFF = 1e-3
_HARMLESS_TERM = 1e-4


def length(expression: sympy.Expr) -> int:
    """How many variables and function calls are written."""
    if expression.is_number:
        return 0
    return (expression.is_Symbol or expression.is_Function) + sum(map(length, expression.args))


def r_squared(answer: sympy.Expr, X: np.ndarray, y: np.ndarray) -> float:
    error = np.mean((compute(answer, X) - y) ** 2)
    return float(np.nan_to_num(1 - error / np.var(y), nan=-1e300, neginf=-1e300))


def _with_knobs(expression: sympy.Expr, knobs: list[sympy.Symbol]) -> sympy.Expr:
    """Each decimal times a new symbol, which is added to `knobs`."""
    if expression.is_Float:
        knobs.append(sympy.Symbol(f"k{len(knobs)}"))
        return expression * knobs[-1]
    parts = [_with_knobs(part, knobs) for part in expression.args]
    return expression.func(*parts) if parts else expression


def is_recovered(answer: sympy.Expr, law: sympy.Expr, X: np.ndarray, y: np.ndarray) -> bool:
    """`X` and `y` are clean rows that the solver has not seen."""
    if length(answer) > 4 + 2 * length(law):
        return False
    knobs: list[sympy.Symbol] = []
    tunable = _with_knobs(answer, knobs)
    function = sympy.lambdify([column_symbols(X.shape[1]), knobs], tunable)
    row_size = np.abs(y) + np.median(np.abs(y))

    def misfit(setting: np.ndarray) -> np.ndarray:
        return np.nan_to_num((function(X.T, setting) - y) / row_size, nan=1e3).clip(-1e3, 1e3)

    def is_exact(setting: np.ndarray) -> bool:
        return bool(np.mean(np.abs(misfit(setting)) < _EXACT_ERROR) >= _EXACT_SHARE)

    as_given = np.ones(len(knobs))
    with np.errstate(all="ignore"):
        if is_exact(as_given) or not knobs:
            return is_exact(as_given)
        tuned = least_squares(
            misfit, as_given, method="lm", xtol=1e-15, ftol=1e-15, gtol=1e-15, max_nfev=200
        ).x
        lost = function(X.T, as_given) - function(X.T, 1.0 * (np.abs(tuned) >= _SWITCHED_OFF))
        return is_exact(tuned) and bool(np.sqrt(np.mean(lost**2)) <= _HARMLESS_TERM * y.std())
