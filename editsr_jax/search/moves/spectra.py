"""Drafts that add a wave of many cycles. Only a spectrum can start a fit near its frequency."""

import math
import random
from itertools import combinations
from typing import NamedTuple

import numpy as np

from editsr_jax.search.moves.dictionary import Dictionary
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, add, call, leaf, mul, scaled
from editsr_jax.trees.operators import Op

_ROWS = 4096
_OVERSAMPLING = 4
_FEWEST_CYCLES = 3
_OTHER_ARGUMENTS = 3
_LIKELY_MONOMIALS = 40
_CONVINCING = 13.0  # Noise reaches this power at one frequency in 400,000.
_MOST_PEAKS = 3


class _Peak(NamedTuple):
    power: float
    angle: Node  # The signal follows its cosine.


def _peak(argument: Node, signal: np.ndarray, table: Table) -> _Peak:
    """The strongest frequency in `argument` that so many rows can resolve."""
    values = evaluate(argument, table.X, table.signed)
    span, most = np.ptp(values), len(np.unique(values)) // 2
    if not 0 < span < math.inf or most <= _FEWEST_CYCLES:
        return _Peak(0.0, argument)
    num_bins = 2 ** math.ceil(math.log2(_OVERSAMPLING * most))
    bins = np.rint((values - values.min()) / span * num_bins).astype(int)
    signal = signal - signal.mean()
    spectrum = np.fft.rfft(np.bincount(bins, signal), _OVERSAMPLING * num_bins)
    first = _OVERSAMPLING * _FEWEST_CYCLES
    index = first + np.abs(spectrum[first : _OVERSAMPLING * most]).argmax()
    frequency = 2 * math.pi * index / _OVERSAMPLING / span
    phase = (np.angle(spectrum[index]) - frequency * values.min()) % (2 * math.pi)
    angle = add(scaled(argument, float(frequency)), leaf(float(phase)))
    return _Peak(np.abs(spectrum[index]) ** 2 / (signal @ signal), angle)


def wave_drafts(
    parent: Node, table: Table, dictionary: Dictionary, rng: random.Random
) -> list[Node]:
    table = table.rows(slice(_ROWS))
    residual = table.y - evaluate(parent, table.X, table.signed)
    others = rng.choices(dictionary.powers[1:_LIKELY_MONOMIALS].tolist(), k=_OTHER_ARGUMENTS)
    arguments = [leaf(1.0, row) for row in np.eye(table.X.shape[1]).tolist() + others]

    def angles(signal: np.ndarray) -> list[Node]:
        peaks = sorted((_peak(a, signal, table) for a in arguments), key=lambda peak: -peak.power)
        return [peak.angle for peak in peaks[:_MOST_PEAKS] if peak.power > _CONVINCING]

    waves = [call(Op.COS, angle) for angle in angles(residual)]
    # A wave whose amplitude changes sign shows only in the square, at twice its frequency.
    halves = [call(Op.COS, scaled(angle, 0.5)) for angle in angles(residual**2)]
    waves += [mul(a, b) for a, b in combinations(halves, 2)]
    waves += [mul(a, half) for half in halves for a in arguments[: table.X.shape[1]]]

    def with_term(term: Node) -> Node:
        values = evaluate(term, table.X, table.signed)
        return add(parent, scaled(term, float(values @ residual / (values @ values))))

    return [with_term(term) for wave in waves for term in (wave, mul(parent, wave))]
