"""Is a formula from the prior a benchmark's law, but for its constants and its columns' order?"""

import numpy as np
import sympy

from editsr_jax.evaluation.problems import Problem, column_symbols, pose
from editsr_jax.trees.canonical import canonical, shape
from editsr_jax.trees.node import NO_POWERS, Node, add, call, leaf, mul, power
from editsr_jax.trees.operators import FUNCTIONS, MAX_VARIABLES, Op

_OPS = {op.name.lower(): op for op in FUNCTIONS}


def to_node(law: sympy.Expr) -> Node:
    """Raises KeyError for a function that the operator table lacks."""
    if law.is_number:
        return leaf(float(law))
    if law.is_Symbol:
        return leaf(1.0, [*NO_POWERS[: column_symbols(MAX_VARIABLES).index(law)], 1.0])
    if law.func in (sympy.sinh, sympy.cosh, sympy.acos):
        return to_node(law.rewrite(sympy.asin if law.func == sympy.acos else sympy.exp))
    operands = [to_node(operand) for operand in law.args]
    if law.is_Pow and law.exp.is_number:
        return power(operands[0], float(law.exp))
    if law.is_Pow:
        return call(Op.EXP, mul(operands[1], call(Op.LOG, operands[0])))
    if law.is_Add or law.is_Mul:
        return (add if law.is_Add else mul)(*operands)
    return call(_OPS[law.func.__name__.lower()], *operands)


def skeleton(node: Node) -> tuple:
    """A key that is equal for canonical formulas that differ only in constants and column order.

    It holds the shape with anonymous columns, and where each column occurs. A few different
    formulas share a key, so a count of matches is an upper bound.
    """
    places: list[list[tuple]] = [[] for _ in NO_POWERS]

    def anonymous(node: Node, above: tuple) -> tuple:
        op, exponents, *_ = shape(node)
        if node.children:
            here = (op, (exponents,))
            return (*here, *sorted(anonymous(child, (*above, here)) for child in node.children))
        here = (op, tuple(sorted(filter(None, exponents))))
        for column in np.flatnonzero(exponents):
            places[column].append((exponents[column], here, above))
        return here

    return anonymous(node, ()), *sorted(tuple(sorted(column)) for column in places)


def law_skeleton(problem: Problem) -> tuple | None:
    """None for a law that no formula here can state."""
    try:
        node = canonical(to_node(pose(problem, 0, np.random.default_rng(0)).law))
    except KeyError:
        return None
    return skeleton(node) if node else None
