"""Reading formula text, without `eval`: only arithmetic and known functions are accepted."""

import ast
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.node import NO_POWERS, Node, add, call, leaf, mul, power
from editsr_jax.trees.operators import FUNCTIONS, Op

MAX_LENGTH = 2000
# For `str.translate`: from a formula as people type or paste it, to Python's signs.
TYPOGRAPHY = str.maketrans(
    {
        "^": "**",
        "\N{MINUS SIGN}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "·": "*",
        "²": "**2",
        "³": "**3",
    }
)

_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}

# What to make of a "number", of each sign, and of each function by its name.
Algebra = Mapping[str, Callable[..., Any]]


def parse(text: str, algebra: Algebra, variables: Mapping[str, Any]) -> Any:
    def convert(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as value):
                return algebra["number"](value)
            case ast.Name(id=name) if name in variables:
                return variables[name]
            case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
                factor = algebra["number"](-1 if isinstance(sign, ast.USub) else 1)
                return algebra["*"](factor, convert(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SIGNS:
                return algebra[_SIGNS[type(op)]](convert(left), convert(right))
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
                if name in algebra and name != "number":
                    return algebra[name](convert(argument))
                raise ValueError(f"{name!r} is not a known function")
        raise ValueError(f"{ast.unparse(node)!r} is not a number, a variable or a known function")

    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula may have at most {MAX_LENGTH} characters")
    try:
        return convert(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError, OverflowError) as error:
        raise ValueError("it is not a formula: check its brackets, and write 2*x for 2x") from error


def _raised(base: Node, exponent: Node) -> Node:
    constant = canonical(exponent)
    if constant and not constant.children and constant.powers == NO_POWERS:
        return power(base, constant.value)
    return call(Op.EXP, mul(exponent, call(Op.LOG, base)))


def _hyperbolic(sign: float, x: Node) -> Node:
    return mul(leaf(0.5), add(call(Op.EXP, x), mul(leaf(sign), call(Op.EXP, mul(leaf(-1.0), x)))))


NODES: Algebra = {op.name.lower(): partial(call, op) for op in FUNCTIONS} | {
    "number": lambda value: leaf(float(value)),
    "+": add,
    "-": lambda a, b: add(a, mul(leaf(-1.0), b)),
    "*": mul,
    "/": lambda a, b: mul(a, power(b, -1.0)),
    "**": _raised,
    "sqrt": lambda x: power(x, 0.5),
    "Abs": partial(call, Op.ABS),
    "ln": partial(call, Op.LOG),
    "log10": lambda x: mul(leaf(1 / math.log(10)), call(Op.LOG, x)),
    "sinh": partial(_hyperbolic, -1.0),
    "cosh": partial(_hyperbolic, 1.0),
    "acos": lambda x: add(leaf(math.pi / 2), mul(leaf(-1.0), call(Op.ASIN, x))),
}
