"""What the encoder sees of a stand-in: any formula that fits the table closely.

Scattered rows hide a function's shape. A stand-in, even a wrong one, can be evaluated anywhere,
so it shows how the target and its slopes change along one column while the others stay fixed.
"""

from collections.abc import Callable

import numpy as np

StandIn = Callable[[np.ndarray], np.ndarray]

COLUMN_FEATURES = 141
PAIR_FEATURES = 32

_POINTS = 16
_LARGEST_ERROR = 0.06  # A stand-in that is worse than this misleads more than it tells.
_STEP = 1e-6
_FLAT = 3e-4  # Less variation than this is not told apart from none.


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(values) + 1e-9)


def _centred(curves: np.ndarray) -> np.ndarray:
    return curves - curves.sum(axis=-1, keepdims=True) / _POINTS


def _rms(curves: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...k,...k->...", curves, curves)[..., None] / _POINTS)


def _flatness(centred: np.ndarray) -> np.ndarray:
    return np.log(_rms(centred) + _FLAT) / 3 + 1


def _line(centred_y: np.ndarray, centred_x: np.ndarray) -> list[np.ndarray]:
    """The slope of one curve against another, and how straight that line is."""
    slope = (centred_x * centred_y).sum(axis=-1, keepdims=True) / _POINTS
    slope /= _rms(centred_x) ** 2 + _FLAT**2
    return [np.arcsinh(slope), _flatness(centred_y - slope * centred_x)]


def _grid(X: np.ndarray) -> np.ndarray:
    """[columns, points] across each column's range, even in its values or in their logarithms."""
    edge = len(X) // 40
    low, middle, high = np.sort(X, axis=0)[[edge, len(X) // 2, -1 - edge], :, None]
    steps = np.linspace(0, 1, _POINTS)
    is_geometric = (low > 0) & (middle < (np.sqrt(np.abs(low * high)) + (low + high) / 2) / 2)
    return np.where(is_geometric, low * np.abs(high / low) ** steps, low + (high - low) * steps)


def _slices(stand_in: StandIn, base: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values [i, point] and slopes by column j [i, j, point], along each column i."""
    count = len(base)
    points = np.where(np.eye(count, dtype=bool)[..., None], grid, base[:, None, None])
    nudged = points[:, :, None] + _STEP * np.eye(count, count + 1)[:, None, :, None]
    values = stand_in(nudged.reshape(count, -1).T).reshape(count, count + 1, _POINTS)
    return values[:, -1], (values[:, :-1] - values[:, -1:]) / _STEP


def describe_slices(
    X: np.ndarray, y: np.ndarray, stand_in: StandIn | None
) -> tuple[np.ndarray, np.ndarray]:
    """Features of each column and each pair, all zero without a stand-in that fits.

    Typical magnitudes in `X` and `y` are 1. Features may be NaN where the stand-in is undefined.
    """
    count = X.shape[1]
    error = np.sqrt(np.mean(((stand_in(X) - y) / (np.abs(y) + 0.5)) ** 2)) if stand_in else np.inf
    if not stand_in or not error < _LARGEST_ERROR:
        return np.zeros((count, COLUMN_FEATURES)), np.zeros((count, count, PAIR_FEATURES))

    # A central row, where no factor hides the others by being near zero.
    remoteness = np.sum(_log(X) ** 2 + (X < 0), axis=1) + 3 * np.minimum(_log(y), 0) ** 2
    base, grid = X[remoteness.argmin()], _grid(X)
    value, slopes = _slices(stand_in, base, grid)
    own = np.arange(count)
    slope, size = slopes[own, own], _rms(value) + 1e-9
    to_log = value / (value**2 + (1e-4 * size) ** 2)
    exponent, exponents = slope * to_log * grid, slopes * to_log[:, None] * base[:, None]

    log_x, log_y, log_slopes = _centred(_log(grid)), _centred(_log(value)), _centred(_log(slopes))
    log_slope, steepness = log_slopes[own, own], _rms(slope) + 1e-4 * size
    varying = _centred(np.stack([value / size, exponent, slope / steepness, slope * to_log]))
    bend = np.diff(log_slope) / (np.diff(log_x) + 1e-9)  # The slope's own local exponent.
    columns = [value / size, np.arcsinh(exponent), slope / steepness, np.arcsinh(bend)]
    columns += [*(varying / (_rms(varying) + _FLAT)), *_flatness(varying), _log(steepness) / 3]
    columns += [*_line(log_slope, log_x), *_line(log_slope, log_y)]
    columns += [np.arcsinh(grid[:, :: _POINTS // 2 - 1])]
    columns += [np.full((count, 2), [1, np.log(error + _FLAT / 10) / 3 + 2])]

    # Factors leave each other's exponent alone, and terms each other's slope. The columns of
    # one power product have proportional exponents, and those of one sum proportional slopes.
    ratio, change = log_slope[:, None] - log_slopes, _centred(exponents)
    pairs = [np.arcsinh(exponents[..., :: _POINTS // 3]), _flatness(change), _flatness(log_slopes)]
    pairs += [_flatness(ratio), _flatness(ratio + log_x[:, None]), *_line(ratio, log_x[:, None])]
    pairs += [*_line(log_slopes, log_y[:, None]), *_line(change, varying[1][:, None])]
    pairs += [np.arcsinh(np.sum(slopes * slope[:, None], -1, keepdims=True) / _POINTS)]
    pairs += [np.eye(count)[..., None]]
    one_way = np.concatenate(pairs, axis=-1)
    return np.hstack(columns), np.concatenate([one_way, one_way.transpose(1, 0, 2)], axis=-1)
