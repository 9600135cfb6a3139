"""Functions that compile once for each padded size of table."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from editsr_jax.compiling.cache import load_or_compile

_COMPILED = ("cues", "orders", "policy", "problem", "reinforcement", "selection")
_SOURCES = [*(f"causal/{name}.py" for name in _COMPILED), "networks/layers.py"]


def program(function: Callable, name: str) -> Callable:
    """`name` stands for all that `function` closes over. Call it `on_cpu_in_float64`."""
    loaded: dict[tuple, Callable] = {}

    def run(*arguments: Any) -> Any:
        shapes = tuple(np.shape(leaf) for leaf in jax.tree.leaves(arguments))
        if shapes not in loaded:
            wanted = {name: (function, arguments)}
            loaded[shapes] = load_or_compile((name, shapes), _SOURCES, lambda: wanted)[name]
        return loaded[shapes](*arguments)

    return run
