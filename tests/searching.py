"""Whole searches. The budget is generous, since a search ends by itself once it has the law."""

import numpy as np
import sympy

from editsr_jax import EditSRRegressor

x0, x1, x2 = sympy.symbols("x:3")


def uniform(num_rows, num_columns, low=1.0, high=4.0):
    return np.random.default_rng(0).uniform(low, high, (num_rows, num_columns))


def noise(count, seed=1):
    return np.random.default_rng(seed).standard_normal(count)


def values(law, X):
    return sympy.lambdify(sympy.symbols(f"x:{X.shape[1]}"), law)(*X.T) + np.zeros(len(X))


def fit(X, y, data=None, **options):
    return EditSRRegressor(**{"max_evals": 400_000, **options}).fit(X, y, **(data or {}))


def assert_is_law(model, law, X):
    """Only the law itself is right well outside the fitted range."""
    np.testing.assert_allclose(model.predict(X), values(law, X), rtol=1e-7)
