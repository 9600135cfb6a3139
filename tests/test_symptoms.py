"""What the networks are told of a fitted formula and of a stand-in, against plain NumPy."""

import jax
import numpy as np
import pytest
from hypothesis import assume, given, settings
from strategies import SIGNED, formulas, table

from editsr_jax.fitting.rows import to_rows
from editsr_jax.networks.slices import describe_slices
from editsr_jax.networks.symptoms import diagnose
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import add, leaf
from editsr_jax.trees.packing import pack

pytestmark = pytest.mark.usefixtures("float64")

diagnose = jax.jit(diagnose)
X = table(100)


def symptoms_of(node, y):
    return jax.tree.map(
        lambda x: np.asarray(x[0]), diagnose(pack([node]), to_rows(X, y, 0 * y + 1))
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_symptom_is_the_partial_correlation_of_a_term_with_the_residual(seed):
    y = np.random.default_rng(seed).normal(size=len(X)) + X[:, 1] ** 2
    known = np.column_stack([X[:, 0], X[:, 1] * X[:, 2]])
    cells = symptoms_of(add(leaf(1.0, [1]), leaf(2.0, [0, 1, 1])), y).cells

    def beyond_known(values):
        values = values - known @ np.linalg.lstsq(known, values)[0]
        return values / np.linalg.norm(values)

    for column, x in enumerate(X.T[1:], start=1):
        terms = [x, 1 / x, x**2, np.log(np.abs(x)), np.log(np.abs(x)) ** 2]
        changes = terms + [term * X[:, 0] for term in terms]  # Added to x0, and multiplying it.
        expected = [beyond_known(change) @ beyond_known(y) for change in changes]
        np.testing.assert_allclose(cells[1, column, 4::3] / 2, expected, atol=1e-5)


@settings(max_examples=40)
@given(formulas(20))
def test_symptoms_are_finite_even_for_an_exact_or_undefined_formula(node):
    y = np.nan_to_num(evaluate(node, X, SIGNED))
    assume(np.abs(y).max() < 1e100)
    assert all(np.isfinite(part).all() for part in symptoms_of(node, y))


def test_slices_show_a_factor_s_exponent_and_hide_a_poor_stand_in():
    def law(X):
        return X[:, 0] ** -2 * (1 + X[:, 1])

    columns, _ = describe_slices(X, law(X), law)
    np.testing.assert_allclose(np.sinh(columns[0, 16:32]), -2, atol=1e-3)
    assert np.ptp(columns[1, 16:32]) > 0.1
    assert not any(part.any() for part in describe_slices(X, law(X), lambda X: X[:, 0]))
