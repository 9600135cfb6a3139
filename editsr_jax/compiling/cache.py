"""Programs that are compiled once on a machine, and then kept on disk.

Whole executables are kept, because JAX's own cache would still trace every program at each
start, and is switched on by a global setting that belongs to the user.
"""

import hashlib
import logging
import os
import pickle
import platform
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np
import platformdirs
from jax.experimental import serialize_executable

from editsr_jax.compiling.kernel import COMPILER_OPTIONS
from editsr_jax.files import write_atomically

logger = logging.getLogger(__name__)

# Each function by name, with arguments of the shapes that it takes.
Programs = dict[str, tuple[Callable, tuple]]
Compiled = dict[str, Any]

_PACKAGE = Path(__file__).parents[1]


@contextmanager
def on_cpu_in_float64() -> Iterator[None]:
    """The scope in which the programs compile and run. Each thread must enter it itself."""
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        yield


def _cache_file(identity: object, sources: Sequence[str]) -> Path:
    """Named for everything that the machine code depends on."""
    processor = platform.machine(), np.show_config(mode="dicts").get("SIMD Extensions")
    software = platform.python_version(), jax.__version__, jaxlib.__version__, np.__version__
    digest = hashlib.sha256(repr((identity, processor, software, os.getenv("XLA_FLAGS"))).encode())
    for pattern in ("compiling/kernel.py", *sources):
        first, *others = sorted(_PACKAGE.glob(pattern))  # A pattern that matches nothing is a bug.
        digest.update(b"".join(source.read_bytes() for source in (first, *others)))
    folder = os.getenv("EDITSR_CACHE") or platformdirs.user_cache_dir("editsr")
    return Path(folder) / f"{digest.hexdigest()[:24]}.xla"


def _renamed_afresh(function: Callable) -> Callable:
    """Under a new name. If the user's JAX cache knew it, its executable could not be saved."""

    def renamed(*arguments: Any) -> Any:
        return function(*arguments)

    renamed.__name__ = f"editsr_{uuid.uuid4().hex}"
    return renamed


def _compile(programs: Programs) -> Compiled:
    with ThreadPoolExecutor() as pool:
        jobs = {
            name: pool.submit(
                jax.jit(_renamed_afresh(function)).lower(*arguments).compile, COMPILER_OPTIONS
            )
            for name, (function, arguments) in programs.items()
        }
    return {name: job.result() for name, job in jobs.items()}


def _read(path: Path) -> Compiled | None:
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


def _write(path: Path, compiled: Compiled) -> None:
    parts = {name: serialize_executable.serialize(program) for name, program in compiled.items()}
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, pickle.dumps(parts))
    except OSError as error:  # A read-only home costs only time.
        _warn_once(path.parent, error.strerror)


@cache
def _warn_once(folder: Path, reason: str | None) -> None:
    logger.warning(
        "Each start has to compile, since %s cannot be written (%s). Set EDITSR_CACHE to a"
        " folder of your own.",
        folder,
        reason,
    )


def load_or_compile(
    identity: object, sources: Sequence[str], programs_fn: Callable[[], Programs]
) -> Compiled:
    """The programs depend only on `identity` and on `sources`, which are patterns of our files."""
    with on_cpu_in_float64():
        if (compiled := _read(path := _cache_file(identity, sources))) is None:
            _write(path, compiled := _compile(programs_fn()))
    return compiled


def for_each_shape(function: Callable, name: str, sources: Sequence[str]) -> Callable:
    """Like `jax.jit`, but kept on disk. `name` stands for all that `function` closes over."""
    loaded: dict[tuple, Callable] = {}

    def run(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        shapes = structure, *map(np.shape, leaves)
        if shapes not in loaded:
            wanted = {name: (function, arguments)}
            loaded[shapes] = load_or_compile((name, shapes), sources, lambda: wanted)[name]
        return loaded[shapes](*arguments)

    return run
