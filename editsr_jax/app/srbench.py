"""What SRBench imports from a method's `regressor.py`."""

from typing import Any

import sympy

from editsr_jax.app.estimator import EditSRRegressor

est = EditSRRegressor()


def model(est: EditSRRegressor, X: Any = None) -> str:
    """The fitted formula as SymPy reads it, over the columns of `X` if it has names."""
    names = list(getattr(X, "columns", ())) or [f"x_{j}" for j in range(est.n_features_in_)]
    inputs = [str(names[column.position]) for column in est.model_.inputs]
    return sympy.sstr(est.model_.formulas()[0].sympy(inputs), full_prec=False)
