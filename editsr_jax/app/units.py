"""Units, through Pint: the columns' dimensions, and the units of fitted constants."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import pint

from editsr_jax.trees.formula import Formula
from editsr_jax.trees.node import Node, factors_of
from editsr_jax.trees.operators import POWERS, Op

_LONGEST = 60
_TOWER = re.compile(r"\d[\W_]*(\*\*|\^|[⁰-⁹¹²³])")  # Pint would try to work out 9**9**9.


@cache
def _registry() -> pint.UnitRegistry:
    return pint.UnitRegistry()


def read_unit(text: str | None) -> Any:
    """None for text that is no unit. No text at all stands for a pure number."""
    if not text or text.strip() in ("", "-", "1"):
        return _registry().dimensionless
    if len(text) > _LONGEST or _TOWER.search(text):
        return None
    try:
        return _registry().parse_units(re.sub(r"(?<=[a-zA-Z])(-\d|[2-4]\b)", r"^\1", text))
    except Exception:  # Pint's tokenizer and evaluator raise errors of many kinds.
        return None


def dimension_matrix(texts: Sequence[str | None]) -> np.ndarray:
    """[columns, base dimensions]"""
    dimensions = [read_unit(text).dimensionality for text in texts]
    bases = sorted({base for dimension in dimensions for base in dimension} or {"none"})
    return np.array([[dimension[base] for base in bases] for dimension in dimensions], float)


def coefficient_units(
    formula: Formula, inputs: Sequence[str | None], target: str | None
) -> dict[int, str]:
    """The unit of each leaf's coefficient, by the leaf's place in prefix order."""
    columns, one = [read_unit(inputs[j]) for j in formula.columns], read_unit(None)
    places = count()

    def is_plain(term: Node) -> bool:
        return abs(factors_of(term)[0].value) == 1

    def natural(node: Node) -> Any:
        """The node's unit if its coefficients had none. A sum takes that of a plain term."""
        if node.op == Op.LEAF:
            return math.prod(
                (u**p for u, p in zip(columns, node.powers, strict=False) if p), start=one
            )
        if node.op == Op.MUL:
            return math.prod(map(natural, node.children), start=one)
        if node.op == Op.ADD:
            return natural(max(node.children, key=is_plain))
        if node.op in POWERS or node.op == Op.ABS:
            return natural(node.children[0]) ** (node.value or 1)
        return one

    def has_free_scale(node: Node) -> bool:
        if node.op in POWERS:
            return has_free_scale(node.children[0])
        terms = node.children if node.op == Op.ADD else [node]
        return node.op in (Op.LEAF, Op.ADD) and not any(map(is_plain, terms))

    def assign(node: Node, unit: Any) -> Iterator[tuple[int, Any]]:
        place, units = next(places), [unit] * len(node.children)
        if node.op == Op.LEAF:
            yield place, unit / natural(node)
        elif node.op == Op.MUL:  # One factor makes up for what the others lack.
            units = [natural(child) for child in node.children]
            free = node.children.index(max(node.children, key=has_free_scale))
            units[free] *= unit / natural(node)
        elif node.op not in (Op.ADD, Op.ABS):
            units = [unit ** (1 / node.value) if node.op in POWERS else one]
        for child, its_unit in zip(node.children, units, strict=True):
            yield from assign(child, its_unit)

    return {place: _text(unit) for place, unit in assign(formula.node, read_unit(target))}


def _text(unit: Any) -> str:
    powers = {name: round(p, 4) for name, p in (1.0 * unit).unit_items() if round(p, 4)}
    return f"{_registry().Unit(_registry().UnitsContainer(powers)):~C}"
