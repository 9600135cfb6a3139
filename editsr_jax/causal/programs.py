"""Functions that compile once for each padded size, and are then kept on disk like the engine's."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from editsr_jax.fitting.kernel import COMPILER_OPTIONS
from editsr_jax.search.engine import cache_file, read_programs, renamed_afresh, write_programs

_COMPILED = ("cues", "orders", "policy", "problem", "reinforcement", "selection")
_SOURCES = [Path(__file__).with_name(f"{name}.py") for name in _COMPILED]


def _load(function: Callable, name: str, shapes: tuple, arguments: tuple) -> Callable:
    sources = hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()
    identity = name, shapes, sources
    if (programs := read_programs(path := cache_file(identity))) is None:
        programs = {
            name: jax.jit(renamed_afresh(function)).lower(*arguments).compile(COMPILER_OPTIONS)
        }
        write_programs(path, programs)
    return programs[name]


def program(function: Callable, name: str) -> Callable:
    """`name` stands for all that `function` closes over. Call it `on_cpu_in_float64`."""
    loaded: dict[tuple, Callable] = {}

    def run(*arguments: Any) -> Any:
        shapes = tuple(np.shape(leaf) for leaf in jax.tree.leaves(arguments))
        if shapes not in loaded:
            loaded[shapes] = _load(function, name, shapes, arguments)
        return loaded[shapes](*arguments)

    return run
