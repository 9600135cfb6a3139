"""From nested formulas to padded trees, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from editsr_jax.trees.node import Node, prefix_order, walk, with_numbers
from editsr_jax.trees.operators import ARITY, Op
from editsr_jax.trees.padded import MAX_NODES, NUM_SLOTS, Tree

_OPS = list(Op)
_ARITIES = ARITY.tolist()


def pack(nodes: Sequence[Node], capacity: int = MAX_NODES) -> Tree:
    """A batch of padded trees. A formula that does not fit becomes all padding."""
    op = np.zeros((len(nodes), capacity), np.int32)
    params = np.zeros((len(nodes), capacity, NUM_SLOTS))
    listed = [order if len(order) <= capacity else [] for order in map(prefix_order, nodes)]
    used = np.arange(capacity) < np.array([len(order) for order in listed])[:, None]
    # Candidates share most of their nodes, so each distinct one is converted once.
    flat = [node for order in listed for node in order]
    distinct = {id(node): node for node in flat}
    row_of = {identity: row for row, identity in enumerate(distinct)}
    table = np.array([(node.op, node.value, *node.powers) for node in distinct.values()], float)
    rows = table.reshape(-1, 1 + NUM_SLOTS)[[row_of[id(node)] for node in flat]]
    op[used], params[used] = rows[:, 0], rows[:, 1:]
    return Tree(op, params)


def unpack(op: Any, params: Any) -> Node:
    """The binary nested form of one padded tree, given as NumPy arrays."""
    size = np.count_nonzero(op)
    stack: list[Node] = []
    for code, row in zip(op[:size][::-1].tolist(), params[:size][::-1].tolist(), strict=True):
        children = tuple([stack.pop() for _ in range(_ARITIES[code])])
        stack.append(Node(_OPS[code], children, row[0], tuple(row[1:])))
    (root,) = stack
    return root


def unpack_like(root: Node, params: Any) -> Node:
    """`root` with the constants of its packed tree."""
    rows = np.cumsum([max(len(node.children) - 1, 1) for _, node in walk(root)]) - 1
    return with_numbers(root, params[rows].tolist())
