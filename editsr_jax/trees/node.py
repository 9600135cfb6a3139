"""The nested form of a formula, which Python code works on. Importing this does not import JAX."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from editsr_jax.trees.operators import MAX_VARIABLES, POWER_OPS, Op

Powers = tuple[float, ...]
Path = tuple[int, ...]

NO_POWERS: Powers = (0.0,) * MAX_VARIABLES


class Node(NamedTuple):
    """An expression. Sums and products take two or more children."""

    op: Op
    children: tuple["Node", ...] = ()
    value: float = 0.0  # A leaf's coefficient, or the exponent of a power.
    powers: Powers = NO_POWERS  # A leaf's exponent for each column.


def leaf(coefficient: float, powers: Sequence[float] = ()) -> Node:
    return Node(Op.LEAF, (), coefficient, (*powers, *NO_POWERS[len(powers) :]))


def variable(column: int, coefficient: float = 1.0) -> Node:
    return leaf(coefficient, (*NO_POWERS[:column], 1.0))


def add(*terms: Node) -> Node:
    return Node(Op.ADD, terms) if len(terms) > 1 else terms[0]


def mul(*factors: Node) -> Node:
    return Node(Op.MUL, factors) if len(factors) > 1 else factors[0]


def power(base: Node, exponent: float) -> Node:
    if exponent == 1:
        return base
    return Node(POWER_OPS.get(exponent, Op.POWER), (base,), exponent)


def call(function: Op, argument: Node) -> Node:
    return Node(function, (argument,))


def scaled(node: Node, factor: float) -> Node:
    """`factor * node`, with no new leaf if the node has one that can take the factor."""
    if node.op == Op.LEAF:
        return Node(Op.LEAF, (), node.value * factor, node.powers)
    if node.op == Op.MUL:
        return mul(scaled(node.children[0], factor), *node.children[1:])
    if node.op == Op.ADD:
        return add(*[scaled(child, factor) for child in node.children])
    return mul(leaf(factor), node)


def factors_of(term: Node) -> tuple[Node, ...]:
    return term.children if term.op == Op.MUL else (term,)


def quotient(a: Node, b: Node) -> Node:
    if a.children or b.children:
        return mul(a, power(b, -1.0))
    return leaf(a.value / b.value, [p - q for p, q in zip(a.powers, b.powers, strict=True)])


def walk(node: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """Every subtree with the child indices that lead to it, in prefix order."""
    yield path, node
    for index, child in enumerate(node.children):
        yield from walk(child, (*path, index))


def columns_of(root: Node) -> list[int]:
    return sorted({j for _, node in walk(root) for j, power in enumerate(node.powers) if power})


def with_children(node: Node, children: Sequence[Node]) -> Node:
    return Node(node.op, tuple(children), node.value, node.powers)


def numbers_of(root: Node) -> list[list[float]]:
    """For each node of `walk`, its value and then its exponents."""
    return [[node.value, *node.powers] for _, node in walk(root)]


def with_numbers(root: Node, numbers: Iterable[Sequence[float]]) -> Node:
    rows = iter(numbers)

    def rebuilt(node: Node) -> Node:
        value, *powers = next(rows)
        return Node(node.op, tuple(map(rebuilt, node.children)), value, tuple(powers))

    return rebuilt(root)


def replace(root: Node, path: Path, new: Node) -> Node:
    if not path:
        return new
    children = list(root.children)
    children[path[0]] = replace(children[path[0]], path[1:], new)
    return with_children(root, children)


def substituted(template: Node, arguments: Sequence[Node]) -> Node:
    """The template, whose leaves are constants or multiples of a column, over these arguments."""
    if template.children:
        return with_children(template, [substituted(c, arguments) for c in template.children])
    if not any(template.powers):
        return template
    return scaled(arguments[template.powers.index(1)], template.value)


def prefix_order(node: Node) -> list[Node]:
    """The nodes as a padded tree lists them: `a + b + c` is `+ + a b c`."""
    nodes = [node] * max(len(node.children) - 1, 1)
    for child in node.children:
        nodes += prefix_order(child) if child.children else [child]
    return nodes


def num_padded_nodes(node: Node) -> int:
    return len(prefix_order(node))


def as_binary(node: Node) -> Node:
    """The same formula with two children to each sum and product, nested as `pack` nests them."""
    children = [as_binary(child) for child in node.children]
    while len(children) > 2:
        children[:2] = [with_children(node, children[:2])]
    return with_children(node, children)
