import math

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from strategies import SIGNED, formulas, table

from editsr_jax.trees.canonical import canonical, shape
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import add, as_binary, call, leaf, mul, power
from editsr_jax.trees.operators import Op
from editsr_jax.trees.packing import pack, unpack
from editsr_jax.trees.size import measure
from editsr_jax.trees.tokens import classify, constants

one, a, b = leaf(1.0), leaf(1.0, [1]), leaf(1.0, [0, 1])
X = table()


def steady_rows(node):
    """The formula's values, and the rows where rounding cannot matter."""
    values, nearby = evaluate(node, X, SIGNED), evaluate(node, X * (1 + 1e-11), SIGNED)
    return values, np.isclose(values, nearby, rtol=1e-7, atol=0) & (np.abs(values) < 1e9)


@given(formulas())
def test_packing_loses_nothing(node):
    trees = pack([one, node])
    assert unpack(trees.op[1], trees.params[1]) == as_binary(node)


def test_a_formula_too_long_to_pack_becomes_padding():
    assert not pack([add(a, b, one)], capacity=4).op.any()


@settings(max_examples=600)
@given(formulas())
def test_the_canonical_form_has_the_same_values(node):
    values, is_steady = steady_rows(node)
    assume(np.isfinite(values).all() and is_steady.any())
    tidy = evaluate(canonical(node, SIGNED), X, SIGNED)
    np.testing.assert_allclose(tidy[is_steady], values[is_steady], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("one_way", "another"),
    [
        (add(a, b, a), add(b, a)),
        (mul(a, power(add(a, b), -1.0)), power(add(one, leaf(1.0, [-1, 1])), -1.0)),
        (mul(call(Op.EXP, a), call(Op.EXP, add(b, one))), call(Op.EXP, add(a, b))),
        (call(Op.SIN, add(a, leaf(math.pi / 2))), call(Op.COS, leaf(-1.0, [1]))),
        (power(power(add(a, one), 0.5), -2.0), power(add(one, a), -1.0)),
        (call(Op.EXP, mul(leaf(2.0), call(Op.LOG, a))), mul(a, a)),
    ],
)
def test_spellings_of_one_formula_have_one_shape(one_way, another):
    assert shape(canonical(one_way)) == shape(canonical(another))


def test_an_exponent_that_counts_as_zero_is_zero():
    assert canonical(leaf(2.0, [7e-12, 1 - 7e-12])) == leaf(2.0, [0.0, 1.0])


def test_a_fitted_power_that_counts_as_whole_is_whole():
    ratio = mul(add(one, a), power(add(one, b), -1.0))
    assert canonical(power(ratio, -1 - 3e-12)) == canonical(power(ratio, -1.0))


def test_an_undefined_constant_has_no_canonical_form():
    assert canonical(mul(a, call(Op.LOG, leaf(-1.0)))) is None


@pytest.mark.parametrize(
    ("node", "count"),
    [
        (leaf(2.0, [1.5, 0.71]), 2),
        (mul(a, power(add(a, one), -1.0)), 2),
        (mul(a, power(add(call(Op.EXP, b), leaf(-1.0)), -1.0)), 3),
    ],
)
def test_redundant_scales_are_not_counted_as_constants(node, count):
    assert measure(canonical(node))[1] == count


@given(formulas(16))
def test_the_printed_formula_is_what_predict_computes(node):
    values, is_steady = steady_rows(node)
    assume(np.isfinite(values).all() and is_steady.any())
    formula, wide = Formula(node, (3, 0, 1), (0.0, 0.0, 0.0), SIGNED), X[:, [1, 2, 0, 0]]
    printed = sympy.sympify(str(formula.sympy(["p", "q", "unused", "r"])))
    computed = sympy.lambdify(sympy.symbols("p q unused r"), printed)(*wide.T) + np.zeros(len(X))
    np.testing.assert_allclose(computed[is_steady], formula.predict(wide)[is_steady], 1e-7, 1e-10)


def test_a_fitted_power_of_a_signed_column_prints_as_it_computes():
    formula = Formula(
        add(leaf(2.0, [0, 0, 1.3]), leaf(3.0, [0, 0, 1.8])), (0, 1, 2), (0.0, 0.0, 0.0), SIGNED
    )
    z = X[:, 2]
    expected = 2 * np.sign(z) * abs(z) ** 1.3 + 3 * abs(z) ** 1.8
    np.testing.assert_allclose(formula.predict(X), expected)
    np.testing.assert_allclose(sympy.lambdify(sympy.Symbol("z"), formula.sympy("xyz"))(z), expected)


def test_tidy_constants_print_exactly():
    formula = Formula(add(leaf(1 / (4 * math.pi), [0.5]), leaf(0.075)), (0,), (0.0,), SIGNED)
    assert str(formula.sympy("x")) == "sqrt(x)/(4*pi) + 0.075"


def test_token_classes_stand_for_the_constants_that_they_came_from():
    trees = pack([add(power(leaf(-3.0, [1, -0.5]), 3.0), power(leaf(0.4, [0, 2]), -1.0))])
    np.testing.assert_allclose(constants(trees.op, classify(trees)), trees.params, rtol=1e-6)
