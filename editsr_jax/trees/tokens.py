"""The classes in which the networks read and write a node's constants."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from editsr_jax.trees.operators import POWER_OPS, Op
from editsr_jax.trees.padded import NUM_SLOTS, Tree

# The last two are not simple fractions, so the fitter treats them as free.
EXPONENTS = np.array([0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1.5, -1.5, 4, -4, 5, 0.77, -0.77])
COEFFICIENTS = np.array([s * c for c in (0.06, 0.2, 0.4, 0.65, 1, 1.7, 3, 7) for s in (1, -1)])
NUM_CLASSES = len(EXPONENTS)
ABSENT = 0

_FIRST_FREE = NUM_CLASSES - 2
_CLOSE = 0.1
_IS_FIRST_SLOT = np.arange(NUM_SLOTS) == 0
_OWN_EXPONENT = np.array([{v: k for k, v in POWER_OPS.items()}.get(op, 0.0) for op in Op])


def as_tokens(op: Int[Array, "*batch"]) -> Int[Array, "*batch"]:
    """An arctangent reads as tanh, which has much the same shape."""
    return jnp.where(op == Op.ATAN, Op.TANH, op)


def _exponent_classes(exponents: Float[Array, "*batch"]) -> Int[Array, "*batch"]:
    simple = jnp.broadcast_to(EXPONENTS[:_FIRST_FREE], (*exponents.shape, _FIRST_FREE))
    distance = jnp.abs(exponents[..., None] - simple)
    return jnp.where(distance.min(-1) < _CLOSE, distance.argmin(-1), _FIRST_FREE + (exponents < 0))


def classify(tree: Tree) -> Int[Array, "*batch nodes slots"]:
    """Each slot's class: an index into COEFFICIENTS for a leaf's slot 0, else into EXPONENTS."""
    coefficient = tree.params[..., :1]
    magnitudes = jnp.broadcast_to(COEFFICIENTS[::2], (*coefficient.shape[:-1], NUM_CLASSES // 2))
    nearest = jnp.argmin(jnp.abs(jnp.log(jnp.abs(coefficient) / magnitudes)), -1, keepdims=True)
    exponents = _exponent_classes(tree.params)
    classes = jnp.where(is_coefficient(tree.op), 2 * nearest + (coefficient < 0), exponents)
    return jnp.where(written_slots(tree.op), classes, ABSENT).astype(jnp.int32)


def constants(
    op: Int[Array, "*batch nodes"], classes: Int[Array, "*batch nodes slots"]
) -> Float[Array, "*batch nodes slots"]:
    """The starting values that the classes stand for."""
    values = jnp.where(
        is_coefficient(op), jnp.asarray(COEFFICIENTS)[classes], jnp.asarray(EXPONENTS)[classes]
    )
    implied = jnp.where(_first_slot(op), jnp.asarray(_OWN_EXPONENT)[op][..., None], 0.0)
    return jnp.where(written_slots(op), values, implied)


def written_slots(op: Int[Array, "*batch"]) -> Array:
    """The slots that a node's token leaves open: all of a leaf's, and POWER's exponent."""
    return (op == Op.LEAF)[..., None] | ((op == Op.POWER)[..., None] & _first_slot(op))


def _first_slot(op: Int[Array, "*batch"]) -> Array:
    return jnp.broadcast_to(_IS_FIRST_SLOT, (*op.shape, NUM_SLOTS))


def is_coefficient(op: Int[Array, "*batch"]) -> Array:
    return (op == Op.LEAF)[..., None] & _first_slot(op)
