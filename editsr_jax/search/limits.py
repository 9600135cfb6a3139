"""Does a formula obey the user's limits?"""

import numpy as np

from editsr_jax.search.knowledge import Limits
from editsr_jax.search.objective import Candidate
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, columns_of, walk
from editsr_jax.trees.operators import FUNCTIONS, POWERS, Op
from editsr_jax.trees.padded import Tree

BINARY_OPERATORS = ("+", "-", "*", "/", "^")
UNARY_OPERATORS = ("sqrt", "square", "cube", "inv", "neg", *(op.name.lower() for op in FUNCTIONS))

_SWEPT_ROWS = 48
_SWEEP = np.linspace(0, 1, 64)


def _forbidden_ops(operators: frozenset[str]) -> list[Op]:
    # A shift of phase turns a sine into a cosine, so either one stands for both until the end.
    operators |= {"sin", "cos"} if operators & {"sin", "cos"} else set()
    forbidden = [op for op in FUNCTIONS if op.name.lower() not in operators]
    return forbidden + [Op.ADD] * operators.isdisjoint({"+", "-"})


def without_forbidden(trees: Tree, limits: Limits) -> Tree:
    """Blank the trees that can be refused without a fit."""
    if limits.operators is None:
        return trees
    is_allowed = ~np.isin(trees.op, _forbidden_ops(limits.operators)).any(axis=1, keepdims=True)
    return Tree(trees.op * is_allowed, trees.params)


def _can_raise(exponent: float, operators: frozenset[str]) -> bool:
    has_root = exponent % 1 == 0 or (4 * exponent % 1 == 0 and "sqrt" in operators)
    has_sign = exponent >= 0 or not operators.isdisjoint({"/", "inv"})
    return "^" in operators or (has_root and has_sign)


def _can_write(root: Node, operators: frozenset[str], table: Table) -> bool:
    forbidden = _forbidden_ops(operators)
    for _, node in walk(root):
        exponents = [node.value] if node.op in POWERS else node.powers
        needs_abs = any(
            p % 1 and is_signed for p, is_signed in zip(node.powers, table.signed, strict=True)
        )
        if node.op in forbidden or (needs_abs and Op.ABS in forbidden):
            return False
        if not all(_can_raise(exponent, operators) for exponent in exponents):
            return False
    return True


def is_expressible(candidate: Candidate, table: Table, limits: Limits) -> bool:
    """The limits that further edits seldom mend. A formula that breaks them is not even kept."""
    if candidate.size > limits.max_size:
        return False
    return limits.operators is None or _can_write(candidate.node, limits.operators, table)


def _is_monotonic(node: Node, X: np.ndarray, table: Table, column: int, direction: int) -> bool:
    """From several rows, sweep the column over its range. Where undefined, nothing is claimed."""
    values = X[:, column]
    sweep = np.sort([*np.quantile(values, _SWEEP), *(values.min() + np.ptp(values) * _SWEEP)])
    extremes = [*X.argmin(axis=0), *X.argmax(axis=0)]
    points = np.vstack([X[:_SWEPT_ROWS], X[extremes], X.min(axis=0), X.max(axis=0)])
    points = points[:, None].repeat(len(sweep), axis=1)
    points[..., column] = sweep
    curves = evaluate(node, points.reshape(-1, X.shape[1]), table.signed).reshape(len(points), -1)
    return not np.any(direction * np.diff(curves) < -1e-12 * np.abs(curves[:, 1:]))


def missing_columns(node: Node, table: Table, limits: Limits) -> list[int]:
    """The required columns that the formula lacks, counted as in `table`."""
    required = [j for j, column in enumerate(table.columns) if column in limits.required]
    return sorted({*required} - {*columns_of(node)}) if required else []


def is_admissible(node: Node, X: np.ndarray, table: Table, limits: Limits) -> bool:
    """The limits that only an answer must obey. `X` holds the table's rows in the node's units."""
    return not missing_columns(node, table, limits) and all(
        _is_monotonic(node, X, table, j, limits.monotonic[column])
        for j, column in enumerate(table.columns.tolist())
        if column in limits.monotonic
    )
