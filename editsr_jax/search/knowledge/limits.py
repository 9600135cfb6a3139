"""Does a formula obey the user's limits?"""

from typing import Any

import numpy as np

from editsr_jax.search.knowledge.mask_tables import masks_for
from editsr_jax.search.knowledge.masks import Masks, no_masks
from editsr_jax.search.knowledge.paths import Words, along, paths_of, printed_paths
from editsr_jax.search.knowledge.records import Limits
from editsr_jax.search.knowledge.rulebook import Rulebook, Standing
from editsr_jax.search.objective import Candidate
from editsr_jax.search.table import Table
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, columns_of, mul, variable, walk
from editsr_jax.trees.operators import FUNCTIONS, POWER_OPS, POWERS, Op
from editsr_jax.trees.packing import unpack
from editsr_jax.trees.padded import Tree, is_exponent
from editsr_jax.trees.size import LARGE_EXPONENT

BINARY_OPERATORS = ("+", "-", "*", "/", "^")
UNARY_OPERATORS = ("sqrt", "square", "cube", "inv", "neg", *(op.name.lower() for op in FUNCTIONS))

_SWEPT_ROWS = 48
_SWEEP = np.linspace(0, 1, 64)


def _forbidden_ops(operators: frozenset[str]) -> list[Op]:
    # A shift of phase turns a sine into a cosine, so either one stands for both until the end.
    operators |= {"sin", "cos"} if operators & {"sin", "cos"} else set()
    forbidden = [op for op in FUNCTIONS if op.name.lower() not in operators]
    forbidden += [op for exponent, op in POWER_OPS.items() if not can_raise(exponent, operators)]
    return forbidden + [Op.ADD] * operators.isdisjoint({"+", "-"})


def _column_names(rules: Rulebook, table: Table) -> list[str]:
    return [rules.names[column] for column in table.columns.tolist()]


def standing(node: Node, table: Table, limits: Limits) -> Standing:
    if not (rules := limits.rules):
        return Standing()
    return rules.judge(paths_of(node, _column_names(rules, table)))


def obeys_as_printed(formula: Formula, limits: Limits) -> bool:
    rules = limits.rules
    return not rules or rules.judge(printed_paths(formula.sympy(rules.names))).is_allowed


def network_masks(table: Table, limits: Limits) -> Masks:
    rules = limits.rules
    return masks_for(rules.forbidding, _column_names(rules, table)) if rules else no_masks()


def with_wanted_paths(drafts: list[Node], table: Table, limits: Limits) -> list[Node]:
    """Each draft times a small factor for every required path, and for one preferred path."""
    if not (rules := limits.rules):
        return []
    place = {name: j for j, name in enumerate(_column_names(rules, table))}

    def factor(path: Words) -> Node:
        return along(path[:-1], variable(place.get(path[-1], 0)))

    choices = [rules.required, *([*rules.required, path] for path in rules.preferred)]
    return [mul(draft, *map(factor, paths)) for draft in drafts for paths in choices if paths]


def without_forbidden(trees: Tree, table: Table, limits: Limits, is_choosy: bool) -> Tree:
    """Blank the trees that need no fit to be refused; if choosy, all but the best liked."""
    is_kept = trees.op[:, 0] != Op.PAD
    if limits.operators is not None:
        is_kept &= ~np.isin(trees.op, _forbidden_ops(limits.operators)).any(axis=1)
    if limits.rules and is_kept.any():
        nodes = map(unpack, trees.op[is_kept], trees.params[is_kept])
        standings = [standing(node, table, limits) for node in nodes]
        best = min(standings)
        is_kept[is_kept] = [not s.is_forbidden and (s == best or not is_choosy) for s in standings]
    return Tree(trees.op * is_kept[:, None], trees.params)


def _nearest_allowed(exponent: Any, operators: frozenset[str] | None) -> Any:
    if operators is None or "^" in operators:
        return exponent
    step = 0.25 if "sqrt" in operators else 1
    lowest = 0 if operators.isdisjoint({"/", "inv"}) else -np.inf
    return np.maximum(np.rint(exponent / step) * step, lowest)


def can_raise(exponent: Any, operators: frozenset[str] | None) -> Any:
    """Takes a float or an array."""
    return exponent == _nearest_allowed(exponent, operators)


def with_allowed_exponents(trees: Tree, limits: Limits) -> Tree:
    """A good fit with a forbidden exponent is often close to a good one without."""
    nearest = _nearest_allowed(trees.params, limits.operators)
    return Tree(trees.op, np.where(is_exponent(trees), nearest, trees.params))


def _can_write(root: Node, operators: frozenset[str], table: Table) -> bool:
    forbidden = _forbidden_ops(operators)
    for _, node in walk(root):
        exponents = [node.value] if node.op in POWERS else node.powers
        needs_abs = any(
            p % 1 and is_signed for p, is_signed in zip(node.powers, table.signed, strict=True)
        )
        if node.op in forbidden or (needs_abs and Op.ABS in forbidden):
            return False
        if not all(can_raise(exponent, operators) for exponent in exponents):
            return False
    return True


def is_expressible(candidate: Candidate, table: Table, limits: Limits) -> bool:
    """The limits that further edits seldom mend. A formula that breaks them is not even kept."""
    if candidate.size > limits.max_size or standing(candidate.node, table, limits).is_forbidden:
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


def can_be_stated(node: Node, table: Table) -> bool:
    """In the user's units, a large exponent may need a coefficient that no float can hold."""
    powers = np.abs([part.powers[: len(table.x_scale)] for _, part in walk(node)])
    return bool(np.all((powers - LARGE_EXPONENT).clip(0) @ np.abs(np.log(table.x_scale)) < 200))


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
