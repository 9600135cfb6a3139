"""Compiles the programs and loads the weights, once for each process."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import platformdirs

from editsr_jax.networks.model import SHIPPED_WEIGHTS, Params, load_weights
from editsr_jax.search.programs import programs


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


@cache
def load_engine(weights: Path = Path(os.environ.get("W", SHIPPED_WEIGHTS))) -> Engine:
    jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("editsr"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    config, params = load_weights(weights)
    with on_cpu_in_float64(), ThreadPoolExecutor() as pool:
        jobs = {
            name: pool.submit(jax.jit(function).lower(*arguments).compile)
            for name, (function, arguments) in programs(config, params).items()
        }
        return Engine(jax.device_put(params), **{name: job.result() for name, job in jobs.items()})
