"""An exact formula is given as people write it, however the search first spelt it."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from searching import uniform
from strategies import formulas

from editsr_jax.search.moves.relations import as_ratio
from editsr_jax.search.moves.respelling import respellings
from editsr_jax.search.table import as_table
from editsr_jax.trees.canonical import canonical, shape
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import leaf, variable, walk
from editsr_jax.trees.operators import POWERS, Op
from editsr_jax.trees.parsing import NODES, parse

X = uniform(100, 10)


def formula(text):
    return canonical(parse(text, NODES, {"x": variable(0), "y": variable(1), "pi": leaf(math.pi)}))


def has_values(node, wanted):
    return np.allclose(evaluate(node, X), wanted, rtol=1e-8, atol=0)


def holds(spellings, plain):
    found = filter(None, map(canonical, spellings))
    return any(shape(s) == shape(plain) and has_values(s, evaluate(plain, X)) for s in found)


@pytest.mark.parametrize(
    ("clumsy", "plain"),
    [
        ("y/sqrt((1 - exp(-x))**-2)", "y*(1 - exp(-x))"),
        ("sqrt((1 - exp(x))**2)", "exp(x) - 1"),
        ("sqrt((1 + y)/(1 + x)**2)", "sqrt(1 + y)/(1 + x)"),
        ("sqrt((x - 2)**2)", "abs(x - 2)"),
        ("y*(exp(0.7*x) - 1)*exp(-0.7000000000001*x)", "y*(1 - exp(-0.7*x))"),
        ("exp(x)/(3 + exp(x))", "1/(1 + 3*exp(-x))"),
        ("exp((x - 1)*(4 - x))", "exp(2.25 - (x - 2.5)**2)"),
        ("pi/2 - atan(1/(x*y))", "atan(x*y)"),
    ],
)
def test_one_respelling_gives_the_plain_form(clumsy, plain):
    assert shape(formula(clumsy)) != shape(formula(plain))
    assert holds(respellings(formula(clumsy)), formula(plain))


def test_a_root_that_hides_a_square_is_dropped():
    clumsy, plain = formula("1/sqrt(1 + (2*x + 1)/x**2)"), formula("x/(1 + x)")
    table = as_table(X[:, :1], evaluate(plain, X))
    with np.errstate(all="ignore"):
        assert holds(as_ratio(clumsy, table, random.Random(0)), plain)


@given(formulas())
def test_spellings_that_choose_no_sign_keep_the_values(node):
    root = canonical(node) or leaf(1.0)
    if any(n.op == Op.ATAN or (n.op in POWERS and n.value % 1) for _, n in walk(root)):
        return
    wanted, nearby = evaluate(root, X), evaluate(root, X * (1 + 1e-9))
    is_steady = np.isclose(wanted, nearby, rtol=1e-7, atol=0) & (np.abs(wanted) < 1e6)
    for spelling in respellings(root):
        found = evaluate(spelling, X)
        rows = is_steady & np.isfinite(found)
        np.testing.assert_allclose(found[rows], wanted[rows], rtol=1e-5, atol=1e-6)
