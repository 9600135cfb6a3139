"""Formula text to SymPy, without `eval`: only arithmetic and known functions are accepted."""

import ast
import operator
from collections.abc import Callable, Mapping

import sympy

MAX_LENGTH = 2000

_OPERATIONS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: lambda a, b: (
        (sympy.Float(a) if a.is_Rational and b.is_Rational and abs(b) > 64 else a) ** b
    ),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_NAMES = ("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan")
_FUNCTIONS = {name: getattr(sympy, name) for name in _NAMES} | {"Abs": sympy.Abs, "abs": sympy.Abs}


def parse_formula(text: str, variables: Mapping[str, sympy.Symbol]) -> sympy.Expr:
    known = {"pi": sympy.pi, "E": sympy.E, **variables}

    def convert(node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Constant(value=int() | float() as value):
                return sympy.Number(value)
            case ast.Name(id=name) if name in known:
                return known[name]
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATIONS:
                return _OPERATIONS[type(op)](convert(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATIONS:
                return _OPERATIONS[type(op)](convert(left), convert(right))
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if (
                name in _FUNCTIONS
            ):
                return _FUNCTIONS[name](convert(argument))
        raise ValueError(f"{ast.unparse(node)!r} is not a number, a variable or a known function")

    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula may have at most {MAX_LENGTH} characters")
    try:
        return convert(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError) as error:
        raise ValueError(f"{text!r} is not a formula") from error
