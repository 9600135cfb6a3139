"""Sine and cosine that vectorise. In float64, XLA's own call the C library for each element."""

import math
from types import SimpleNamespace

import jax.numpy as jnp
from jaxtyping import Array

# Pi in two parts. The first has few digits, so its multiples are exact.
_PI_HIGH = 3.1415926218032837
_PI_LOW = 3.178650954705639e-08
_TAYLOR = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11))]


def _wave(x: Array, phase: float) -> Array:
    """`sin(x + phase * pi)`, to rounding error for angles up to 1e8."""
    half_turns = jnp.rint(x / math.pi + phase)
    offset = half_turns - phase
    angle = jnp.clip((x - offset * _PI_HIGH) - offset * _PI_LOW, -2, 2)
    series = jnp.zeros_like(x)
    for coefficient in _TAYLOR:
        series = series * angle**2 + coefficient
    return jnp.where(jnp.rint(half_turns / 2) * 2 == half_turns, angle, -angle) * series


fast_numpy = SimpleNamespace(
    **vars(jnp)
    | {
        "sin": lambda x: _wave(x, 0.0),
        "cos": lambda x: _wave(x, 0.5),
        "tan": lambda x: _wave(x, 0.0) / _wave(x, 0.5),
    }
)
