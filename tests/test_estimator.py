"""The estimator on ordinary tables, and in scikit-learn's ecosystem."""

import pickle
import re

import jax
import numpy as np
import pandas as pd
import pytest
import sympy
from searching import assert_is_law, fit, noise, uniform, values, x0, x1, x2
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from editsr_jax import EditSRRegressor
from editsr_jax.app import srbench
from editsr_jax.search.settings import METHODS
from editsr_jax.search.state import SearchState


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
    with pytest.warns(UserWarning, match="'x0', which is constant"):
        assert fit(X, 3 * X[:, 1]).sympy() == 3 * x1
    assert fit(np.ones((4, 1)), [1.0, 2, 3, 6], max_evals=8000).sympy() == 3


@pytest.mark.parametrize("is_relative", [False, True])
def test_noise_is_not_fitted(is_relative):
    X = uniform(400, 3)
    y = 1.7 * X[:, 0] ** 2 / X[:, 1]
    y += 0.03 * (y if is_relative else y.mean()) * np.random.default_rng(1).standard_normal(len(y))
    coefficient, rest = fit(X, y, max_evals=16_000).sympy().as_coeff_Mul()
    assert rest == x0**2 / x1
    assert coefficient == pytest.approx(1.7, rel=0.01)


def test_pure_noise_gives_a_constant():
    y = 5 + np.random.default_rng(1).standard_normal(200)
    assert float(fit(uniform(200, 2), y, max_evals=8000).sympy()) == pytest.approx(
        y.mean(), rel=1e-3
    )


def test_each_printed_formula_is_what_predict_computes():
    X = uniform(80, 2)
    y = np.tanh(X[:, 0] / X[:, 1]) + 0.01 * np.random.default_rng(1).standard_normal(len(X))
    model = fit(X, y, max_evals=8000)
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


def test_a_budget_in_work_gives_one_answer_on_any_number_of_threads():
    X = uniform(100, 3)
    y = np.sin(X.prod(axis=1)) + np.cos(X.sum(axis=1) ** 2)  # The search cannot end early.
    first, *others = (fit(X, y, n_jobs=n_jobs, max_evals=2500).equations_ for n_jobs in (1, 2, 7))
    for other in others:
        pd.testing.assert_frame_equal(first, other)


def test_a_table_of_another_shape_compiles_nothing_and_changes_no_setting(model):
    events = []

    def listen(event, duration, **details):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        X = uniform(3000, 7)
        fit(
            X,
            np.sin(X).sum(axis=1) + np.random.default_rng(1).standard_normal(3000),
            max_evals=8000,
        )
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


@parametrize_with_checks([EditSRRegressor(max_evals=128)])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_under_cross_validation():
    X = uniform(90, 2)
    pipeline = make_pipeline(StandardScaler(), EditSRRegressor(max_evals=50_000))
    assert cross_val_score(pipeline, X, X[:, 0] * X[:, 1], cv=3).min() > 1 - 1e-9


def test_srbench_gets_the_formula_over_its_own_names():
    X = pd.DataFrame(uniform(50, 2), columns=["m", "v"])
    fitted = clone(srbench.est).fit(X.to_numpy(), X.m * X.v**2 / 2)
    assert (srbench.model(fitted, X), srbench.model(fitted)) == ("m*v**2/2", "x_0*x_1**2/2")


def test_several_targets():
    X = uniform(60, 2)
    Y = np.column_stack([X[:, 0] * X[:, 1], X[:, 0] + 3])
    model = fit(X, Y)
    assert model.sympy() == [x0 * x1, x0 + 3] and len(model.equations_) == 2
    np.testing.assert_allclose(model.predict(X), Y)


def test_a_constant_target_needs_no_search(monkeypatch):
    monkeypatch.setattr("editsr_jax.answer.solve.load_engine", None)
    assert fit(uniform(20, 2), np.full(20, 1e-40)).predict([[1, 1]]) == 1e-40


def test_idle_columns_are_left_out_and_named():
    X = pd.DataFrame(uniform(40, 2), columns=["a", "b"])
    X = X.assign(id=range(40), same=X.a, g=9.81, site=["north", "south"] * 20)
    with pytest.warns(UserWarning, match="Left out"):
        model = fit(X, X.a / X.b)
    assert str(model.sympy()) == "a/b"
    assert {note.split("'")[1] for note in model.notes_} == {"id", "same", "g", "site"}
    np.testing.assert_allclose(model.predict(X), X.a / X.b)


def test_a_column_that_counts_may_still_be_the_input():
    X = pd.DataFrame({"day": range(1, 31), "dose": uniform(30, 1)[:, 0]})
    assert str(fit(X, X.day**2 * X.dose).sympy()) == "day**2*dose"


def test_reordered_columns_without_names_are_refused():
    X = pd.DataFrame(uniform(30, 2))
    with pytest.raises(ValueError, match="same order"):
        fit(X, X[0] / X[1]).predict(X[[1, 0]])


def test_int32_columns_whose_products_overflow():
    X = np.random.default_rng(0).integers(10**5, 10**9, (60, 2), dtype=np.int32)
    model = fit(X, X[:, 0] * 1.0 * X[:, 1])
    assert model.sympy() == x0 * x1
    np.testing.assert_allclose(model.predict(X), X[:, 0] * 1.0 * X[:, 1])


@pytest.mark.parametrize("law", [x0 * x1 / (2 * sympy.pi * (x2 + 1)), x0 * sympy.exp(-x1 / x2)])
def test_float32_data_gives_the_law_of_float64(law):
    X = uniform(200, 3)
    y = values(law, X)
    assert fit(X.astype("f"), y.astype("f"), max_evals=30_000).sympy() == fit(X, y).sympy()


@pytest.mark.parametrize(
    "scales", [(1e30, 1, 1), (1, 1e-30, 1), (1, 1, 1e30), (1e-30, 1e30, 1e-30)]
)
def test_any_column_may_be_rescaled(scales):
    X, law = uniform(100, 2), x0**2 * sympy.exp(-0.7 * x1) + 2 * x1
    model = fit(X * scales[:2], values(law, X) * scales[2])
    np.testing.assert_allclose(
        model.predict(3 * X * scales[:2]), values(law, 3 * X) * scales[2], 1e-7
    )


def test_outside_its_domain_a_formula_gives_nan():
    X = uniform(50, 2)
    model = fit(X, np.sqrt(X[:, 0]) * np.log(X[:, 1]))
    assert np.isnan(model.predict([[-1, 2], [1, -2], [1, 2]])).tolist() == [True, True, False]


def test_repeated_rows_are_no_evidence():
    X, y = uniform(8, 2).repeat(20, axis=0), noise(8).repeat(20)
    assert fit(X, y, max_evals=8000).verdict_["kind"] != "exact"


def test_ctrl_c_is_passed_on_and_leaves_the_best_so_far(monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(SearchState, "record", interrupt)
    X, model = uniform(50, 1), EditSRRegressor()
    y = X[:, 0] ** 3 + np.sin(9 * X[:, 0])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > 0.99
