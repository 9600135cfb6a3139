"""Verdicts, tidy constants, standard errors and rivals."""

import numpy as np
import pytest
import sympy
from searching import fit, noise, uniform, x0, x1

from editsr_jax.answer.constants import Data, refitted, uncertainty
from editsr_jax.answer.snapping import snapped
from editsr_jax.trees.canonical import ALL_POSITIVE
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import add, call, leaf, mul
from editsr_jax.trees.operators import Op
from editsr_jax.trees.places import values_at

X = uniform(200, 2)


@pytest.mark.parametrize(
    ("y", "options", "kind"),
    [
        (X[:, 0] / X[:, 1], {}, "exact"),
        (X[:, 0] / X[:, 1] + 0.05 * noise(200), {}, "fits to the noise"),
        (X[:, 0] ** 2 + np.exp(np.sin(3 * X[:, 1])), {"maxsize": 10}, "approximation only"),
        (noise(200), {}, "nothing fits"),
    ],
)
def test_verdicts(y, options, kind):
    assert fit(X, y, max_evals=5000, **options).verdict_["kind"] == kind


def test_three_rows_confirm_nothing():
    assert fit([[1.0], [2], [3]], [2.0, 4, 6], max_evals=500).verdict_["kind"] != "exact"


def test_the_held_out_error_is_that_of_leaving_each_row_out():
    x, y = X[:20, :1], 1.37 * X[:20, 0] + 0.1 * noise(20)
    model = fit(x, y, {"sample_weight": np.ones(20)}, max_evals=2000)
    assert model.sympy().as_coeff_Mul()[1] == x0
    slopes = (x[:, 0] @ y - x[:, 0] * y) / (x[:, 0] @ x[:, 0] - x[:, 0] ** 2)
    expected = np.sqrt(np.mean((slopes * x[:, 0] - y) ** 2))
    assert model.verdict_["held_out_rmse"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("coefficient", "level", "is_tidy"),
    [
        (sympy.pi, 0.003, True),
        (sympy.S.Half, 0.01, True),
        (sympy.pi, 0.2, False),
        (3.15, 1e-3, False),
    ],
)
def test_a_constant_is_tidy_only_where_the_data_supports_it(coefficient, level, is_tidy):
    y = float(coefficient) * X[:, 0] ** 2 * X[:, 1] * (1 + level * noise(200))
    model = fit(X, y, max_evals=3000)
    assert (model.sympy() == coefficient * x0**2 * x1) == is_tidy
    assert model.constants_["error"].isna().all() == is_tidy


def test_few_arbitrary_constants_pass_for_tidy():
    rng, tidied = np.random.default_rng(0), 0
    for seed in range(300):
        law = leaf(float(np.exp(rng.uniform(-3, 3))), [1.0])
        y = evaluate(law, X) * (1 + 10 ** rng.uniform(-4, -1) * noise(200, seed))
        data = Data(X, y, 1 / y, ALL_POSITIVE)
        tidied += not uncertainty(snapped(refitted(law, data), data), data).places
    assert tidied <= 6


@pytest.mark.parametrize(("num_rows", "is_uneven"), [(25, False), (200, False), (200, True)])
def test_intervals_cover_the_truth(num_rows, is_uneven):
    law = add(leaf(1.37), mul(leaf(2.71, [0, 0.63]), call(Op.EXP, leaf(-0.47, [1.0]))))
    rows, covered = X[:num_rows], []
    for seed in range(150):
        spread = 0.01 * rows[:, 0] ** (2 * is_uneven)
        data = Data(
            rows,
            evaluate(law, rows) + spread * noise(num_rows, seed),
            np.ones(num_rows),
            ALL_POSITIVE,
        )
        fitted = refitted(law, data)
        known = uncertainty(fitted, data)
        gaps = np.abs(values_at(law, known.places) / values_at(fitted, known.places) - 1)
        covered += list(gaps < 2 * known.relative_errors)
    assert len(covered) == 600 and 0.9 <= np.mean(covered) <= 0.98


def test_a_redundant_constant_is_removed():
    node = add(mul(leaf(1.7), call(Op.LOG, leaf(2.3, [1.0]))), leaf(0.61))
    data = Data(X, evaluate(node, X) + 0.1 * noise(200), np.ones(200), ALL_POSITIVE)
    known = uncertainty(snapped(refitted(node, data), data), data)
    assert (len(known.places), known.redundant) == (2, [])


def test_rivals_fit_as_well_and_differ_where_they_say():
    x = uniform(25, 1, 0.1, 2)
    y = 1 - np.exp(-x[:, 0]) + 0.02 * noise(25)
    model = fit(x, y, max_evals=4000)
    assert len(model.rivals_) > 0
    for rival in model.rivals_.itertuples():
        theirs = float(sympy.sympify(rival.equation).subs(rival.point))
        assert theirs == pytest.approx(rival.prediction) and rival.rmse < 0.03
        assert abs(theirs - model.predict([[rival.point["x0"]]])) > 3 * 0.015


def test_clear_data_has_no_rivals():
    assert fit(X, X[:, 0] / X[:, 1] * (1 + 1e-3 * noise(200)), max_evals=4000).rivals_.empty
