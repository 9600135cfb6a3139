import jax
import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from scipy.optimize import curve_fit
from strategies import COLUMNS, SIGNED, formulas, pack_one, table

from editsr_jax.fitting.fitter import NO_SNAPPING, fit_each, fit_trees, linearize
from editsr_jax.fitting.least_squares import Budget
from editsr_jax.fitting.rows import to_rows
from editsr_jax.fitting.waves import fast_numpy
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import add, as_binary, call, leaf, mul, power
from editsr_jax.trees.operators import Op, is_simple
from editsr_jax.trees.packing import pack, unpack

pytestmark = pytest.mark.usefixtures("float64")

linearize, fit_trees = jax.jit(linearize), jax.jit(fit_trees)
X = table()
SYMPY_FUNCTIONS = {Op.EXP: sympy.exp, Op.LOG: sympy.log, Op.SIN: sympy.sin, Op.COS: sympy.cos}
SYMPY_FUNCTIONS |= {
    Op.TAN: sympy.tan,
    Op.TANH: sympy.tanh,
    Op.ASIN: sympy.asin,
    Op.ATAN: sympy.atan,
}
SYMPY_FUNCTIONS |= {Op.ABS: lambda u: sympy.sqrt(sympy.Pow(u, 2, evaluate=False), evaluate=False)}


def symbolic(node, xs, coefficients, exponents):
    """The formula with a symbol for each constant that the fitter moves. Fills the two dicts."""

    def constant(value, found):
        if found is exponents and is_simple(value):
            return sympy.Rational(round(value * 12), 12)
        symbol = sympy.Dummy()
        found[symbol] = value
        return symbol

    if node.op == Op.LEAF:
        product = [x ** constant(p, exponents) for x, p in zip(xs, node.powers, strict=False)]
        return constant(node.value, coefficients) * sympy.Mul(*product)
    exponent = constant(node.value, exponents)
    operands = [symbolic(child, xs, coefficients, exponents) for child in node.children]
    if len(operands) == 2:
        return (sympy.Add if node.op == Op.ADD else sympy.Mul)(*operands)
    return SYMPY_FUNCTIONS.get(node.op, lambda u: u**exponent)(*operands)


def fit(node, X, y, tolerance=NO_SNAPPING, fit_fn=fit_trees):
    trees = pack([node])
    result = fit_fn(trees, np.array([tolerance]), to_rows(X, y, np.ones(len(y))), Budget(60, 1e-9))
    return unpack(trees.op[0], np.asarray(result.params[0])), float(result.loss[0])


@settings(max_examples=120)
@given(formulas(10))
def test_values_and_gradients_agree_with_sympy(node):
    values, nearby = evaluate(node, X, SIGNED), evaluate(node, X * (1 + 1e-11), SIGNED)
    assume(np.all(np.abs(values) < 1e4) and np.allclose(values, nearby, 1e-7, 0) and np.ptp(values))
    xs, coefficients, exponents = sympy.symbols(f"x:{COLUMNS}"), {}, {}
    expression = symbolic(as_binary(node), xs, coefficients, exponents)
    unknowns = coefficients | exponents
    outputs = [expression, *(expression.diff(symbol) for symbol in unknowns)]
    expected = sympy.lambdify([*xs, *unknowns], outputs)(*X.T, *unknowns.values())

    result = linearize(pack_one(node), to_rows(X, np.zeros(len(X)), np.ones(len(X))))
    assert result.num_constants == len(unknowns)
    actual = [result.value[0, 0], *result.columns[0, : len(unknowns)]]
    np.testing.assert_allclose(actual, np.broadcast_arrays(*expected, values)[:-1], 1e-6, 1e-9)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_fast_waves_are_exact_to_rounding(name):
    angles = np.outer(10.0 ** np.arange(-3, 8), np.linspace(-7, 7, 1001))
    fast = jax.jit(getattr(fast_numpy, name))(angles)
    np.testing.assert_allclose(fast, getattr(np, name)(angles), rtol=0, atol=1e-15)


def test_a_noisy_fit_over_several_blocks_agrees_with_scipy():
    def model(X, c, p, k):
        return c * X[:, 0] ** p * np.exp(k * X[:, 2])

    X = table(300)
    y = model(X, 2.0, 1.3, -0.7) + 0.05 * np.random.default_rng(0).standard_normal(len(X))
    expected, _ = curve_fit(model, X, y, [1.0, 0.9, 0.1], xtol=1e-12, ftol=1e-12)
    node, loss = fit(mul(leaf(1.0, [0.9]), call(Op.EXP, leaf(0.1, [0, 0, 1]))), X, y)
    front, decay = node.children
    np.testing.assert_allclose(
        [front.value, front.powers[0], decay.children[0].value], expected, 1e-6
    )
    assert loss == pytest.approx(np.sum((model(X, *expected) - y) ** 2))


def test_the_kernel_hint_changes_nothing():
    y = np.sin(1.3 * X[:, 0]) * X[:, 1] ** 2 + 0.01 * X[:, 2]
    start = mul(leaf(0.8, [0, 1.7]), call(Op.SIN, leaf(1.0, [1.1])))
    hinted, plain = (fit(start, X, y, 0.5, fit_fn) for fit_fn in (fit_trees, jax.jit(fit_each)))
    np.testing.assert_allclose(pack_one(hinted[0]).params, pack_one(plain[0]).params, rtol=1e-7)
    assert hinted[1] == pytest.approx(plain[1])


def test_snapping_fixes_simple_exponents_keeps_others_and_drops_idle_terms():
    y = 3 * X[:, 0] ** 1.5 * X[:, 1] ** 0.62
    node, loss = fit(add(leaf(1.0, [1.2, 0.9, 0.1]), leaf(0.1)), X, y, tolerance=0.1)
    law, idle = node.children
    assert (law.powers[0], law.powers[2], idle.value) == (1.5, 0.0, 0.0)
    assert law.powers[1] == pytest.approx(0.62)
    assert loss < 1e-24


def test_a_fit_walks_into_its_domain():
    y = np.sqrt(2 - X[:, 0])
    _, loss = fit(power(add(leaf(1.5), leaf(-1.0, [1])), 0.5), X, y)
    assert loss < 1e-24


def test_an_undefined_formula_has_an_infinite_loss():
    assert fit(call(Op.LOG, leaf(1.0, [0, 0, 1])), X, X[:, 0])[1] == np.inf


def test_zeros_in_a_column_are_exact():
    X = np.arange(10.0)[:, None]
    assert fit(add(leaf(1.0, [1.9]), leaf(1.0)), X, 2 * X[:, 0] ** 1.7 + 5)[1] < 1e-22
