"""A finished formula over the user's columns: its predictions and its SymPy form."""

from collections.abc import Sequence
from fractions import Fraction
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr

from editsr_jax.trees.canonical import Signed
from editsr_jax.trees.interpret import evaluate, interpret
from editsr_jax.trees.node import Node
from editsr_jax.trees.numbers import recognize

_LARGEST_OFFSET = 100


def _number(value: float) -> sympy.Expr:
    # A larger whole number is more likely a rounded decimal than exact.
    if value % 1 == 0 and abs(value) <= 100:
        return sympy.Integer(int(value))
    if tidy := recognize(value, tolerance=1e-15):
        irrational = sympy.sqrt(tidy.radicand) * sympy.pi ** sympy.Rational(tidy.pi_power)
        return sympy.Rational(tidy.fraction) * irrational
    return sympy.Float(value)


def _exp(argument: sympy.Expr) -> sympy.Expr:
    """SymPy moves a decimal offset out of `exp`, where it may overflow. A fraction stays in."""
    if abs(argument.as_coeff_Add()[0]) > _LARGEST_OFFSET:
        argument = sympy.nsimplify(argument, rational=True)
    exponent, logarithm = argument.as_independent(sympy.log, as_Add=False)
    return logarithm.args[0] ** exponent if logarithm.func == sympy.log else sympy.exp(argument)


_FUNCTIONS = SimpleNamespace(**vars(sympy) | {"exp": _exp})


class Formula(NamedTuple):
    """The node's variable `j` is the table's column `columns[j]` less `origins[j]`."""

    node: Node
    columns: tuple[int, ...]
    origins: tuple[float, ...]
    signed: Signed

    def predict(self, X: np.ndarray) -> np.ndarray:
        return evaluate(self.node, X[:, self.columns] - self.origins, self.signed)

    def sympy(self, names: Sequence[str]) -> Expr:
        """Names become symbols as they are: they are never parsed."""
        variables = [
            sympy.Symbol(names[column]) - sympy.Rational(Fraction(repr(origin)))
            for column, origin in zip(self.columns, self.origins, strict=True)
        ]
        return interpret(self.node, _FUNCTIONS, variables, _number, self.signed)
