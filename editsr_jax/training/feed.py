"""Worker processes that make batches ahead of the trainer."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import jax
from threadpoolctl import threadpool_limits

from editsr_jax.training.config import StageConfig

BatchesFn = Callable[[list[str], int], list[Any]]  # A seed for each table, and a batch size.


class Workers(NamedTuple):
    pool: Executor
    size: int


def _end_with_the_trainer() -> None:
    if trainer := multiprocessing.parent_process():
        trainer.join()
        os._exit(1)


def _prepare_worker() -> None:
    jax.config.update("jax_platforms", "cpu")  # The accelerators are the trainer's.
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_trainer, daemon=True).start()


@contextmanager
def start_workers(size: int) -> Iterator[Workers]:
    pool = ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _prepare_worker)
    try:
        yield Workers(pool, size)
    finally:
        pool.shutdown(cancel_futures=True)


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
