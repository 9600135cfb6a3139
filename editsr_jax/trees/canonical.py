"""One spelling for formulas that differ only by simple algebra.

A canonical formula is a sum of terms. A term is one leaf times factors, and a factor is a power
of a sum or of a function of a sum. Like terms and like factors are merged, children are sorted,
and shared variables sit inside or outside a sum, wherever the formula is shorter.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from editsr_jax.trees.node import NO_POWERS, Node, Powers, add, call, leaf, mul, power
from editsr_jax.trees.operators import OPERATORS, POWERS, Op, is_simple
from editsr_jax.trees.size import variable_size

Signed = tuple[bool, ...]  # For each column: does it take negative values?
ALL_POSITIVE: Signed = (False,) * len(NO_POWERS)

_SAME_CONSTANT = 1e-9
_LARGEST_LOG_COEFFICIENT = 100


class _Factor(NamedTuple):
    op: Op  # A function, or ADD for the bare sum.
    terms: tuple["_Term", ...]
    exponent: float = 1.0


class _Term(NamedTuple):
    powers: Powers
    factors: tuple[_Factor, ...]
    coefficient: float


_Sum = tuple[_Term, ...]


def canonical(node: Node, signed: Signed = ALL_POSITIVE) -> Node | None:
    """The canonical form, or None if a constant part of the formula is undefined."""
    try:
        return _sum_node(_to_sum(node, signed), signed)
    except (ArithmeticError, ValueError):
        return None


def shape(node: Node) -> tuple:
    """The formula without its fitted constants, as a key that sorts and hashes."""
    if node.op == Op.LEAF:
        return (node.op, _powers_shape(node.powers))
    exponent = _exponent_shape(node.value) if node.op == Op.POWER else 0
    return (node.op, exponent, *map(shape, node.children))


def _exponent_shape(exponent: float) -> float:
    return exponent if is_simple(exponent) else math.inf


@lru_cache(maxsize=8192)
def _powers_shape(powers: Powers) -> Powers:
    return tuple(map(_exponent_shape, powers))


def _exact(exponent: float) -> float:
    """Remove the rounding error from sums and products of thirds."""
    return round(exponent * 12) / 12 if is_simple(exponent) else exponent


@lru_cache(maxsize=8192)
def _combine(powers: Powers, other: Powers, times: float) -> Powers:
    return tuple([_exact(p + times * q) if q else p for p, q in zip(powers, other, strict=True)])


def _constant(value: float) -> _Term:
    return _Term(NO_POWERS, (), value)


def _is_constant(term: _Term) -> bool:
    return not term.factors and term.powers == NO_POWERS


def _scaled(terms: _Sum, scale: float, powers: Powers = NO_POWERS) -> _Sum:
    return tuple(
        [_Term(_combine(t.powers, powers, 1), t.factors, t.coefficient * scale) for t in terms]
    )


def _same_sum(a: _Sum, b: _Sum) -> bool:
    return len(a) == len(b) and all(
        s.powers == t.powers
        and math.isclose(s.coefficient, t.coefficient, rel_tol=_SAME_CONSTANT)
        and _same_factors(s.factors, t.factors)
        for s, t in zip(a, b, strict=True)
    )


def _same_factors(a: tuple[_Factor, ...], b: tuple[_Factor, ...]) -> bool:
    return len(a) == len(b) and all(
        f.op == g.op and f.exponent == g.exponent and _same_sum(f.terms, g.terms)
        for f, g in zip(a, b, strict=True)
    )


def _to_sum(node: Node, signed: Signed) -> _Sum:
    if node.op == Op.LEAF:
        return (_Term(_combine(NO_POWERS, node.powers, 1), (), node.value),) if node.value else ()
    operands = [_to_sum(child, signed) for child in node.children]
    if node.op == Op.ADD:
        return _total(term for operand in operands for term in operand)
    if node.op == Op.MUL:
        return _spread(_product(map(_as_term, operands)))
    if node.op in POWERS:
        return _spread(_raised(_as_term(operands[0]), node.value, signed))
    return _function(node.op, operands[0], signed)


def _total(terms: Iterable[_Term]) -> _Sum:
    merged: list[_Term] = []
    for term in sorted(terms):
        last = merged[-1] if merged else None
        if last and last.powers == term.powers and _same_factors(last.factors, term.factors):
            cancels = math.isclose(last.coefficient, -term.coefficient, rel_tol=_SAME_CONSTANT)
            coefficient = 0.0 if cancels else last.coefficient + term.coefficient
            merged[-1] = _Term(last.powers, last.factors, coefficient)
        else:
            merged.append(term)
    return tuple([term for term in merged if term.coefficient])


def _unit(terms: _Sum) -> float:
    """The coefficient that a sum is divided by: its constant's, or else its last term's."""
    return next((t for t in terms if _is_constant(t)), terms[-1]).coefficient


def _as_term(terms: _Sum) -> _Term:
    if len(terms) <= 1:
        return terms[0] if terms else _constant(0.0)
    unit = _unit(terms)
    return _Term(NO_POWERS, (_Factor(Op.ADD, _scaled(terms, 1 / unit)),), unit)


def _spread(term: _Term) -> _Sum:
    """A term as a sum: a leaf times one bare sum is multiplied out."""
    if not term.coefficient:
        return ()
    if len(term.factors) == 1 and term.factors[0].op == Op.ADD and term.factors[0].exponent == 1:
        return _scaled(term.factors[0].terms, term.coefficient, term.powers)
    return (term,)


def _product(terms: Iterable[_Term]) -> _Term:
    coefficient, powers = 1.0, NO_POWERS
    factors: list[_Factor] = []
    for term in terms:
        coefficient *= term.coefficient
        powers = _combine(powers, term.powers, 1)
        factors += term.factors
    merged: list[_Factor] = []
    for factor in sorted(factors):
        last = merged[-1] if merged else None
        if last and last.op == factor.op == Op.EXP:
            merged[-1] = _Factor(Op.EXP, _total(last.terms + factor.terms))
        elif last and last.op == factor.op and _same_sum(last.terms, factor.terms):
            merged[-1] = _Factor(last.op, last.terms, _exact(last.exponent + factor.exponent))
        else:
            merged.append(factor)
    return _Term(powers, tuple([f for f in merged if f.exponent and f.terms]), coefficient)


def _raised(term: _Term, exponent: float, signed: Signed) -> _Term:
    exponent = _exact(exponent)
    if exponent % 1 == 0:
        return _raised_piecewise(term, exponent)
    # A root may be taken piece by piece only of pieces that are known to be positive.
    positive, rest = _split_positive(term, signed)
    outside = _raised_piecewise(positive, exponent)
    if rest == _constant(1.0):
        return outside
    if _is_constant(rest):
        raise ValueError("root of a negative number")
    if rest.powers == NO_POWERS and len(rest.factors) == 1:
        (factor,) = rest.factors
        if rest.coefficient > 0 and factor.exponent % 2:
            return _product([outside, _raised_piecewise(rest, exponent)])
        if factor.op == Op.ADD and factor.exponent % 2 == 1:
            negated = _Factor(Op.ADD, _scaled(factor.terms, -1), _exact(factor.exponent * exponent))
            return _product([outside, _Term(NO_POWERS, (negated,), 1.0)])
    return _product([outside, _Term(NO_POWERS, (_Factor(Op.ADD, (rest,), exponent),), 1.0)])


def _split_positive(term: _Term, signed: Signed) -> tuple[_Term, _Term]:
    """A term as a part that is never negative times a rest with coefficient 1 or -1."""
    kept = tuple(
        [p if is_signed else 0.0 for p, is_signed in zip(term.powers, signed, strict=True)]
    )
    exponentials = tuple([f for f in term.factors if f.op == Op.EXP])
    others = tuple([f for f in term.factors if f.op != Op.EXP])
    positive = _Term(_combine(term.powers, kept, -1), exponentials, abs(term.coefficient))
    return positive, _Term(kept, others, math.copysign(1.0, term.coefficient))


def _raised_piecewise(term: _Term, exponent: float) -> _Term:
    factors = [
        _Factor(Op.EXP, _scaled(f.terms, exponent))
        if f.op == Op.EXP
        else _Factor(f.op, f.terms, _exact(f.exponent * exponent))
        for f in term.factors
        if exponent
    ]
    powers = _combine(NO_POWERS, term.powers, exponent)
    return _Term(powers, tuple(factors), math.pow(term.coefficient, exponent))


def _function(op: Op, argument: _Sum, signed: Signed) -> _Sum:
    offset = sum(term.coefficient for term in argument if _is_constant(term))
    varying = tuple([term for term in argument if not _is_constant(term)])
    if not varying:
        return _total([_constant(OPERATORS[op].apply(math, offset, None))])
    if op == Op.EXP:
        return _exponential(varying, offset, signed)
    if op == Op.LOG:
        return _logarithm(argument, signed)
    if op == Op.ABS:
        positive, rest = _split_positive(_as_term(argument), signed)
        if _is_constant(rest):
            return (positive,)
        inside = _spread(_Term(rest.powers, rest.factors, 1.0))
        return (_product([positive, _Term(NO_POWERS, (_Factor(op, inside),), 1.0)]),)

    # The remaining functions are odd or even, so the argument's sign is ours to choose.
    flip = math.copysign(1.0, varying[-1].coefficient)
    sign, offset = 1.0 if op == Op.COS else flip, offset * flip
    if op in (Op.SIN, Op.COS):
        quarter_turns = round(offset / (math.pi / 2))
        offset -= quarter_turns * math.pi / 2
        quarter_turns += op == Op.COS
        op = Op.COS if quarter_turns % 2 else Op.SIN
        sign *= -1 if quarter_turns % 4 >= 2 else 1
    inside = _total([*_scaled(varying, flip), _constant(offset)])
    return (_Term(NO_POWERS, (_Factor(op, inside),), sign),)


def _lone_function(term: _Term, op: Op) -> bool:
    """Is the term a constant times `op` of something?"""
    return term.powers == NO_POWERS and [(f.op, f.exponent) for f in term.factors] == [(op, 1)]


def _exponential(varying: _Sum, offset: float, signed: Signed) -> _Sum:
    pieces = [
        _raised(_as_term(term.factors[0].terms), term.coefficient, signed)
        for term in varying
        if _lone_function(term, Op.LOG)
    ]
    inside = [term for term in varying if not _lone_function(term, Op.LOG)]
    if abs(offset) < _LARGEST_LOG_COEFFICIENT:
        pieces.append(_constant(math.exp(offset)))
    else:
        inside.append(_constant(offset))
    return _spread(_product([*pieces, _Term(NO_POWERS, (_Factor(Op.EXP, _total(inside)),), 1.0)]))


def _logarithm(argument: _Sum, signed: Signed) -> _Sum:
    if len(argument) == 1 and _lone_function(argument[0], Op.EXP):
        (term,) = argument
        return _total([*term.factors[0].terms, _constant(math.log(term.coefficient))])
    root = 1.0
    if len(argument) == 1 and not argument[0].factors and argument[0].coefficient > 0:
        # log(x**p) is p*log(x): the first exponent is not a constant of its own.
        present = [(p, s) for p, s in zip(argument[0].powers, signed, strict=True) if p]
        if not any(is_signed for _, is_signed in present):
            root = min((p for p, _ in present), key=abs)
            argument = (_raised_piecewise(argument[0], 1 / root),)
    return (_Term(NO_POWERS, (_Factor(Op.LOG, argument),), root),)


@lru_cache(maxsize=8192)
def _shortest_shift(inside: Powers, outside: float, exponent: float, is_signed: bool) -> float:
    """The power of one column to move out of `outside * (sum of inside)**exponent`."""
    if is_signed and (exponent % 1 or any(p % 1 for p in (*inside, outside))):
        return 0.0

    def cost(shift: float) -> tuple[int, float]:
        left = [_exact(p - shift) for p in inside] + [_exact(outside + shift * exponent)]
        return sum(map(variable_size, left)), shift

    shifts = {*inside, -outside / exponent}
    return min((s for s in shifts if not (is_signed and s % 1)), key=cost)


def _common_power(inside: Powers, is_signed: bool) -> float:
    """The power of one column that every term of a sum has."""
    nearest = min(inside, key=abs)
    is_shared = min(inside) * max(inside) > 0 and all(map(is_simple, inside))
    return nearest if is_shared and not (is_signed and any(p % 1 for p in inside)) else 0.0


def _sum_node(terms: _Sum, signed: Signed) -> Node:
    if len(terms) < 2:
        return _terms_node(terms, signed) if terms else leaf(0.0)
    common = tuple(map(_common_power, _by_column(terms), signed))
    if common == NO_POWERS:
        return _terms_node(terms, signed)
    inside, unit = _divided(terms, common), _unit(terms)
    return mul(leaf(unit, common), _terms_node(_scaled(inside, 1 / unit), signed))


def _by_column(terms: _Sum) -> Iterable[Powers]:
    return zip(*[term.powers for term in terms], strict=True)


def _divided(terms: _Sum, powers: Powers) -> _Sum:
    return _scaled(terms, 1.0, _combine(NO_POWERS, powers, -1))


def _balanced(factor: _Factor, outside: Powers, signed: Signed) -> tuple[_Sum, Powers, float]:
    """The terms of a bare sum, and the powers and scale that then stand outside it."""
    shift = tuple(
        [
            _shortest_shift(inside, out, factor.exponent, is_signed) if any(inside) else 0.0
            for inside, out, is_signed in zip(
                _by_column(factor.terms), outside, signed, strict=True
            )
        ]
    )
    terms = _divided(factor.terms, shift)
    unit = abs(_unit(terms)) if factor.exponent % 1 else _unit(terms)
    scale = math.pow(unit, factor.exponent)
    return _scaled(terms, 1 / unit), _combine(outside, shift, factor.exponent), scale


def _terms_node(terms: _Sum, signed: Signed) -> Node:
    return add(*sorted([_term_node(term, signed) for term in terms], key=shape))


def _term_node(term: _Term, signed: Signed) -> Node:
    coefficient, powers = term.coefficient, term.powers
    factors = []
    for factor in term.factors:
        if factor.op == Op.ADD:
            terms, powers, scale = _balanced(factor, powers, signed)
            coefficient *= scale
            base = _terms_node(terms, signed)
        else:
            base = call(factor.op, _sum_node(factor.terms, signed))
        factors.append(power(base, factor.exponent))
    if not math.isfinite(coefficient) or not coefficient:
        raise OverflowError("a coefficient is out of range")
    return mul(Node(Op.LEAF, (), coefficient, powers), *sorted(factors, key=shape))
