"""Edits that make a formula smaller: taking a part away, or spelling it more briefly."""

from collections.abc import Iterator
from itertools import islice, permutations, product

import numpy as np

from editsr_jax.search.moves.reshaping import fitted_to, with_exponent
from editsr_jax.search.moves.screening import Site
from editsr_jax.trees.canonical import canonical, shape
from editsr_jax.trees.node import (
    Node,
    add,
    call,
    columns_of,
    factors_of,
    leaf,
    mul,
    power,
    quotient,
    replace,
    scaled,
    variable,
)
from editsr_jax.trees.operators import Op
from editsr_jax.trees.size import LARGE_EXPONENT

_RESPELLINGS_PER_SITE = 12


def removals(root: Node, sites: list[Site]) -> Iterator[Node]:
    """Every formula with one term, factor, function, variable or large exponent fewer."""
    for site in sites:
        node, parent = site.node, site.parent
        if parent and parent.op == Op.ADD:
            others = [child for k, child in enumerate(parent.children) if k != site.path[-1]]
            yield replace(root, site.path[:-1], add(*others))
        elif parent and node.children:
            yield replace(root, site.path, leaf(float(site.value.mean())))
        if len(node.children) == 1:
            inside = next(other for other in sites if other.path == (*site.path, 0))
            yield replace(root, site.path, fitted_to(inside.node, inside.value, site.value))
        for column, exponent in enumerate(node.powers):
            if exponent:
                yield replace(root, site.path, rest := with_exponent(node, column, 0.0))
            if abs(exponent) > LARGE_EXPONENT / 2:  # Near x = 1, it imitates an exponential.
                growth = call(Op.EXP, add(leaf(-exponent), variable(column, exponent)))
                yield replace(root, site.path, mul(rest, growth))


def straightenings(root: Node, sites: list[Site], X: np.ndarray) -> Iterator[Node]:
    """A sum of one column as a straight line in it. Near a peak, any curve passes for one."""
    for site in sites[1:]:
        columns = columns_of(site.node) if site.node.op == Op.ADD else []
        if len(columns) == 1 and np.isfinite(weight := np.abs(site.adjoint)).all():
            design = np.column_stack([weight, weight * X[: len(weight), columns[0]]])
            offset, slope = np.linalg.lstsq(design, weight * site.value)[0].tolist()
            line = add(leaf(offset), variable(columns[0], slope))
            if shape(line) != shape(site.node):
                yield replace(root, site.path, line)


def respellings(root: Node, sites: list[Site]) -> Iterator[Node]:
    """The same function by other algebra. A term that cancels is left for the fitter to drop."""
    for site in sites:
        if site.node.op == Op.ADD:
            found = [*_factorings(site.node), *_completed_squares(site.node)]
        else:
            found = list(islice(_long_divisions(site.node), _RESPELLINGS_PER_SITE))
        yield from (replace(root, site.path, new) for new in found[:_RESPELLINGS_PER_SITE])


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
