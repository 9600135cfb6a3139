"""A finished formula over the user's columns: its predictions and its SymPy form."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from editsr_jax.trees.canonical import Signed
from editsr_jax.trees.interpret import evaluate, interpret
from editsr_jax.trees.node import Node
from editsr_jax.trees.numbers import recognize


class Formula(NamedTuple):
    node: Node
    columns: tuple[int, ...]  # The table's column for each of the node's variables.
    signed: Signed

    def predict(self, X: np.ndarray) -> np.ndarray:
        return evaluate(self.node, X[:, self.columns], self.signed)

    def sympy(self, names: Sequence[str]) -> Any:
        """Names become symbols as they are: they are never parsed."""
        import sympy  # Slow to import, and a search does not need it.

        def number(value: float) -> Any:
            if value % 1 == 0 and abs(value) < 1e6:
                return sympy.Integer(int(value))
            if tidy := recognize(value, tolerance=1e-15):
                irrational = sympy.sqrt(tidy.radicand) * sympy.pi ** sympy.Rational(tidy.pi_power)
                return sympy.Rational(tidy.fraction) * irrational
            return sympy.Float(value)

        symbols = [sympy.Symbol(names[column]) for column in self.columns]
        return interpret(self.node, sympy, symbols, number, self.signed)
