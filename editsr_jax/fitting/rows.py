"""A table as the fitter reads it: centred logarithms in blocks of one fixed shape."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from editsr_jax.trees.operators import MAX_VARIABLES

BLOCK_ROWS = 64
MAX_BLOCKS = 128
MAX_ROWS = BLOCK_ROWS * MAX_BLOCKS

# Stands for log(0): times a zero exponent it gives 0, and times any other it saturates exp.
LOG_ZERO = -1e30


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


def count_blocks(num_rows: int) -> np.int32:
    return np.int32(-(-num_rows // BLOCK_ROWS))


def to_rows(X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Rows:
    """Lay out at most MAX_ROWS rows. Padding repeats real rows, so it is never undefined alone."""
    logs = np.zeros((len(X), MAX_VARIABLES))
    logs[:, : X.shape[1]] = np.log(np.abs(X), where=X != 0, out=np.full(X.shape, LOG_ZERO))
    negative = ((X < 0) << np.arange(X.shape[1])).sum(axis=1, dtype=np.int32)
    position = np.arange(MAX_ROWS).reshape(MAX_BLOCKS, BLOCK_ROWS)
    source = position % len(X)
    padded_weight = np.where(position < len(X), weight[source], 0.0)
    columns = np.ascontiguousarray(logs[source].transpose(0, 2, 1))
    return Rows(columns, negative[source], y[source], padded_weight, count_blocks(len(X)))  # type: ignore[arg-type]


def block(rows: Rows, index: Int[Array, ""]) -> Rows:
    return Rows(
        rows.logs[index], rows.negative[index], rows.target[index], rows.weight[index], index
    )
