"""Whole searches. `max_time` is generous, since a search ends by itself once it has the law."""

import pickle
import re

import jax
import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from editsr_jax import EditSRRegressor
from editsr_jax.search.settings import METHODS

x0, x1, x2 = sympy.symbols("x:3")


def uniform(num_rows, num_columns, low=1.0, high=4.0):
    return np.random.default_rng(0).uniform(low, high, (num_rows, num_columns))


def values(law, X):
    return sympy.lambdify(sympy.symbols(f"x:{X.shape[1]}"), law)(*X.T) + np.zeros(len(X))


def fit(X, y, **options):
    return EditSRRegressor(**{"max_time": 60, **options}).fit(X, y)


def assert_is_law(model, law, X):
    """Only the law itself is right well outside the fitted range."""
    np.testing.assert_allclose(model.predict(X), values(law, X), rtol=1e-7)


@pytest.fixture(scope="module")
def model():
    X = pd.DataFrame(uniform(100, 3), columns=["E", "flow rate", "lambda"])
    return fit(X, 2.5 * X["E"] ** 2 / (X["flow rate"] + 0.7)), X


@pytest.mark.parametrize(
    "law",
    [
        x0 * x1**2 / (4 * sympy.pi * sympy.sqrt(x2)),
        x0 * (x1 - 2 * x2) / (x1 + x2 + 1),
        x0 * (1 - sympy.exp(-0.37 * x1 / x2)),
        x0 * sympy.sin(3 * x1) + sympy.log(x2),
        sympy.sqrt(x0**2 + 3 * x1 * x2) / x2,
        x2 * x0 ** (0.6 * x1),
        x0 - x1 + sympy.sqrt(x0**2 + 2 * x1 * x2),
    ],
    ids=str,
)
def test_it_finds_the_law(law):
    X = uniform(300, 3)
    assert_is_law(fit(X, values(law, X)), law, 2.5 * X)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_an_easy_law(method):
    X, law = uniform(100, 2), 3 * x0 * x1 - 2 / x1
    assert_is_law(fit(X, values(law, X), method=method), law, 3 * X)


def test_signed_columns_and_zeros():
    X, law = np.random.default_rng(0).integers(-5, 6, (150, 2)), x0**3 * x1 - 4 * x1**2 + 0.5
    assert_is_law(fit(X, values(law, X)), law, uniform(20, 2, -9, 9))


def test_units_do_not_matter():
    X, law = uniform(100, 2) * [1e30, 1e-25], 2e-50 * x0**2 / (x1 + 1.5e-25)
    assert_is_law(fit(X, values(law, X)), law, 3 * X)


def test_a_column_far_from_zero():
    X, law = 5e8 + uniform(100, 1, 0, 600), 3 + 7 * sympy.exp(-(x0 - 500_000_000) / 200)
    model = fit(X, 3 + 7 * np.exp(-(X[:, 0] - 5e8) / 200))
    np.testing.assert_allclose(model.predict([[5e8 - 300]]), float(law.subs(x0, 499_999_700)), 1e-7)
    printed = sympy.sympify(str(model.sympy()))
    np.testing.assert_allclose(values(printed, X), model.predict(X), rtol=1e-8)


def test_a_wide_table_keeps_the_columns_that_matter_only_together():
    X = uniform(400, 60, -1, 1)
    assert str(fit(X, 2 * X[:, 41] * X[:, 7]).sympy()) == "2*x41*x7"


def test_a_constant_target_and_constant_columns():
    assert fit(uniform(20, 2), np.full(20, 4.25)).sympy() == sympy.Rational(17, 4)
    assert fit(uniform(20, 2), np.zeros(20)).sympy() == 0
    X = np.column_stack([np.full(30, 7.0), uniform(30, 1)])
    assert fit(X, 3 * X[:, 1]).sympy() == 3 * x1
    assert fit(np.ones((4, 1)), [1.0, 2, 3, 6], max_time=1).sympy() == 3


@pytest.mark.parametrize("is_relative", [False, True])
def test_noise_is_not_fitted(is_relative):
    X = uniform(400, 3)
    y = 1.7 * X[:, 0] ** 2 / X[:, 1]
    y += 0.03 * (y if is_relative else y.mean()) * np.random.default_rng(1).standard_normal(len(y))
    coefficient, rest = fit(X, y, max_time=2).sympy().as_coeff_Mul()
    assert rest == x0**2 / x1
    assert coefficient == pytest.approx(1.7, rel=0.01)


def test_pure_noise_gives_a_constant():
    y = 5 + np.random.default_rng(1).standard_normal(200)
    assert float(fit(uniform(200, 2), y, max_time=1).sympy()) == pytest.approx(y.mean(), rel=1e-3)


def test_each_printed_formula_is_what_predict_computes():
    X = uniform(80, 2)
    y = np.tanh(X[:, 0] / X[:, 1]) + 0.01 * np.random.default_rng(1).standard_normal(len(X))
    model = fit(X, y, max_time=1)
    front = model.equations_
    assert len(front) > 2 and front["chosen"].sum() == 1
    assert front["complexity"].is_monotonic_increasing
    for index, row in front.iterrows():
        printed = values(sympy.sympify(row["equation"]), X)
        np.testing.assert_allclose(model.predict(X, index), printed, rtol=1e-11)
        assert np.sqrt(np.mean((printed - y) ** 2)) == pytest.approx(row["rmse"])


def test_column_names_are_plain_symbols(model):
    fitted, _ = model
    assert {symbol.name for symbol in fitted.sympy().free_symbols} == {"E", "flow rate"}
    assert r"\text{flow rate}" in fitted.latex()


def test_reordered_columns_are_refused(model):
    fitted, X = model
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(X[X.columns[::-1]])


def test_it_pickles_and_clones(model):
    fitted, X = model
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


def test_the_answer_does_not_depend_on_the_number_of_threads():
    X = uniform(100, 2)
    y = X[:, 0] * np.log(1 + X[:, 1] / X[:, 0])
    one, two = (fit(X, y, n_jobs=n_jobs).equations_ for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_a_table_of_another_shape_compiles_nothing_and_changes_no_setting(model):
    events = []

    def listen(event, duration, **details):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        X = uniform(3000, 7)
        fit(X, np.sin(X).sum(axis=1) + np.random.default_rng(1).standard_normal(3000), max_time=1)
        assert events == []
        jax.jit(lambda x: x + 1)(1)
        assert any("compile" in event for event in events)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (pd.DataFrame({"a": [1, 2, 3], "b": [1, np.nan, 3]}), {}, "'b' contains NaN"),
        (np.ones((2, 1)), {}, "minimum of 3"),
        (np.ones((3, 1001)), {}, "at most 1000 columns"),
        (np.ones((3, 1)), {"method": "best"}, "method must be one of"),
        (np.ones((3, 1)), {"max_time": 0}, "max_time must be"),
    ],
)
def test_bad_input_is_explained(X, options, message):
    with pytest.raises(ValueError, match=message):
        fit(X, np.arange(len(X)), **options)


@pytest.mark.parametrize(
    ("law", "printed"),
    [
        (sympy.sqrt((x0 - x1) ** 2 + 3 * x2**2), r"\(-?x. [-+] x.\)\*\*2"),
        (7 - x1 * x2 / (1 + 2 * x0**2), r"^-x1\*x2/\(2\*x0\*\*2 \+ 1\) \+ 7$"),
        (2.6 * x0 / (x0 + 0.7), r"^2.6\*x0/\(x0 \+ 0.7\)$"),
        (x0**x1, r"^x0\*\*x1$"),
    ],
    ids=str,
)
def test_an_exact_law_is_spelt_as_people_write_it(law, printed):
    X = uniform(200, 3)
    assert re.search(printed, str(fit(X, values(law, X)).sympy()))
