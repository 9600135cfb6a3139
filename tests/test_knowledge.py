"""Guesses, units, errors, groups and limits."""

import numpy as np
import pandas as pd
import pytest
import sympy
from searching import assert_is_law, fit, noise, uniform, values, x0, x1, x2

from editsr_jax.app.hints import Hints, read_guesses
from editsr_jax.app.measurements import name_columns
from editsr_jax.app.units import dimension_matrix, read_unit
from editsr_jax.search.knowledge.dimensions import reduce
from editsr_jax.search.table import as_table

X = uniform(150, 3)
HARD = x0 * sympy.sin(1.3 * x1 / (0.4 + x2)) ** 2 / sympy.log(2.5 + x0 * x2) + 0.8 * x1**1.7


def test_a_guess_gives_a_law_that_the_same_budget_does_not_find_alone():
    y, guess = values(HARD, X), "x0*sin(a*x1/(b + x2))^2/log(c + x0*x2) + d*x1**n"
    assert fit(X, y, max_evals=200).verdict_["kind"] != "exact"
    assert_is_law(fit(X, y, max_evals=200, guesses=guess), HARD, 2 * X)


@pytest.mark.parametrize("guess", ["x0*exp(-x1/x2)/(1 + ?)", "a*x0*sin(x1/x2)/(1 + x0**2)"])
def test_a_guess_is_repaired_in_steps_that_end_at_the_answer(guess):
    law = x0 * sympy.exp(-x1 / x2) / (1 + x0**2)
    model = fit(X, values(law, X), guesses=[guess])
    assert_is_law(model, law, 2 * X)
    first, *_, last = model.steps_.to_dict("records")
    assert first["edit"] == "your formula, fitted" and "→" in last["edit"]
    assert first["rmse"] > 1e-3 and last["rmse"] < 1e-12 and last["equation"] == str(model.sympy())


def test_a_guess_stands_unless_the_data_clearly_prefers_another_formula():
    x = uniform(25, 1, 0.1, 2)
    y = 1.3 * (1 - np.exp(-x[:, 0])) + 0.03 * noise(25)
    assert not fit(x, y, max_evals=3000).sympy().has(sympy.exp)
    assert fit(x, y, max_evals=3000, guesses="a*(1 - exp(-k*x0))").sympy().has(sympy.exp)
    assert not fit(x, y, max_evals=3000, guesses="a*exp(k*x0)").sympy().has(sympy.exp)


def test_a_guess_s_constants_are_found_in_any_units():
    scales, law = np.array([1e-9, 1e12, 1]), 3e5 * x0 / (2e-9 + x0) * sympy.exp(-x1 / 3e12)
    model = fit(
        X * scales, values(law, X * scales), max_evals=64, guesses="a*x0/(b + x0)*exp(-x1/c)"
    )
    assert_is_law(model, law, 2 * X * scales)


@pytest.mark.parametrize(
    ("text", "renamed"),
    [
        ("y = lambda*flow rate²", "x1*x0**2"),
        ("k*E^2/(Δt + k) - 1e-3*pi", "c0*x3**2/(x2+c0)-1e-3*pi"),
        ("`2`*2 + ?*exp(?)", "x4*2+h0*exp(h1)"),
    ],
)
def test_a_guess_may_name_any_column(text, renamed):
    *inputs, target = name_columns(["flow rate", "lambda", "Δt [s]", "E", "2", "y"])
    (guess,), _ = read_guesses(Hints(text), inputs, target)
    assert guess.text.replace(" ", "") == renamed


def test_dimensional_analysis_finds_the_simplest_groups():
    units = ["m", "m/s^2", "kg", "km", "s"]
    reduction = reduce(as_table(uniform(9, 4), np.ones(9)), dimension_matrix(units))
    assert np.abs(reduction.groups).tolist() == [[1, 0, 0, 1]]
    assert reduction.prefactor.tolist() == [0.5, -0.5, 0, 0]
    assert reduce(as_table(uniform(9, 1), np.ones(9)), dimension_matrix(["m", "s"])) is None


def test_units_find_a_law_that_the_same_budget_does_not_find_alone():
    columns, (a, b, c, d, e, f, g) = uniform(200, 7), sympy.symbols("x:7")
    law = a * b * sympy.sin(c * d / e) ** 2 + a * b * (f / g) ** 2
    units = {"X_units": ["kg", "A", "m", "s", "m*s", "K", "K"], "y_units": "kg*A"}
    y = values(law, columns)
    assert fit(columns, y, max_evals=4000).verdict_["kind"] != "exact"
    assert_is_law(fit(columns, y, units, max_evals=4000), law, 2 * columns)


def test_a_law_may_have_constants_with_units_and_they_are_reported():
    table = pd.DataFrame(X[:, :2], columns=["t [s]", "v [km/h]"])
    y = pd.Series(4.9 * X[:, 0] ** 2 + 7.3 * X[:, 1] * np.exp(-0.31 * X[:, 0]), name="h [m]")
    constants = fit(table, y).constants_
    units = {abs(c.value): read_unit(c.unit) for c in constants.itertuples()}
    assert units == {4.9: read_unit("m/s^2"), 7.3: read_unit("m*h/km"), 0.31: read_unit("1/s")}


@pytest.mark.parametrize("text", ["9**9**9**9", "m^9^9^9^9", "__import__('os')", "m/", "(" * 50])
def test_hostile_units_are_no_units(text):
    assert read_unit(text) is None


def test_sigma_weights_the_rows_and_gives_chi_square():
    sigma = np.where(np.arange(len(X)) % 2, 0.01, 30.0)
    model = fit(
        X, 1.37 * X[:, 0] / X[:, 1] + sigma * noise(len(X)), {"sigma": sigma}, max_evals=8000
    )
    coefficient, rest = model.sympy().as_coeff_Mul()
    assert rest == x0 / x1 and coefficient == pytest.approx(1.37, rel=2e-3)
    assert 0.7 < model.verdict_["reduced_chi2"] < 1.3
    assert model.verdict_["kind"] == "fits to the noise"


def test_a_fit_that_is_worse_than_sigma_allows_is_an_approximation():
    model = fit(X, X[:, 0] + 0.1 * noise(len(X)), {"sigma": 0.02}, max_evals=3000)
    assert model.verdict_["kind"] == "approximation only" and model.verdict_["reduced_chi2"] > 10


def test_rows_of_weight_zero_count_for_nothing():
    weight = np.arange(len(X)) % 3
    y = np.where(weight, X[:, 0] ** 2 + X[:, 1], 1e6)
    assert fit(X, y, {"sample_weight": weight}).sympy() == x0**2 + x1


@pytest.mark.parametrize("num_groups", [2, 12])
def test_groups_share_a_law_and_have_their_own_constants(num_groups):
    rng = np.random.default_rng(0)
    top, rate = rng.uniform([[1], [0.3]], [[50], [2]], (2, num_groups)).repeat(15, axis=1)
    table = pd.DataFrame({"t": rng.uniform(0, 3, len(top)), "run": np.arange(len(top)) // 15})
    y = top * np.exp(-rate * table.t)
    model = fit(table, y * (1 + 0.005 * noise(len(y))), group_by="run", max_evals=8000)
    assert str(model.sympy()) == "c1*exp(c2*t)"
    fitted = model.constants_.set_index(["name", "group"]).value
    assert fitted["c2", "1"] == pytest.approx(-rate[15], rel=0.02)
    np.testing.assert_allclose(model.predict(table), y, rtol=0.03)
    with pytest.raises(ValueError, match="no group '99'"):
        model.predict(table.assign(run=99))


def limited_front(law, **limits):
    model = fit(X, values(law, X), max_evals=3000, **limits)
    return model, [model.sympy(index) for index in model.equations_.index]


def test_only_allowed_operators_are_used():
    model, front = limited_front(sympy.sqrt(x0) * sympy.exp(x1) / x2, binary_operators=["+", "*"])
    assert len(front) > 2 and all(formula.is_polynomial(x0, x1, x2) for formula in front)
    assert model.equations_.r2.max() > 0.9  # A plane reaches 0.8.


def test_a_forbidden_cosine_is_written_as_a_sine():
    model, front = limited_front(x1 * sympy.cos(x0), unary_operators=["sin"])
    assert {call.func for formula in front for call in formula.atoms(sympy.Function)} == {sympy.sin}
    assert_is_law(model, x1 * sympy.cos(x0), 2 * X)


def test_maxsize():
    model, _ = limited_front(HARD, maxsize=12)
    assert 8 < model.equations_["complexity"].max() <= 12


def test_a_required_column_occurs_even_if_the_law_lacks_it():
    _, front = limited_front(x0 * x1, required=["x2"])
    assert all(x2 in formula.free_symbols for formula in front)


def test_a_monotonic_answer_even_if_the_law_is_not():
    model, _ = limited_front(x0 + sympy.sin(3 * x0) + x1, monotonic={"x0": 1})
    sweep = np.column_stack([np.linspace(X[:, 0].min(), X[:, 0].max(), 500), np.full((500, 2), 2)])
    rises = [np.diff(model.predict(sweep, index)) for index in model.equations_.index]
    assert np.min(rises) >= -1e-9 and np.max(rises) > 0


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"guesses": "a*gamma(x0)"}, {}, "'gamma' is not a known function"),
        ({"guesses": "__import__('os').x"}, {}, "cannot read the guess"),
        ({"guesses": "log(-exp(x0))*y"}, {}, "'y' is not one of the inputs"),
        ({"guesses": "sqrt(sin(x0)*cos(9/0))"}, {}, "undefined"),
        ({"unary_operators": ["erf"]}, {}, "no such operator as 'erf'"),
        ({"binary_operators": ["+"]}, {}, "must include"),
        ({"maxsize": 3, "required": [0]}, {}, "obeys the limits"),
        ({"monotonic": {"x0": "up"}}, {}, "1 .increasing."),
        ({"group_by": 0}, {}, "each group needs at least 3 rows"),
        ({}, {"X_units": ["m", "s"]}, "one unit for each of 3"),
        ({}, {"y_units": "flurbs"}, "'flurbs' is no unit"),
        ({}, {"sigma": 0}, "more than 0"),
        ({}, {"sample_weight": -np.ones(len(X))}, "negative"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, data, message):
    with pytest.raises(ValueError, match=message):
        fit(X, X[:, 0], data, max_evals=64, **options)
