"""Formulas for people: as text and as LaTeX. A column's name always stays text."""

import re
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.printing.latex import greek_letters_set
from sympy.printing.str import StrPrinter

from editsr_jax.answer.records import Equation
from editsr_jax.trees.places import printed_places

_LATEX_ESCAPES = {character: "\\" + character for character in "#$%&_{}"}
_LATEX_ESCAPES |= {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}
_LATEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}"}


def constant_names(equation: Equation, names: Sequence[str]) -> dict[tuple[int, int], str]:
    """c1, c2 and so on for each printed constant, or another letter if a column has those."""
    stems = (letter * times for times in range(1, len(names) + 2) for letter in "ckp")
    stem = next(s for s in stems if not any(re.fullmatch(rf"{s}\d+", name) for name in names))
    places = printed_places([formula.node for formula in equation.formulas])
    return {place: f"{stem}{number}" for number, place in enumerate(places, start=1)}


def template(equation: Equation, names: Sequence[str]) -> sympy.Expr:
    """The formula with a symbol for each constant."""
    return equation.formula.with_symbols(constant_names(equation, names)).sympy(names)


def expression(equation: Equation, names: Sequence[str]) -> sympy.Expr:
    """With its numbers, unless each group has its own."""
    return template(equation, names) if equation.formulas[1:] else equation.formula.sympy(names)


class _TextPrinter(StrPrinter):
    pi = "pi"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        reads_as_arithmetic = re.search(r"^[\d.]|[-+*/^()]", symbol.name)
        return f"`{symbol.name}`" if reads_as_arithmetic else symbol.name

    def _print_Pi(self, _: Any) -> str:
        return self.pi


def as_text(formula: sympy.Expr) -> str:
    printer = _TextPrinter({"full_prec": False})
    if sympy.Symbol("pi") in formula.free_symbols:
        printer.pi = "π"
    return printer.doprint(formula)


def _latex_name(name: str, escapes: dict[str, str]) -> str:
    """SymPy typesets `x0` and `theta` well, but would read `local` as a calligraphic `lo`."""
    stem = name.rstrip("0123456789")
    if (re.fullmatch("[A-Za-z]", stem) or stem in greek_letters_set) and name not in ("e", "pi"):
        return sympy.latex(sympy.Symbol(name))
    return r"\text{" + name.translate(str.maketrans(escapes)) + "}"


def as_latex(formula: sympy.Expr, escapes: dict[str, str] = _LATEX_ESCAPES) -> str:
    names = {symbol: _latex_name(symbol.name, escapes) for symbol in formula.free_symbols}
    return sympy.latex(formula, symbol_names=names, mul_symbol=r"\,")
