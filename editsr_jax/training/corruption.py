"""Corruption chains: a law is damaged at random, and the alignment labels the way back."""

import random

from editsr_jax.training.prior import COLUMN_EXPONENTS, FUNCTION_WEIGHTS, SUM_EXPONENTS, pick
from editsr_jax.trees.node import NO_POWERS, Node, add, call, leaf, mul, power, replace, walk
from editsr_jax.trees.operators import Op

# Searches mostly stall on formulas that lack something, so most damage takes something away.
_INNER_DAMAGE = {"drop operand": 40, "collapse": 20, "swap": 22, "rewrite": 8, "grow": 10}
_LEAF_DAMAGE = {"swap": 75, "grow": 25}


def corrupt(rng: random.Random, law: Node, num_columns: int, num_steps: int) -> Node:
    for _ in range(num_steps):
        path, node = rng.choice(list(walk(law)))
        law = replace(law, path, _damaged(rng, node, num_columns))
    return law


def _damaged(rng: random.Random, node: Node, num_columns: int) -> Node:
    damage = pick(rng, _INNER_DAMAGE if node.children else _LEAF_DAMAGE)
    if damage == "drop operand":
        if len(node.children) <= 2:
            return rng.choice(node.children)
        return node._replace(children=tuple(rng.sample(node.children, len(node.children) - 1)))
    if damage == "swap":
        if len(node.children) > 1:
            return node._replace(op=Op.MUL if node.op == Op.ADD else Op.ADD)
        return _wrapped(rng, *node.children) if node.children else _altered(rng, node, num_columns)
    if damage == "grow":
        return _grown(rng, node, num_columns)
    stump = rng.choice([part for _, part in walk(node) if part.op == Op.LEAF])
    stump = _altered(rng, stump, num_columns) if rng.random() < 0.6 else stump
    return stump if damage == "collapse" else _grown(rng, stump, num_columns)


def _altered(rng: random.Random, node: Node, num_columns: int) -> Node:
    powers = list(node.powers)
    for column in rng.sample(range(num_columns), min(num_columns, pick(rng, {1: 6, 2: 3, 4: 1}))):
        is_dropped = powers[column] and rng.random() < 0.4
        is_fitted = rng.random() < 0.25
        exponent = rng.uniform(-2, 2) if is_fitted else float(pick(rng, COLUMN_EXPONENTS))
        powers[column] = 0.0 if is_dropped else exponent
    return leaf(node.value, powers)


def _wrapped(rng: random.Random, node: Node) -> Node:
    if rng.random() < 0.5:
        return call(pick(rng, FUNCTION_WEIGHTS), node)
    return power(node, float(pick(rng, SUM_EXPONENTS) or rng.uniform(-3, 3)))


def _grown(rng: random.Random, node: Node, num_columns: int) -> Node:
    extra = _altered(rng, leaf(rng.uniform(0.2, 1), NO_POWERS), num_columns)
    growth = pick(rng, {"term": 4, "wrap": 2, "factor": 2, "correction": 2})
    if growth == "term":
        return add(node, extra)
    if growth == "wrap":
        return _wrapped(rng, node)
    return mul(node, _wrapped(rng, extra if growth == "factor" else add(leaf(1.0), extra)))
