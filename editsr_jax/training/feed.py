"""Worker processes that make batches ahead of the trainer."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import jax
from joblib.externals.loky import ProcessPoolExecutor

from editsr_jax.training.config import StageConfig

BatchesFn = Callable[[list[str], int], list[Any]]  # A seed for each table, and a batch size.

_ENVIRONMENT = {"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_IDLE_SECONDS = 300  # Workers end by themselves if the trainer is killed.


class Workers(NamedTuple):
    pool: Executor
    size: int


@contextmanager
def start_workers(size: int) -> Iterator[Workers]:
    pool = ProcessPoolExecutor(size, timeout=_IDLE_SECONDS, env=_ENVIRONMENT)
    try:
        yield Workers(pool, size)
    finally:
        pool.shutdown(kill_workers=True)


def feed(
    workers: Workers, batches_fn: BatchesFn, stage: StageConfig, seed: str, first_step: int
) -> Iterator[list[list[Any]]]:
    """For each step, the batches of each local device.

    A table depends only on the seed, its step and its number. So a resumed run sees the same
    data, and so does a run on any other number of devices.
    """
    tables, devices = range(stage.batch_size * stage.batches_per_step), jax.devices()
    shares = [tables[devices.index(device) :: len(devices)] for device in jax.local_devices()]
    pending: deque[list[Future]] = deque()
    for step in count(first_step):
        seeds = [[f"{seed}/{step}/{table}" for table in share] for share in shares]
        pending.append([workers.pool.submit(batches_fn, own, stage.batch_size) for own in seeds])
        if len(pending) > 1 + workers.size // len(shares):
            yield [job.result() for job in pending.popleft()]
