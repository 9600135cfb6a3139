"""How much a formula costs to write down: the size that the front and the search use."""

from functools import lru_cache

from editsr_jax.trees.node import Node, Powers
from editsr_jax.trees.operators import FUNCTIONS, POWERS, Op, is_simple

VARIABLE_SIZE = 2
CONSTANT_SIZE = 3
FUNCTION_SIZE = 3
FITTED_EXPONENT_SIZE = 5
LARGE_EXPONENT = 12

# These are rare in laws and good at imitating other curves, as are functions of functions.
_SURCHARGES = {Op.SIN: 1, Op.COS: 1, Op.TANH: 1, Op.ATAN: 2, Op.TAN: 2, Op.ASIN: 2}
_NESTING_SIZE = 2


def _is_fitted(exponent: float) -> bool:
    """A large exponent is a constant in disguise, even if it is whole."""
    return not is_simple(exponent) or abs(exponent) > LARGE_EXPONENT


def exponent_size(exponent: float) -> int:
    if _is_fitted(exponent):
        return FITTED_EXPONENT_SIZE
    magnitude = abs(exponent)
    if magnitude == 1:
        return 0
    if magnitude in (0.5, 2, 3):
        return 1
    if magnitude in (1.5, 4, 5):
        return 2
    return 3 if magnitude < 1 or magnitude in (2.5, 6, 7, 8) else 4


def variable_size(exponent: float) -> int:
    return VARIABLE_SIZE + exponent_size(exponent) if exponent else 0


@lru_cache(maxsize=8192)
def _measure_powers(powers: Powers) -> tuple[int, int]:
    present = [exponent for exponent in powers if exponent]
    return sum(map(variable_size, present)), sum(map(_is_fitted, present))


def measure(node: Node, is_argument: bool = False) -> tuple[int, int]:
    """The size of a canonical formula, and how many independent constants it has."""
    if node.op == Op.LEAF:
        size, fitted = _measure_powers(node.powers)
        return size + CONSTANT_SIZE, fitted + 1
    size = constants = 0
    for child in node.children:
        child_size, child_constants = measure(child, is_argument or node.op in FUNCTIONS)
        size += child_size
        constants += child_constants
    if node.op == Op.MUL:
        # The scales of all the factors amount to one constant.
        repeats = max(sum(map(_has_scale, node.children)) - 1, 0)
        return size - CONSTANT_SIZE * repeats, constants - repeats
    if node.op in POWERS:
        return size + 1 + exponent_size(node.value), constants + _is_fitted(node.value)
    if node.op != Op.ADD:
        size += FUNCTION_SIZE + _SURCHARGES.get(node.op, 0) + _NESTING_SIZE * is_argument
    return size, constants


def _has_scale(node: Node) -> bool:
    if node.op in POWERS or node.op == Op.ABS:
        return _has_scale(node.children[0])
    return node.op in (Op.LEAF, Op.ADD, Op.MUL)
