"""The one operator table. It drives compiled evaluation, NumPy evaluation, SymPy and the masks.

A leaf is a power product `c * x0**p0 * x1**p1 * ...`. So `a - b` is a sum with a negative
coefficient, and `a / b` is `a` times the reciprocal of `b`.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

MAX_VARIABLES = 10


class Op(IntEnum):
    """Weights and saved models hold these numbers: never reuse one."""

    PAD = 0
    LEAF = 1
    ADD = 2
    MUL = 3
    RECIPROCAL = 4
    SQUARE = 5
    SQRT = 6
    INVERSE_SQUARE = 7
    INVERSE_SQRT = 8
    POWER = 9
    EXP = 10
    LOG = 11
    SIN = 12
    COS = 13
    TAN = 14
    TANH = 15
    ASIN = 16
    ABS = 17
    # Only in the patch of an edit: the subtree being edited, or one of its operands.
    SELF = 18
    LEFT = 19
    RIGHT = 20
    ATAN = 21


NUM_TOKENS = Op.RIGHT + 1  # The networks write only the operators before this one.


class Operator(NamedTuple):
    """`apply(xp, a, b)` computes the operator with `xp`: numpy, jax.numpy or sympy.

    For a unary operator, `b` is the node's own constant, which only POWER reads.
    """

    arity: int
    apply: Callable[[Any, Any, Any], Any]
    exponent: float | None = None  # Set for the powers that have a cheaper form than POWER.


OPERATORS = {
    Op.ADD: Operator(2, lambda xp, a, b: a + b),
    Op.MUL: Operator(2, lambda xp, a, b: a * b),
    Op.RECIPROCAL: Operator(1, lambda xp, a, b: 1 / a, -1.0),
    Op.SQUARE: Operator(1, lambda xp, a, b: a**2, 2.0),
    Op.SQRT: Operator(1, lambda xp, a, b: xp.sqrt(a), 0.5),
    Op.INVERSE_SQUARE: Operator(1, lambda xp, a, b: 1 / a**2, -2.0),
    Op.INVERSE_SQRT: Operator(1, lambda xp, a, b: 1 / xp.sqrt(a), -0.5),
    Op.POWER: Operator(1, lambda xp, a, b: a**b),
    Op.EXP: Operator(1, lambda xp, a, b: xp.exp(a)),
    Op.LOG: Operator(1, lambda xp, a, b: xp.log(a)),
    Op.SIN: Operator(1, lambda xp, a, b: xp.sin(a)),
    Op.COS: Operator(1, lambda xp, a, b: xp.cos(a)),
    Op.TAN: Operator(1, lambda xp, a, b: xp.tan(a)),
    Op.TANH: Operator(1, lambda xp, a, b: xp.tanh(a)),
    Op.ASIN: Operator(1, lambda xp, a, b: xp.asin(a)),
    Op.ABS: Operator(1, lambda xp, a, b: abs(a)),
    Op.ATAN: Operator(1, lambda xp, a, b: xp.atan(a)),
}

ARITY = np.array([OPERATORS[op].arity if op in OPERATORS else 0 for op in Op], np.int32)
POWER_OPS = {row.exponent: op for op, row in OPERATORS.items() if row.exponent is not None}
POWERS = frozenset([*POWER_OPS.values(), Op.POWER])
FUNCTIONS = tuple(op for op, row in OPERATORS.items() if row.arity == 1 and op not in POWERS)


def per_column(flags: np.ndarray, padding: bool) -> tuple[bool, ...]:
    return (*flags.tolist(), *[padding] * (MAX_VARIABLES - len(flags)))


def is_simple(exponent: Any) -> Any:
    """Is the exponent a whole number of twelfths? Those are structure; the others are fitted.

    Takes a float or an array.
    """
    return (exponent * 12 + 1e-10) % 1 < 2e-10
