"""Functions that compile once for each padded size of table."""

from collections.abc import Callable

from editsr_jax.compiling.cache import for_each_shape

_COMPILED = ("cues", "orders", "policy", "problem", "reinforcement", "selection")
_SOURCES = [*(f"causal/{name}.py" for name in _COMPILED), "networks/layers.py"]


def program(function: Callable, name: str) -> Callable:
    """`name` stands for all that `function` closes over. Call it `on_cpu_in_float64`."""
    return for_each_shape(function, name, _SOURCES)
