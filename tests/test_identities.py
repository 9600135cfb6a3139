"""Laws that only precise data can tell from a series: unknown rates, and symmetries of scale."""

import random

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from searching import assert_is_law, fit, uniform, values, x0, x1, x2

from editsr_jax.search.knowledge.dimensions import reduce
from editsr_jax.search.moves.dictionary import make_dictionary
from editsr_jax.search.moves.implicit import implicit_drafts
from editsr_jax.search.moves.projection import best_rates
from editsr_jax.search.objective import Candidate
from editsr_jax.search.symmetries import apparent_dimensions
from editsr_jax.search.table import as_table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import add, call, leaf, mul
from editsr_jax.trees.operators import Op


@settings(max_examples=15)
@given(st.floats(0.4, 3), st.floats(0.2, 2))
def test_a_rate_is_the_one_that_a_plain_search_finds(rate, offset):
    x = np.linspace(0, 3, 30)
    y = offset + np.exp(-rate * x) + 1e-3 * np.cos(40 * x)

    def error(rate):
        return np.linalg.lstsq(np.column_stack([np.ones(30), np.exp(rate * x)]), y)[1][0]

    def sides(which, rates):
        ones = np.ones((len(rates), 30))
        return np.stack([ones, np.exp(rates * x), ones], 1), (y * ones)[:, None], ones[:, None]

    _, (found,) = best_rates(sides, np.array([False, False, True]), -np.c_[[0.2, 1, 6]], 0)
    assert found == pytest.approx(minimize_scalar(error, bounds=(-5, -0.1)).x, rel=1e-4)


@pytest.mark.parametrize(
    "law",
    [
        (2 + x0) / (3 - sympy.exp(-0.83 * x0) * x0),
        x0 / (1.3 * x0 + sympy.log(1 + 2.7 * x0)),
        0.37 * sympy.atan((x0 - 1) / (0.6 + x0)),
    ],
)
def test_a_law_that_is_rational_in_one_function_is_drafted_whole(law):
    X, beyond = uniform(128, 1, 0.2, 4), uniform(20, 1, 4, 9)
    table = as_table(X, values(law, X))
    with np.errstate(all="ignore"):
        common = leaf(1.0), table, make_dictionary(table)
        drafts = (d for seed in range(200) for d in implicit_drafts(*common, random.Random(seed)))
        assert any(np.allclose(evaluate(d, beyond), values(law, beyond), 1e-9, 0) for d in drafts)


def test_the_slopes_of_a_close_formula_show_the_groups():
    X, group = uniform(128, 4, 1, 2), leaf(0.3, [1, -2, 0.0002])
    law = mul(leaf(1.0, [0, 0, 0.5]), call(Op.SIN, leaf(0.3, [1, -2])))
    close = mul(leaf(1.0, [0, 0, 0.5]), add(group, leaf(-0.0045, [3, -6])))
    table = as_table(X, evaluate(law, X))
    reduction = reduce(table, apparent_dimensions(Candidate(close, 1e-7, 0, 0), table))
    assert np.abs(reduction.groups).tolist() == [[1, 2, 0, 0]]
    smaller = reduction.apply(table)
    ordered = smaller.y[np.argsort(smaller.X[:, 0])]
    assert np.all(np.diff(ordered) > 0) or np.all(np.diff(ordered) < 0)


def test_a_formula_without_symmetry_shows_none():
    X, law = uniform(128, 2), add(call(Op.EXP, leaf(0.5, [1])), call(Op.SIN, leaf(1.0, [0, 1])))
    assert not apparent_dimensions(Candidate(law, 0, 0, 0), as_table(X, evaluate(law, X))).size


@pytest.mark.parametrize("method", ["full", "plain"])
def test_a_law_of_one_group_with_a_rate_of_its_own(method):
    law = x2 * (x0 / x1 - 0.4) / (1.9 - sympy.exp(-0.71 * x0 / x1))
    X = uniform(300, 3)
    assert_is_law(fit(X, values(law, X), method=method), law, uniform(50, 3, 0.1, 9))


def test_an_arctangent():
    X, law = uniform(200, 2, 0.2, 4), 2.5 * sympy.atan(x0 * x1)
    assert fit(X, values(law, X)).sympy() == 5 * sympy.atan(x0 * x1) / 2
