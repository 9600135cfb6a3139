"""A finished formula over the user's columns: its predictions and its SymPy form."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy import Expr

from editsr_jax.trees.canonical import Signed
from editsr_jax.trees.interpret import evaluate, interpret
from editsr_jax.trees.node import Node, columns_of, numbers_of, walk, with_numbers
from editsr_jax.trees.numbers import is_tidy, recognize
from editsr_jax.trees.operators import ARITY, MAX_VARIABLES, OPERATORS, Op

_LARGEST_OFFSET = 100
_MOST_NODES = 100


class _Named(float):
    """A constant that prints as a symbol."""

    symbol: Expr


def _number(value: float) -> sympy.Expr:
    if isinstance(value, _Named):
        return value.symbol
    if value % 1 == 0 and is_tidy(value):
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


def _wave(function: Any, argument: Expr) -> Expr:
    """SymPy would turn sin(x + pi/2) into a cosine, which the user may have forbidden."""
    return function(argument, evaluate=not argument.has(sympy.pi))


_WAVES = {name: partial(_wave, getattr(sympy, name)) for name in ("sin", "cos")}
_FUNCTIONS = SimpleNamespace(**vars(sympy) | _WAVES | {"exp": _exp})


class Formula(NamedTuple):
    """The node's variable `j` is the table's column `columns[j]` less `origins[j]`."""

    node: Node
    columns: tuple[int, ...]
    origins: tuple[float, ...]
    signed: Signed

    @property
    def used_columns(self) -> list[int]:
        """The table's columns that occur in the formula."""
        return [self.columns[j] for j in columns_of(self.node)]

    def is_sound(self, num_inputs: int) -> bool:
        """For one that was read from a file."""
        nodes = [node for _, node in islice(walk(self.node), _MOST_NODES + 1)]
        return (
            len(nodes) <= _MOST_NODES
            and all(node.op == Op.LEAF or node.op in OPERATORS for node in nodes)
            and all(min(len(node.children), 2) == ARITY[node.op] for node in nodes)
            and all(len(node.powers) == len(self.signed) == MAX_VARIABLES for node in nodes)
            and not any(any(node.powers[len(self.columns) :]) for node in nodes)
            and len(self.columns) == len(self.origins)
            and all(0 <= column < num_inputs for column in self.columns)
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        return evaluate(self.node, X[:, self.columns] - self.origins, self.signed)

    def sympy(self, names: Sequence[str]) -> Expr:
        """Names become symbols as they are: they are never parsed."""
        variables = [
            sympy.Symbol(names[column]) - sympy.Rational(Fraction(repr(origin)))
            for column, origin in zip(self.columns, self.origins, strict=True)
        ]
        return interpret(self.node, _FUNCTIONS, variables, _number, self.signed)

    def with_symbols(self, names: Mapping[tuple[int, int], str]) -> "Formula":
        """For `sympy`: the constants at these places in `numbers_of` become symbols."""
        numbers = numbers_of(self.node)
        for (index, slot), name in names.items():
            numbers[index][slot] = named = _Named(numbers[index][slot] or 1)
            named.symbol = sympy.Symbol(name)
        return self._replace(node=with_numbers(self.node, numbers))
