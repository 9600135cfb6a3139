"""A nested formula as numbers or as a SymPy expression. One walk makes both, so they agree."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from editsr_jax.trees.canonical import ALL_POSITIVE, Signed
from editsr_jax.trees.node import Node
from editsr_jax.trees.operators import OPERATORS, Op


def interpret(
    node: Node, xp: Any, columns: Sequence[Any], number: Callable[[float], Any], signed: Signed
) -> Any:
    """Compute `node` with the functions of `xp`, turning each constant into a `number`."""
    if node.op == Op.LEAF:
        factors = [
            _column_power(columns[index], exponent, number, signed[index])
            for index, exponent in enumerate(node.powers)
            if exponent
        ]
        return reduce(operator.mul, factors, number(node.value))
    operands = [interpret(child, xp, columns, number, signed) for child in node.children]
    if len(operands) == 1:
        operands.append(number(node.value))
    return reduce(lambda a, b: OPERATORS[node.op].apply(xp, a, b), operands)


def _column_power(
    column: Any, exponent: float, number: Callable[[float], Any], is_signed: bool
) -> Any:
    if not is_signed or exponent % 1 == 0:
        return column ** number(exponent)
    # On a signed column, a fractional power keeps the parity of the nearest whole one.
    if round(exponent) % 2:
        return column * abs(column) ** (number(exponent) - 1)
    return abs(column) ** number(exponent)


def evaluate(node: Node, X: np.ndarray, signed: Signed = ALL_POSITIVE) -> np.ndarray:
    """The formula on each row of `X`. It is NaN or infinite where the formula is undefined."""
    with np.errstate(all="ignore"):
        return interpret(node, np, list(X.T), np.float64, signed) + np.zeros(len(X))
