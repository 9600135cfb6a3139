"""The same function by other algebra, which may be shorter.

A spelling may hold on only part of the domain, or keep a term that cancels. The fitter finds out.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice, permutations, product

from editsr_jax.trees.canonical import canonical, shape
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    factors_of,
    leaf,
    mul,
    power,
    quotient,
    replace,
    scaled,
    walk,
)
from editsr_jax.trees.operators import POWERS, Op

_SPELLINGS_PER_SUBTREE = 12


def respellings(root: Node) -> Iterator[Node]:
    for path, node in walk(root):
        found = islice(_spellings(node), _SPELLINGS_PER_SUBTREE)
        yield from (replace(root, path, new) for new in found)


def _spellings(node: Node) -> Iterator[Node]:
    if node.op == Op.ADD:
        yield from chain(_factorings(node), _completed_squares(node))
    elif node.op == Op.MUL:
        yield from chain(_expansions(node), _long_divisions(node))
    elif node.op in POWERS and node.value % 1:
        yield from _roots_of_powers(node)
    elif node.op == Op.ATAN:
        rest = scaled(call(Op.ATAN, power(node.children[0], -1.0)), -1.0)
        yield from (add(leaf(sign * math.pi / 2), rest) for sign in (1, -1))


def _roots_of_powers(root: Node) -> Iterator[Node]:
    """`sqrt(a * b**2)` as `sqrt(a)` times `b`, `-b` or `abs(b)`."""
    factors = factors_of(root.children[0])
    for square in (f for f in factors if f.op in POWERS and f.value % 2 == 0):
        rest = power(mul(leaf(1.0), *(f for f in factors if f is not square)), root.value)
        (base,) = square.children
        for magnitude in (base, scaled(base, -1.0), call(Op.ABS, base)):
            yield mul(rest, power(magnitude, square.value * root.value))


def _expansions(term: Node) -> Iterator[Node]:
    """The product with one factor taken into a sum that it multiplies, or that divides it."""
    factors = factors_of(term)
    for factor, holder in permutations([f for f in factors if f.children], 2):
        total, side = (holder.children[0], -1.0) if holder.op == Op.RECIPROCAL else (holder, 1.0)
        if total.op != Op.ADD:
            continue
        taken = power(factor, side)
        parts = taken.children if taken.op == Op.ADD else (taken,)
        if expanded := canonical(add(*(mul(*pair) for pair in product(parts, total.children)))):
            others = [f for f in factors if f is not factor and f is not holder]
            squares = _completed_squares(expanded) if expanded.op == Op.ADD else ()
            yield from (mul(*others, power(new, side)) for new in (expanded, *squares))


def _factorings(total: Node) -> Iterator[Node]:
    """The sum with a factor pulled out of the terms that have one of the same shape."""
    holders: dict[tuple, dict[int, Node]] = {}
    for index, term in enumerate(total.children):
        for factor in factors_of(term)[1:]:
            holders.setdefault(shape(factor), {})[index] = factor
    for factor_in in holders.values():
        if len(factor_in) > 1:
            inside = [
                mul(*[f for f in factors_of(total.children[index]) if f is not factor])
                for index, factor in factor_in.items()
            ]
            outside = [term for index, term in enumerate(total.children) if index not in factor_in]
            yield add(mul(add(*inside), next(iter(factor_in.values()))), *outside)


def _completed_squares(total: Node) -> Iterator[Node]:
    """`a + b + c` as `a * (1 + b/(2a))**2` and what is left of `c`, where `b**2` is like `a*c`."""
    leaves = {term.powers: term for term in total.children if not term.children}
    for a, b in permutations(leaves.values(), 2):
        ratio = scaled(quotient(b, a), 0.5)
        c = leaves.get(tuple(p + q for p, q in zip(b.powers, ratio.powers, strict=True)))
        if c and c is not a and c is not b and a.powers > c.powers:
            others = [term for term in total.children if term not in (a, b, c)]
            left = leaf(c.value - a.value * ratio.value**2, c.powers)
            yield add(mul(a, power(add(leaf(1.0), ratio), 2.0)), left, *others)


def _long_divisions(term: Node) -> Iterator[Node]:
    """`P/Q` as `t + (P - t*Q)/Q`, for each `t` that cancels two or more terms of P."""
    factors = factors_of(term)
    sums = [f for f in factors if f.op == Op.ADD]
    inverses = [f for f in factors if f.op == Op.RECIPROCAL and f.children[0].op == Op.ADD]
    for P, inverse in product(sums, inverses):
        Q, others = inverse.children[0], [f for f in factors if f is not P and f is not inverse]
        if not any(part.children for part in P.children + Q.children):
            for t in (quotient(p, Q.children[0]) for p in P.children):
                taken = [quotient(scaled(t, -1.0), quotient(leaf(1.0), q)) for q in Q.children]
                is_useful = len({r.powers for r in taken} & {p.powers for p in P.children}) > 1
                if is_useful and (remainder := canonical(add(P, *taken))):
                    yield mul(*others, add(t, mul(remainder, inverse)))
