"""Edits from screened additions, and random changes of shape."""

import random

import numpy as np

from editsr_jax.search.moves.screening import Addition, Site
from editsr_jax.search.refinement import NUDGE
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    factors_of,
    leaf,
    mul,
    power,
    quotient,
    replace,
    scaled,
    with_children,
)
from editsr_jax.trees.operators import FUNCTIONS, OPERATORS, POWERS, Op

Freeable = tuple[bool, ...]  # For each column: may a leaf take it up with a fitted exponent?

_ONE = leaf(1.0)
_SUM_EXPONENTS = (-1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 1 + NUDGE, -1 + NUDGE)
_BENDS = (Op.EXP, Op.EXP, Op.EXP, Op.LOG, Op.LOG, Op.SIN, Op.SIN, Op.COS, Op.TANH, Op.TAN, Op.ASIN)


def widened(node: Node, freeable: Freeable) -> Node:
    """Let a term's leaf take any power of any column."""
    if node.op == Op.LEAF:
        powers = zip(node.powers, freeable, strict=True)
        return Node(Op.LEAF, (), node.value, tuple([p + NUDGE * free for p, free in powers]))
    if node.op == Op.MUL and node.children[0].op == Op.LEAF:
        return mul(widened(node.children[0], freeable), *node.children[1:])
    return mul(widened(_ONE, freeable), node)


def _typical(values: np.ndarray) -> float:
    return float(np.abs(values).sum()) / len(values) + 1e-300


def _largest(values: np.ndarray) -> float:
    return float(np.abs(values).max()) + 1e-300


def _above_minus_one(coefficient: float, values: np.ndarray) -> float:
    """The coefficient, shrunk if need be so that one plus the term stays positive."""
    lowest = float((coefficient * values).min())
    return coefficient if lowest > -0.9 else coefficient * -0.8 / lowest


def _bent(node: Node, values: np.ndarray, rng: random.Random) -> tuple[Node, np.ndarray]:
    """A random function of the node, scaled to where that function bends; and its values."""
    op = rng.choice(_BENDS)
    if op in (Op.TAN, Op.ASIN):
        scale = rng.uniform(0.5, 1.0) / _largest(values)
    elif op == Op.LOG and rng.random() < 0.25:
        scale = -rng.uniform(0.5, 0.95) / _largest(values)
    else:
        sign = rng.choice((-1, 1)) if op == Op.EXP else 1
        scale = sign * 2 ** rng.uniform(-1.5, 1.5) / _typical(values)
    inside, values = scaled(node, scale), values * scale
    if op == Op.LOG and (values.min() <= 0 or rng.random() < 0.6):
        inside, values = add(_ONE, inside), 1 + values
    node, values = call(op, inside), OPERATORS[op].apply(np, values, None)
    if op in (Op.EXP, Op.COS) and rng.random() < 0.6:
        offset = rng.choice((-1.0, -1.0, 1.0))
        node, values = add(leaf(offset), scaled(node, 1.0)), values + offset
    return node, values


def fitted_to(node: Node, values: np.ndarray, wanted: np.ndarray) -> Node:
    """The node, scaled to resemble `wanted`."""
    sign = 1 if values @ wanted >= 0 else -1
    return scaled(node, sign * _typical(wanted) / _typical(values))


def with_addition(root: Node, addition: Addition, freeable: Freeable, rng: random.Random) -> Node:
    """One of the formulas that agree with a screened addition to first order."""
    _, site, order, term, values, coefficient = addition
    node = site.node
    is_wide = rng.random() < 0.3
    if is_wide:
        term = widened(term, freeable)
    if order == 0:
        if term.op == Op.LEAF and rng.random() < 0.15:
            new = add(node, fitted_to(*_bent(term, values, rng), coefficient * values))
        else:
            new = add(node, scaled(term, coefficient))
    elif order != 1:
        inner, sign = 1.0 - order, 1.0 if order == 2 or site.value[0] > 0 else -1.0
        relative = _above_minus_one(inner * coefficient, values / site.value**inner)
        new = scaled(power(add(power(node, inner), scaled(term, relative)), 1 / inner), sign)
    else:
        if is_wide or rng.random() < 0.15:
            node = widened(node, freeable)
        new = mul(node, _correction(term, values, coefficient, rng))
    return replace(root, site.path, new)


def _correction(term: Node, values: np.ndarray, coefficient: float, rng: random.Random) -> Node:
    """A factor near `1 + coefficient * term`, or else some function of the term."""
    choice = rng.random()
    if choice < 0.25:
        return add(_ONE, scaled(term, coefficient))
    if choice < 0.65:
        exponent = rng.choice(_SUM_EXPONENTS)
        inside = scaled(term, _above_minus_one(coefficient / exponent, values))
        return power(add(_ONE, inside), exponent)
    if choice < 0.75:
        return call(Op.EXP, scaled(term, coefficient))
    if term.op == Op.LEAF and choice < 0.97:
        term, values = _bent(term, values, rng)
    exponent = rng.choice((1.0, 1.0, -1.0, 2.0))
    return fitted_to(power(term, exponent), values**exponent, np.ones(len(values)))


def with_exponent(node: Node, column: int, exponent: float) -> Node:
    return leaf(node.value, (*node.powers[:column], exponent, *node.powers[column + 1 :]))


def reshaped(root: Node, sites: list[Site], freeable: Freeable, rng: random.Random) -> Node:
    """The formula with one random change that screening cannot predict."""
    site = rng.choice(sites)
    node, choice = site.node, rng.random()
    inside = [other for other in sites if other.parent is node and other.path[:-1] == site.path]
    if choice < 0.25:
        new = fitted_to(*_bent(node, site.value, rng), site.value)
    elif node.op == Op.LEAF:
        new = _reshaped_leaf(node, freeable, rng)
    elif node.op in FUNCTIONS:
        if choice < 0.6:
            new = fitted_to(*_bent(inside[0].node, inside[0].value, rng), site.value)
        elif choice < 0.8:
            new = call(rng.choice(FUNCTIONS), node.children[0])
        else:
            exponent = rng.choice(_SUM_EXPONENTS)
            new = fitted_to(power(node, exponent), site.value**exponent, site.value)
    elif node.op in POWERS:
        new = _reshaped_power(site, inside[0], freeable, rng)
    elif node.op == Op.ADD:
        new = _reshaped_sum(site, inside, rng)
    else:
        new = _reshaped_product(node, rng)
    return replace(root, site.path, new)


def _reshaped_leaf(node: Node, freeable: Freeable, rng: random.Random) -> Node:
    choice = rng.random()
    if choice < 0.35:
        return widened(node, freeable)
    if choice < 0.55:
        return scaled(node, rng.choice((-1.0, 0.5, 2.0, rng.lognormvariate(0, 1))))
    present = [column for column, exponent in enumerate(node.powers) if exponent]
    if choice < 0.8 or not present:
        column = rng.choice([*present, *(j for j, free in enumerate(freeable) if free)] or [0])
        return with_exponent(node, column, round(node.powers[column]) + rng.choice((-1.0, 1.0)))
    column = rng.choice(present)
    if choice < 0.86:
        rest, base = with_exponent(node, column, 0.0), with_exponent(_ONE, column, 1.0)
        return mul(rest, _with_varying_exponent(base, node.powers[column], freeable))
    # The variable may be measured from an origin of its own.
    shifted = add(leaf(rng.gauss(0, 0.4)), with_exponent(_ONE, column, 1.0))
    return mul(with_exponent(node, column, 0.0), power(shifted, node.powers[column]))


def _with_varying_exponent(base: Node, exponent: float, freeable: Freeable) -> Node:
    return call(Op.EXP, mul(widened(leaf(exponent), freeable), call(Op.LOG, base)))


def _reshaped_power(site: Site, base: Site, freeable: Freeable, rng: random.Random) -> Node:
    choice = rng.random()
    if choice < 0.1:
        return _with_varying_exponent(base.node, site.node.value, freeable)
    if choice < 0.3:
        return power(base.node, site.node.value + NUDGE)
    if choice < 0.7 or base.node.op != Op.ADD:
        exponent = rng.choice(_SUM_EXPONENTS)
        return fitted_to(power(base.node, exponent), base.value**exponent, site.value)
    # A large power of 1 + u imitates exp(u), and a small one imitates a logarithm.
    if choice < 0.9:
        return call(Op.EXP, scaled(add(leaf(-1.0), base.node), site.node.value))
    return add(_ONE, scaled(call(Op.LOG, base.node), site.node.value))


def _reshaped_sum(site: Site, terms: list[Site], rng: random.Random) -> Node:
    choice = rng.random()
    first, second, *others = rng.sample(terms, len(terms))
    rest = [term.node for term in others]
    if choice < 0.35:
        exponent = rng.choice(_SUM_EXPONENTS)
        return fitted_to(power(site.node, exponent), site.value**exponent, site.value)
    # Two terms may be the start of a series: a + b = a * (1 + b/a).
    ratio, values = quotient(second.node, first.node), second.value / first.value
    if choice < 0.8:
        return add(mul(first.node, _correction(ratio, values, 1.0, rng)), *rest)
    # A factor of one term may belong to the other as well.
    shared = factors_of(first.node)[1:] or factors_of(second.node)[1:]
    return add(first.node, mul(second.node, *shared[:1]), *rest)


def _reshaped_product(node: Node, rng: random.Random) -> Node:
    factors = list(node.children)
    index = rng.randrange(1, len(factors))
    factor = factors.pop(index)
    if factor.op == Op.ADD:
        # Multiply out, so that later edits can treat the terms apart.
        return add(*[mul(*factors, term) for term in factor.children])
    if len(factors) > 1 and rng.random() < 0.6:
        return add(mul(*factors), mul(factors[0], factor))
    return with_children(node, [*factors, add(leaf(rng.gauss(0, 0.3)), scaled(factor, 1.0))])
