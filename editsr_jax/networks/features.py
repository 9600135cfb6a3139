"""What the encoder sees of a table: quantities that are cheap to compute and costly to learn.

They do not depend on the units, and they follow any reordering of the columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from editsr_jax.fitting.rows import typical_magnitude
from editsr_jax.networks.slices import StandIn, describe_slices
from editsr_jax.trees.operators import MAX_VARIABLES

NUM_ROWS = 48  # That the encoder reads.
SMOOTHED_ROWS = 128  # That the slopes are estimated from.

_TINY = 1e-9
_RIDGE = 2e-4
_LINEAR_ZONE = 0.3  # Where the target changes sign, its logarithm gives way to a line here.


class Features(NamedTuple):
    cells: Float[np.ndarray, "*batch columns rows cell_features"]
    columns: Float[np.ndarray, "*batch columns column_features"]
    pairs: Float[np.ndarray, "*batch columns columns pair_features"]
    sliced_columns: Float[np.ndarray, "*batch columns sliced_column_features"]
    sliced_pairs: Float[np.ndarray, "*batch columns columns sliced_pair_features"]
    has_column: Bool[np.ndarray, "*batch columns"]


def _standardized(values: np.ndarray) -> np.ndarray:
    centred = values - values.sum(axis=0) / len(values)
    return centred / (np.sqrt((centred**2).sum(axis=0) / len(values)) + _TINY)


def _log_magnitude(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(values).clip(1e-6, None))


def _gradient(inputs: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A plane's slopes and residual, and the gradient of that plane plus kernel regression."""
    scale = inputs.std(axis=0) + _TINY
    z, centred = _standardized(inputs), target - target.mean()
    plane = np.linalg.solve(z.T @ z + 1e-6 * np.eye(z.shape[1]), z.T @ centred)
    residual = centred - z @ plane
    squares = np.sum(z**2, axis=1)
    width = 0.8 * z.shape[1] ** 1.6
    fade = np.exp(-squares / (2 * width))
    kernel = np.exp(z / width @ z.T) * fade * fade[:, None]
    pulls = np.linalg.solve(kernel + _RIDGE * np.eye(len(z)), residual)[:, None]
    bend = (kernel @ (pulls * z) - kernel @ pulls * z) / width
    return plane / scale, residual, (plane + bend) / scale


def describe(X: np.ndarray, y: np.ndarray, stand_in: StandIn | None = None) -> Features:
    """Features of a table whose rows are in random order, and of a formula that fits it."""
    x_scale, y_scale = typical_magnitude(X), typical_magnitude(y)
    X, y = X[:SMOOTHED_ROWS] / x_scale, y[:SMOOTHED_ROWS] / y_scale
    with np.errstate(all="ignore"):
        rescaled = stand_in and (lambda points: stand_in(points * x_scale) / y_scale)
        sliced_columns, sliced_pairs = describe_slices(X, y, rescaled)
    log_x, log_y = _log_magnitude(X), _log_magnitude(y)
    is_positive, has_one_sign = np.all(X > 0, axis=0), bool(np.all(y * y[0] > 0))
    inputs = np.where(is_positive, log_x, X)
    plane, residual, gradient = _gradient(
        inputs, log_y if has_one_sign else np.arcsinh(y / _LINEAR_ZONE)
    )

    # The local exponent d log|y| / d log|x| is constant for a column that only multiplies.
    to_log_y = 1.0 if has_one_sign else (np.hypot(y, _LINEAR_ZONE) * y / (y**2 + 1e-3))[:, None]
    exponent = gradient * np.where(is_positive, 1, X) * to_log_y
    low, middle, high = np.sort(exponent, axis=0)[[len(X) // 6, len(X) // 2, -1 - len(X) // 6]]
    variation = np.arcsinh((exponent - middle) / (high - low + 1e-3) * 2)
    slope = _standardized(np.arcsinh(gradient / np.where(is_positive, X, 1)))

    by_row = np.array([_standardized(log_y), _standardized(y), np.sign(y), np.arcsinh(y)])
    by_row = np.vstack([by_row, _standardized(residual)])[..., None].repeat(X.shape[1], axis=-1)
    by_cell = [_standardized(log_x), _standardized(X), np.sign(X), np.arcsinh(X), slope]
    by_cell += [np.arcsinh(exponent), variation, np.arcsinh(gradient)]
    cells = np.concatenate([by_cell, by_row])[:, np.arange(NUM_ROWS) % len(X)].T

    by_column = [np.arcsinh(values) for values in (plane, low, middle, high)]
    by_column += [wave(np.pi * turns * middle) for wave in (np.sin, np.cos) for turns in (1, 2)]
    by_column += [np.log(s + 1e-4) / 3 for s in (high - low, log_x.std(axis=0), residual.std())]
    by_column += [is_positive, has_one_sign, np.log(len(X) / SMOOTHED_ROWS)]
    columns = np.stack(np.broadcast_arrays(*by_column), axis=-1)

    # Columns of one power product have proportional exponents; those of one sum, slopes.
    z, shape = _standardized(inputs), _standardized(variation)
    by_pair = [
        a.T @ b / len(X) for a, b in ((shape, shape), (shape, z), (z, shape), (slope, slope))
    ]
    by_pair += [np.log((high - low + 1e-3)[:, None] / (high - low + 1e-3)) / 2]
    pairs = np.stack([*by_pair, np.eye(X.shape[1])], axis=-1)

    return Features(cells, columns, pairs, sliced_columns, sliced_pairs, np.ones(len(pairs), bool))


def stack_features(tables: Sequence[Features], num_columns: int = MAX_VARIABLES) -> Features:
    """One batch, padded to `num_columns`, with every feature finite."""

    def stack(arrays: Sequence[np.ndarray], column_axes: int) -> np.ndarray:
        shape = (len(arrays), *[num_columns] * column_axes, *arrays[0].shape[column_axes:])
        batch = np.zeros(shape, np.float32)
        for padded, values in zip(batch, arrays, strict=True):
            padded[(slice(len(values)),) * column_axes] = values.clip(-6, 6)
        batch[np.isnan(batch)] = 0
        return batch

    fields = map(stack, zip(*tables, strict=True), Features(1, 1, 2, 1, 2, 1))  # type: ignore[arg-type]
    stacked = Features(*fields)
    return stacked._replace(has_column=stacked.has_column > 0)
