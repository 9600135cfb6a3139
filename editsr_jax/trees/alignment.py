"""The cheapest edits that turn one tree into another: the Rectifier's training labels.

Sums and products are matched in any order and grouping, and coefficients are ignored: the
fitter finds those. So is an exponent that is being fitted and is already near its target.
"""

from functools import reduce
from operator import itemgetter
from typing import NamedTuple

from scipy.optimize import linear_sum_assignment

from editsr_jax.trees.edits import MAX_PATCH, Action
from editsr_jax.trees.node import Node, as_binary, num_padded_nodes, walk, with_children
from editsr_jax.trees.operators import POWERS, Op, is_simple

SELF, LEFT, RIGHT = Node(Op.SELF), Node(Op.LEFT), Node(Op.RIGHT)

_TOKEN_COST = 0.15
_COLUMN_COST = 0.01  # Pairs each leaf with the one most like it.
_NEAR = 0.55
# More than any later edit pays for a node. So the cost falls with every edit, and a chain ends.
_CUT_NODE_COST = 1.5


class Edit(NamedTuple):
    site: int  # Index in prefix order.
    action: Action
    patch: Node


class _Script(NamedTuple):
    cost: float
    edits: tuple[Edit, ...] = ()

    def then(self, other: "_Script") -> "_Script":
        return _Script(self.cost + other.cost, self.edits + other.edits)


class _Subtree(NamedTuple):
    """A subtree with nested sums, or nested products, flattened into one list of operands."""

    node: Node
    site: int
    operands: tuple["_Subtree", ...]
    removals: tuple[_Script, ...]  # For each operand of a sum or product, the edit that drops it.
    key: tuple
    size: int


def align(state: Node, target: Node) -> list[Edit]:
    """Edits that each bring `state` nearer to `target`, at most one for a site.

    Apply any one and align again. The list is empty once the two agree.
    """
    script = _Aligner().align(_index(as_binary(state), 0), _index(as_binary(target), 0))
    first_at_site = {edit.site: edit for edit in reversed(script.edits)}
    return [edit._replace(patch=_shorten(edit.patch)) for edit in first_at_site.values()]


def edited_subtree(old: Node, patch: Node) -> Node:
    """What `patch` makes of the binary subtree at its site."""
    named = dict(zip((Op.SELF, Op.LEFT, Op.RIGHT), (old, *old.children), strict=False))
    children = [edited_subtree(old, child) for child in patch.children]
    return named.get(patch.op, with_children(patch, children))


def _index(node: Node, site: int) -> _Subtree:
    operands: list[_Subtree] = []
    removals: list[_Script] = []
    size = 1
    for child, sibling in zip(node.children, (RIGHT, LEFT), strict=False):
        subtree = _index(child, site + size)
        size += subtree.size
        if child.op == node.op and node.op in (Op.ADD, Op.MUL):
            operands += subtree.operands
            removals += subtree.removals
        else:
            operands.append(subtree)
            removals.append(_step(site, Action.DELETE, sibling, 1))
    key = (_token(node), *sorted(operand.key for operand in operands))
    return _Subtree(node, site, tuple(operands), tuple(removals), key, size)


def _token(node: Node) -> tuple:
    return (node.op, node.value if node.op == Op.POWER else 0.0, node.powers)


def _differs(have: float, want: float) -> bool:
    return have != want and (is_simple(have) or abs(have - want) > _NEAR)


def _step(site: int, action: Action, patch: Node, size: int) -> _Script:
    """One edit. If the patch is too long, it is cut short and the cost covers the later edits."""
    later = max(size - MAX_PATCH, 0) * _CUT_NODE_COST
    return _Script(1 + _TOKEN_COST * min(size, MAX_PATCH) + later, (Edit(site, action, patch),))


def _shorten(patch: Node, budget: int = MAX_PATCH) -> Node:
    """The top of a binary patch that fits `budget` nodes; a leaf stands for what is cut off."""
    if not patch.children:
        return patch
    if budget <= len(patch.children):
        return next(node for _, node in walk(patch) if node.op == Op.LEAF)
    first = _shorten(patch.children[0], budget - len(patch.children))
    rest = [_shorten(child, budget - 1 - num_padded_nodes(first)) for child in patch.children[1:]]
    return with_children(patch, [first, *rest])


class _Aligner:
    def __init__(self) -> None:
        self.known: dict[tuple[int, int], _Script] = {}

    def align(self, a: _Subtree, b: _Subtree) -> _Script:
        if a.key == b.key:
            return _Script(0.0)
        if (a.site, b.site) not in self.known:
            self.known[a.site, b.site] = min(self.options(a, b), key=itemgetter(0))
        return self.known[a.site, b.site]

    def options(self, a: _Subtree, b: _Subtree) -> list[_Script]:
        if not a.operands and not b.operands:
            wrong = sum(map(_differs, a.node.powers, b.node.powers))
            change = _step(a.site, Action.REPLACE, b.node, 1).then(_Script(_COLUMN_COST * wrong))
            return [change if wrong else _Script(0.0)]
        overwrite = (
            (Action.REWRITE if a.operands else Action.INSERT) if b.operands else Action.DELETE
        )
        options = []
        if len(a.operands) == len(b.operands) == 1:
            inside = self.align(a.operands[0], b.operands[0])
            is_power = a.node.op == Op.POWER and b.node.op in POWERS
            if _differs(a.node.value, b.node.value) if is_power else a.node.op != b.node.op:
                inside = _step(a.site, Action.REPLACE, with_children(b.node, [LEFT]), 2).then(
                    inside
                )
            options.append(inside)
        if len(a.operands) == len(b.operands) == 2 and a.node.op != b.node.op:
            swap = _step(a.site, Action.REPLACE, with_children(b.node, [LEFT, RIGHT]), 3)
            options.append(swap.then(self.match(a, b, a.operands, b.operands)))
        if len(a.operands) == 1:
            options.append(_step(a.site, Action.DELETE, LEFT, 1).then(self.align(a.operands[0], b)))
        if len(b.operands) == 1:
            wrap = with_children(b.node, [SELF])
            options.append(_step(a.site, Action.INSERT, wrap, 2).then(self.align(a, b.operands[0])))
        if len(a.operands) > 1 and a.node.op == b.node.op:
            options.append(self.match(a, b, a.operands, b.operands))
        else:
            if len(a.operands) > 1:
                options.append(self.match(a, b, a.operands, (b,)))
            if len(b.operands) > 1:
                options.append(self.match(a, b, (a,), b.operands))
        return [*options, _step(a.site, overwrite, b.node, b.size)]

    def match(
        self, a: _Subtree, b: _Subtree, have: tuple[_Subtree, ...], want: tuple[_Subtree, ...]
    ) -> _Script:
        """Pair up operands; drop those of `a` that are left over and insert those of `b`."""
        pairs = [[self.align(old, new) for new in want] for old in have]
        drops = a.removals if len(have) > len(want) else ()
        inserts = [
            _step(a.site, Action.INSERT, with_children(b.node, [SELF, new.node]), 2 + new.size)
            for new in (want if len(want) > len(have) else ())
        ]
        saved = [script.cost for script in inserts] or [0.0] * len(want)
        costs = [[pair.cost - cost for pair, cost in zip(row, saved, strict=True)] for row in pairs]
        rows, columns = (indices.tolist() for indices in linear_sum_assignment(costs))
        steps = [drop for row, drop in enumerate(drops) if row not in rows]
        steps += [insert for column, insert in enumerate(inserts) if column not in columns]
        steps += [pairs[row][column] for row, column in zip(rows, columns, strict=True)]
        return reduce(_Script.then, steps)
