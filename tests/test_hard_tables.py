"""Tables as instruments make them: uneven noise, outliers, peaks, fast waves, and few rows."""

import random

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from searching import assert_is_law, fit, noise, uniform, values, x0, x1, x2

from editsr_jax.answer.constants import Data
from editsr_jax.answer.plainness import plainness
from editsr_jax.search.moves.pairs import best_pairs
from editsr_jax.search.moves.pool import make_pool
from editsr_jax.search.noise import noise_objective
from editsr_jax.search.objective import make_objective
from editsr_jax.search.residuals import find_neighbours
from editsr_jax.search.sketch import make_sketch
from editsr_jax.search.table import as_table
from editsr_jax.trees.canonical import ALL_POSITIVE
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import leaf, variable

NOISY_EVALS = 25_000


def assert_is_close(model, law, X, rtol):
    """Outside the data too, and with no more terms."""
    np.testing.assert_allclose(model.predict(X), values(law, X), rtol=rtol)
    assert len(model.sympy().atoms(sympy.Float)) <= max(len(law.atoms(sympy.Float)), 3)


@pytest.mark.parametrize("spread", [0, 0.01])
def test_outliers_do_not_bend_the_law(spread):
    X, law = uniform(300, 2), 2.5 * x0 / (1.7 + x1)
    y = values(law, X) + spread * noise(300)
    y[::25] *= 10
    model = fit(X, y, max_evals=NOISY_EVALS)
    assert_is_close(model, law, uniform(50, 2, 0.5, 8), rtol=spread + 1e-9)
    assert model.verdict_["kind"] == "fits to the noise"
    assert "about 12 of the 300" in model.notes_[0]
    chosen = model.equations_.query("chosen").iloc[0]
    assert chosen.loss == pytest.approx(np.mean((model.predict(X) - y) ** 2))


def test_equal_weights_keep_every_row():
    X = uniform(60, 1)
    y = 3 * X[:, 0] + 0.1 * noise(60) + 5 * (np.arange(60) == 7)
    model = fit(X, y, {"sample_weight": np.ones(60)}, maxsize=5, max_evals=2000)
    assert not model.notes_
    assert float(model.sympy() / x0) == pytest.approx(X[:, 0] @ y / np.sum(X**2), rel=1e-3)


def test_a_feature_that_neighbours_share_is_no_outlier():
    X = uniform(400, 1)
    bump = 5 * (np.abs(X[:, 0] - 2) < 0.1)
    for extra, num_left_out in ((bump, 0), (np.roll(bump, 1), np.count_nonzero(bump))):
        table = as_table(X, X[:, 0] + 0.01 * noise(400) + extra)
        objective = noise_objective(table, variable(0), find_neighbours(table), 400)
        assert 400 - objective.num_rows == num_left_out


def test_relative_noise_over_many_decades_leaves_the_small_values_right():
    X, law = np.exp(uniform(300, 1, -6, 6)), 0.7 * x0**2 / (1 + 31.0 * x0)
    model = fit(X, values(law, X) * (1 + 0.05 * noise(300)), max_evals=NOISY_EVALS)
    assert_is_close(model, law, np.geomspace(1e-4, 1e4, 30)[:, None], rtol=0.03)


def test_pure_noise_gets_a_constant():
    model = fit(uniform(300, 3), 5 + noise(300), max_evals=6000)
    assert model.sympy().is_number and model.verdict_["kind"] == "nothing fits"


def test_a_narrow_peak_far_from_zero():
    X, law = uniform(300, 1, 400, 700), 0.5 + 3 * sympy.exp(-(((x0 - 520) / 9) ** 2))
    assert_is_law(fit(X, values(law, X)), law, uniform(200, 1, 300, 900))


@pytest.mark.parametrize("law", [x1 + 2 * sympy.sin(7.3 * x0 + 0.4), x1 * sympy.cos(4.1 * x0) + 3])
def test_a_wave_of_a_hundred_cycles(law):
    X = uniform(1000, 2, -60, 60)
    assert_is_law(fit(X, values(law, X)), law, uniform(50, 2, 60, 90))


def test_a_close_curve_on_few_clean_rows_is_not_taken_for_noise():
    X, law = uniform(20, 1, 0.1, 1), sympy.cos(x0**2) + sympy.log(1 + x0)
    assert_is_law(fit(X, values(law, X), max_evals=20_000), law, uniform(50, 1, 1, 3))


def test_a_weak_factor_shows_through_heavy_noise():
    X, law = uniform(1000, 3), x0 * x1 / (x1 + x2) + x2
    y = values(law, X)
    model = fit(X, y + 0.1 * np.sqrt(np.mean(y**2)) * noise(1000), max_evals=NOISY_EVALS)
    assert_is_close(model, law.evalf(), uniform(50, 3, 0.2, 12), rtol=0.15)


def test_a_sketch_keeps_what_the_formula_lacks_and_drops_most_of_the_noise():
    X = uniform(1000, 2)
    clean = X[:, 0] * (1 + 0.3 * np.log(X[:, 1]))
    table = as_table(X, clean + 0.5 * noise(1000))
    objective = make_objective(table, 1000, is_relative=False)
    with np.errstate(all="ignore"):
        sketch = make_sketch(table, objective, [leaf(1.0, [1, 0.01])], random.Random(0))
    assert np.std(sketch.table.y - clean) < 0.5 * min(0.5, np.std(clean - X[:, 0]))


def test_the_pool_s_values_are_those_of_its_formulas():
    table, rng = as_table(uniform(16, 2, 0.5, 2), np.ones(16)), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        pool = make_pool([variable(0), variable(1)], np.ones(2), table, rng)
    assert len(pool.values) > 1000
    for index in range(0, len(pool.values), 37):
        expected = evaluate(pool.formula(index), table.X)
        np.testing.assert_allclose(pool.values[index], expected, rtol=1e-6, atol=1e-9)


@given(st.integers(0, 999), st.integers(0, 999), st.sampled_from([-1.0, 1.0]))
def test_an_exact_pair_is_found_even_if_neither_term_helps_alone(i, j, sign):
    terms = np.random.default_rng(0).standard_normal((2000, 24))
    terms[1000 + j] = sign * (terms[i] + 1e-3 * terms[1000 + j])
    target = terms[i] - sign * terms[1000 + j] + 3
    found = best_pairs(terms, np.ones((1, 24)), target, np.zeros(2000))
    assert [i, 1000 + j] in [sorted(indices) for indices, _ in found]


def test_plain_constants_and_exponents_count_for_a_formula():
    X = uniform(200, 1)

    def odds(coefficient, exponent):
        node = leaf(coefficient * 1.0001, [exponent])
        y = evaluate(node, X) * (1 + 0.01 * noise(200))
        return plainness(node, Data(X, y, 1 / y, ALL_POSITIVE))

    assert odds(1.0, 2) > odds(0.5, 2) > odds(0.4391, 2) == 0 > odds(0.4391, 17 / 4)
