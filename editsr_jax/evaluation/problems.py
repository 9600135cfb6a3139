"""Suites of known laws, and tables drawn from them."""

import math
import operator
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import sympy

from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.node import Node, leaf, variable
from editsr_jax.trees.parsing import NODES, Algebra, parse

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.jsonl"))}

_FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "Abs")
_HYPERBOLIC = ("sinh", "cosh", "tanh")
_SYMPY: Algebra = {name: getattr(sympy, name) for name in _FUNCTIONS + _HYPERBOLIC} | {
    "number": sympy.Number,
    "abs": sympy.Abs,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": lambda a, b: (
        (sympy.Float(a) if a.is_Rational and b.is_Rational and abs(b) > 64 else a) ** b
    ),
}


def parse_formula(text: str, variables: Mapping[str, sympy.Symbol]) -> sympy.Expr:
    return parse(text, _SYMPY, {"pi": sympy.pi, "E": sympy.E, **variables})


def law_as_node(text: str, names: Sequence[str]) -> Node | None:
    columns = {name: variable(j) for j, name in enumerate(names)}
    return canonical(parse(text, NODES, {"pi": leaf(math.pi), "E": leaf(math.e)} | columns))


class Variable(msgspec.Struct, frozen=True):
    name: str
    low: float
    high: float
    sampling: Literal["uniform", "log", "integer"] = "uniform"
    sign: Literal["positive", "negative", "both"] = "positive"  # Read only for "log".
    unit: str | None = None

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        match self.sampling:
            case "uniform":
                return rng.uniform(self.low, self.high, count)
            case "integer":
                return rng.integers(int(self.low), int(self.high), count, endpoint=True) * 1.0
        share_negative = {"positive": 0, "both": 0.5, "negative": 1}[self.sign]
        magnitude = self.low * (self.high / self.low) ** rng.random(count)
        return np.where(rng.random(count) < share_negative, -magnitude, magnitude)


class Problem(msgspec.Struct, frozen=True):
    name: str
    formula: str
    variables: list[Variable]
    points: int = 1000
    target_unit: str | None = None


class Task(NamedTuple):
    """A problem with its columns in their final order: `law` is over x0, x1, ..."""

    law: sympy.Expr
    variables: list[Variable]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Clean rows on which the law is defined."""
        for surplus in (4, 200):
            X = np.stack([column.draw(surplus * count, rng) for column in self.variables], 1)
            y = compute(self.law, X)
            if len(defined := np.flatnonzero(np.isfinite(y))[:count]) == count:
                return X[defined], y[defined]
        raise ValueError(f"{self.law} is undefined on nearly all of its variables' ranges")


def column_symbols(count: int) -> Sequence[sympy.Symbol]:
    return sympy.symbols(f"x:{count}")


def compute(expression: sympy.Expr, X: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return sympy.lambdify([column_symbols(X.shape[1])], expression)(X.T) + np.zeros(len(X))


def pose(problem: Problem, num_distractors: int, rng: np.random.Generator) -> Task:
    """Add irrelevant columns, drawn like the real ones, and shuffle them all."""
    models = islice(cycle(problem.variables), num_distractors)
    distractors = [msgspec.structs.replace(v, name=f"unused{k}") for k, v in enumerate(models)]
    variables = [*problem.variables, *distractors]
    variables = [variables[k] for k in rng.permutation(len(variables))]
    names = dict(zip([v.name for v in variables], column_symbols(len(variables)), strict=True))
    return Task(parse_formula(problem.formula, names), variables)


def read_suite(name: str) -> list[Problem]:
    """A bundled suite, or a file with one problem on each line."""
    path = SUITES.get(name, Path(name))
    if not path.is_file():
        raise ValueError(f"no suite {name!r}: give a .jsonl file or one of {', '.join(SUITES)}")
    problems = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1):
        if line.strip():
            try:
                problems.append(msgspec.json.decode(line, type=Problem))
                pose(problems[-1], 0, np.random.default_rng(0))
            except (msgspec.MsgspecError, ValueError) as error:
                raise ValueError(f"{path}, line {number}: {error}") from error
    return problems
