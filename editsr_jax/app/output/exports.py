"""A model's formulas as code. No text of the user's gets into it but through `_identifier`."""

import json
import keyword
import re
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.printing.c import reserved_words
from sympy.printing.str import StrPrinter

from editsr_jax.app.model import Model
from editsr_jax.app.output.formats import FORMATS
from editsr_jax.app.output.notation import as_latex
from editsr_jax.checks import check_choice
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.operators import FUNCTIONS

_RESERVED = {*keyword.kwlist, *reserved_words, *(op.name.lower() for op in FUNCTIONS)}
_RESERVED |= {"np", "jnp", "sympy", "float", "pow", "sqrt", "fabs", "linux", "unix", "asm", "bool"}
_RESERVED |= {"I", "NAN", "INFINITY", "NULL", "EOF", "true", "false", "typeof", "errno"}
_IMPORTS = {"numpy": "import numpy as np", "jax": "import jax.numpy as jnp"}
_IMPORTS |= {"sympy": "import sympy", "c": "#include <math.h>"}
_PREFIXES = {"numpy": "np.", "jax": "jnp.", "sympy": "sympy.", "c": "", "spreadsheet": ""}
_SPELLINGS = {
    "c": {"Abs": "fabs", "pi": "3.141592653589793"},
    "spreadsheet": {"log": "ln", "pi": "pi()", "pow": "power"},
    "sympy": {},
}
_ARRAY_SPELLINGS = {"Abs": "abs", "asin": "arcsin", "atan": "arctan"}


class _Printer(StrPrinter):
    """Plain arithmetic. SymPy's own code printers widen domains: cbrt is defined below zero."""

    def __init__(self, language: str) -> None:
        super().__init__()
        self.language = language

    def spelt(self, name: str) -> str:
        name = _SPELLINGS.get(self.language, _ARRAY_SPELLINGS).get(name, name)
        return name.upper() if self.language == "spreadsheet" else _PREFIXES[self.language] + name

    def _print_Function(self, call: sympy.Expr) -> str:
        return f"{self.spelt(call.func.__name__)}({self._print(call.args[0])})"

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        if power.exp == sympy.S.Half:
            return f"{self.spelt('sqrt')}({self._print(power.base)})"
        if self.language in ("c", "spreadsheet"):
            return f"{self.spelt('pow')}({self._print(power.base)}, {self._print(power.exp)})"
        return super()._print_Pow(power, rational=True)

    def _print_Pi(self, _: Any) -> str:
        return self.spelt("pi")

    def _print_Float(self, number: sympy.Number) -> str:
        return repr(float(number))

    def _print_Integer(self, number: sympy.Integer) -> str:
        return str(number.p) if abs(number.p) < 2**31 else self._print_Float(number)

    def _print_Rational(self, number: sympy.Rational) -> str:
        if self.language == "sympy":
            return f"sympy.Rational({number.p}, {number.q})"
        return f"{float(number.p)!r}/{float(number.q)!r}"


def _identifier(name: str, taken: Sequence[str]) -> str:
    word = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    word = word if re.match(r"(?!M_|FP_|HUGE_|MATH_)[A-Za-z]", word) else f"x_{word}"
    while word in _RESERVED or word in taken:
        word += "_"
    return word


def _quoted(name: str) -> str:
    """For a comment: one line of ASCII, which cannot end it."""
    return json.dumps(name).replace("/", r"\/").replace("*", r"\u002a")


def _function(model: Model, formula: Formula, name: str, language: str) -> str:
    """Its arguments are the columns that the formula uses, in the table's order."""
    words: list[str] = []
    for column in model.inputs:
        words.append(_identifier(column.name, words))
    body = formula.sympy(words)
    used = [j for j, word in enumerate(words) if sympy.Symbol(word) in body.free_symbols]
    headers = {words[j]: model.inputs[j].header for j in used}
    legend = [f"{word} is {_quoted(header)}" for word, header in headers.items() if word != header]
    value = _Printer(language).doprint(body)
    if language == "c":
        arguments = ", ".join(f"double {word}" for word in headers) or "void"
        lines = [*(f"/* {line} */" for line in legend), f"return {value};"]
        return "\n    ".join([f"double {name}({arguments}) {{", *lines]) + "\n}"
    cast = "{0} = {1}asarray({0}, dtype=float)"
    casts = [cast.format(word, _PREFIXES[language]) for word in headers if language != "sympy"]
    lines = [*(f"# {line}" for line in legend), *casts, f"return {value}"]
    return "\n    ".join([f"def {name}({', '.join(headers)}):", *lines])


def export(model: Model, language: str, index: int | None = None, group: object = None) -> str:
    """A line, or a function called `predict_TARGET`, for each target."""
    check_choice("the format", language, FORMATS)
    formulas = model.formulas(index, group)
    if language == "latex":
        return "\n".join(as_latex(formula.sympy(model.names)) for formula in formulas)
    if language == "spreadsheet":
        from openpyxl.utils import get_column_letter  # It is slow to import.

        cells = [f"{get_column_letter(column.position + 1)}2" for column in model.inputs]
        return "\n".join(f"={_Printer(language).doprint(f.sympy(cells))}" for f in formulas)
    names, parts = list[str](), [_IMPORTS[language]]
    for law, formula in zip(model.laws, formulas, strict=True):
        names.append(_identifier(f"predict {law.target.name}", names))
        parts.append(_function(model, formula, names[-1], language))
    return "\n\n\n".join(parts)
