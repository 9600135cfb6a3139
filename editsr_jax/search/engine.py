"""The compiled programs of a search, with the weights that they run on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

from editsr_jax.compiling.cache import Programs, load_or_compile, on_cpu_in_float64
from editsr_jax.networks.model import SHIPPED_WEIGHTS, Params, load_weights
from editsr_jax.search.programs import programs

_SOURCES = ["trees/*.py", "fitting/*.py", "networks/*.py", "search/knowledge/masks.py"]
_SOURCES += ["search/chain.py", "search/programs.py", "search/sizes.py"]


class Engine(NamedTuple):
    params: Params
    chain: Callable[..., Any]
    fit: Callable[..., Any]
    draft: Callable[..., Any]
    linearize: Callable[..., Any]
    encode: Callable[..., Any]


_loaded: dict[tuple[Path, int], Engine] = {}


def load_engine(
    weights: str | None = None, on_compile: Callable[[], None] = lambda: None
) -> Engine:
    """`on_compile` is called first if the cache cannot help, which means a wait."""
    file = Path(weights or SHIPPED_WEIGHTS).resolve()
    version = (file, file.stat().st_mtime_ns)
    if version not in _loaded:
        config, params = load_weights(file)

        def announced_programs() -> Programs:
            on_compile()
            return programs(config, params)

        compiled = load_or_compile(config, _SOURCES, announced_programs)
        with on_cpu_in_float64():
            _loaded[version] = Engine(jax.device_put(params), **compiled)
    return _loaded[version]
