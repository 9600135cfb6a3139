"""The compiled programs and the weights, ready to run: made once and then kept on disk.

Whole executables are cached, because JAX's own cache would still trace every program at each
start, and is switched on by a global setting that belongs to the user.
"""

import hashlib
import os
import pickle
import platform
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jaxlib
import numpy as np
import platformdirs
from jax.experimental import serialize_executable

from editsr_jax.files import write_atomically
from editsr_jax.fitting.kernel import COMPILER_OPTIONS
from editsr_jax.networks.config import NetworkConfig
from editsr_jax.networks.model import SHIPPED_WEIGHTS, Params, load_weights
from editsr_jax.search.programs import programs

_PACKAGE = Path(__file__).parents[1]
_COMPILED_SOURCES = ["trees/*.py", "fitting/*.py", "networks/*.py"]
_COMPILED_SOURCES += ["search/chain.py", "search/masks.py", "search/programs.py", "search/sizes.py"]


class Engine(NamedTuple):
    params: Params
    chain: Callable[..., Any]
    fit: Callable[..., Any]
    draft: Callable[..., Any]
    linearize: Callable[..., Any]
    encode: Callable[..., Any]


@contextmanager
def on_cpu_in_float64() -> Iterator[None]:
    """The scope in which the programs compile and run. Each thread must enter it itself."""
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        yield


def cache_file(identity: object) -> Path:
    """Named for everything that the machine code depends on."""
    processor = platform.machine(), np.show_config(mode="dicts").get("SIMD Extensions")
    software = platform.python_version(), jax.__version__, jaxlib.__version__, np.__version__
    digest = hashlib.sha256(repr((identity, processor, software, os.getenv("XLA_FLAGS"))).encode())
    for pattern in _COMPILED_SOURCES:
        for source in sorted(_PACKAGE.glob(pattern)):
            digest.update(source.read_bytes())
    folder = os.getenv("EDITSR_CACHE") or platformdirs.user_cache_dir("editsr")
    return Path(folder) / f"{digest.hexdigest()[:24]}.xla"


def renamed_afresh(function: Callable) -> Callable:
    """Under a new name. If the user's JAX cache knew it, its executable could not be saved."""

    def renamed(*arguments: Any) -> Any:
        return function(*arguments)

    renamed.__name__ = f"editsr_{uuid.uuid4().hex}"
    return renamed


def _compile(config: NetworkConfig, params: Params) -> dict[str, Any]:
    with ThreadPoolExecutor() as pool:
        jobs = {
            name: pool.submit(
                jax.jit(renamed_afresh(function)).lower(*arguments).compile, COMPILER_OPTIONS
            )
            for name, (function, arguments) in programs(config, params).items()
        }
    return {name: job.result() for name, job in jobs.items()}


def read_programs(path: Path) -> dict[str, Any] | None:
    cpu = jax.devices("cpu")[:1]

    def load(parts: tuple) -> Any:
        code, inputs, outputs = parts
        with on_cpu_in_float64():
            return serialize_executable.deserialize_and_load(code, inputs, outputs, "cpu", cpu)

    try:
        saved = pickle.loads(path.read_bytes())
        with ThreadPoolExecutor() as pool:
            return dict(zip(saved, pool.map(load, saved.values()), strict=True))
    except Exception:  # Missing or damaged, the remedy is the same: compile again.
        return None


def write_programs(path: Path, compiled: dict[str, Any]) -> None:
    parts = {name: serialize_executable.serialize(program) for name, program in compiled.items()}
    with suppress(OSError):  # A read-only home costs only time.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, pickle.dumps(parts))


_loaded: dict[tuple[Path, int], Engine] = {}


def load_engine(
    weights: str | None = None, on_compile: Callable[[], None] = lambda: None
) -> Engine:
    """`on_compile` is called first if the cache cannot help, which means a wait."""
    file = Path(weights or SHIPPED_WEIGHTS).resolve()
    version = (file, file.stat().st_mtime_ns)
    if version not in _loaded:
        config, params = load_weights(file)
        with on_cpu_in_float64():
            if (compiled := read_programs(path := cache_file(config))) is None:
                on_compile()
                compiled = _compile(config, params)
                write_programs(path, compiled)
            _loaded[version] = Engine(jax.device_put(params), **compiled)
    return _loaded[version]
