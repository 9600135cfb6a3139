"""A formula as rules see it: for each variable in it, the words on the way down from the root.

Products have no word, since a coefficient of 1 would hide theirs, and so a sum within a sum
has none either.
"""

from collections.abc import Iterator, Sequence

import sympy

from editsr_jax.trees.node import Node, add, call, leaf, power, scaled
from editsr_jax.trees.operators import FUNCTIONS, POWER_OPS, POWERS, Op

Words = tuple[str, ...]

_FUNCTIONS = {op.name.lower(): op for op in FUNCTIONS}
_EXPONENTS = {"div": -1.0, "sqrt": 0.5, "pow": 2.0}
OPERATOR_WORDS = ("add", *_EXPONENTS, *_FUNCTIONS)


def exponent_words(exponent: float) -> Words:
    magnitude = round(abs(exponent), 4)  # The search nudges exponents to set them free.
    return ("div",) * (exponent < 0) + {1.0: (), 0.5: ("sqrt",)}.get(magnitude, ("pow",))


def operator_words(op: Op, above: Words, exponent: float = 2.0) -> Words:
    """`exponent` is read only for POWER."""
    if op in POWERS:
        return exponent_words({own: p for p, own in POWER_OPS.items()}.get(op, exponent))
    if op == Op.ADD:
        return () if above[-1:] == ("add",) else ("add",)
    return (op.name.lower(),) if op in FUNCTIONS else ()


def paths_of(node: Node, names: Sequence[str], above: Words = ()) -> Iterator[Words]:
    for name, exponent in zip(names, node.powers, strict=False):
        if exponent:
            yield (*above, *exponent_words(exponent), name)
    for child in node.children:
        yield from paths_of(child, names, above + operator_words(node.op, above, node.value))


def printed_paths(formula: sympy.Expr, above: Words = ()) -> Iterator[Words]:
    """These have the last word, because tidying and SymPy may respell a formula."""
    if formula.is_Symbol:
        yield (*above, formula.name)
    if formula.is_Pow:
        words = exponent_words(float(formula.exp)) if formula.exp.is_number else ("pow",)
    elif formula.is_Function:
        words = (formula.func.__name__.lower(),)
    else:
        words = operator_words(Op.ADD if formula.is_Add else Op.MUL, above)
    for part in formula.args:
        yield from printed_paths(part, above + words)


def along(operators: Words, inside: Node) -> Node:
    """A small formula with these operators above `inside`."""
    for word in reversed(operators):
        if word == "add":
            inside = add(leaf(1.0), inside)
        elif word in _EXPONENTS:
            inside = power(inside, _EXPONENTS[word])
        else:
            inside = call(_FUNCTIONS[word], scaled(inside, 0.3))
    return inside
