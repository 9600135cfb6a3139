"""A table as the fitter reads it: centred logarithms in blocks of one fixed shape."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from editsr_jax.trees.operators import MAX_VARIABLES

BLOCK_ROWS = 64
MAX_BLOCKS = 128
MAX_ROWS = BLOCK_ROWS * MAX_BLOCKS

# Stands for log(0): times a zero exponent it gives 0, and times any other it saturates exp.
_LOG_ZERO = -1e30


class Rows(NamedTuple):
    """Only the first `num_blocks` blocks are read, so no table size compiles anything."""

    logs: Float[Array, "*blocks columns rows"]  # log|x|
    negative: Int[Array, "*blocks rows"]  # Bit j is set where column j is negative.
    target: Float[Array, "*blocks rows"]
    weight: Float[Array, "*blocks rows"]  # 0 for padding.
    num_blocks: Int[Array, ""]


def typical_magnitude(values: np.ndarray) -> np.ndarray:
    """The geometric mean of the nonzero magnitudes in each column, or 1 if there are none."""
    nonzero = values != 0
    logs = np.log(np.abs(values), where=nonzero, out=np.zeros(values.shape))
    return np.exp(logs.sum(axis=0) / np.maximum(nonzero.sum(axis=0), 1))


def log_magnitude(X: np.ndarray) -> np.ndarray:
    return np.log(np.abs(X), where=X != 0, out=np.full(X.shape, _LOG_ZERO))


def to_rows(X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Rows:
    """Lay out at most MAX_ROWS rows. Padding repeats real rows, so it is never undefined alone."""
    logs = np.zeros((len(X), MAX_VARIABLES))
    logs[:, : X.shape[1]] = log_magnitude(X)
    negative = ((X < 0) << np.arange(X.shape[1])).sum(axis=1, dtype=np.int32)
    num_blocks = -(-len(X) // BLOCK_ROWS)
    position = np.arange(num_blocks * BLOCK_ROWS).reshape(num_blocks, BLOCK_ROWS)
    source = position % len(X)
    weight = np.where(position < len(X), weight[source], 0.0)

    def padded(blocks: np.ndarray) -> Any:
        return np.concatenate(
            [blocks, np.zeros_like(blocks, shape=(MAX_BLOCKS - num_blocks, *blocks.shape[1:]))]
        )

    used = (logs[source].transpose(0, 2, 1), negative[source], y[source], weight)
    return Rows(*map(padded, used), np.int32(num_blocks))  # type: ignore[call-arg]


def block(rows: Rows, index: Int[Array, ""]) -> Rows:
    return Rows(
        rows.logs[index], rows.negative[index], rows.target[index], rows.weight[index], index
    )
