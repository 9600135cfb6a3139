"""Stand-ins for training: laws with ripples, like the close but wrong formulas of a search."""

import random

import numpy as np

from editsr_jax.networks.slices import StandIn
from editsr_jax.training.prior import Sample
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import columns_of

_NUM_RIPPLES = 2
_RADIANS = 6  # Across a column's range.


def draw_stand_in(rng: random.Random, sample: Sample) -> StandIn | None:
    if rng.random() < 0.2:  # A search may not have found any.
        return None
    error = max(10 ** rng.uniform(-5, -1.3), sample.noise / 2)
    spans = np.ptp(sample.X, axis=0)
    frequencies = np.zeros((len(spans), _NUM_RIPPLES))
    for ripple in range(_NUM_RIPPLES):
        for column in rng.choices(columns_of(sample.law), k=2):
            frequencies[column, ripple] = rng.gauss(0, _RADIANS) / spans[column]
    phases = [rng.uniform(0, 2 * np.pi) for _ in range(_NUM_RIPPLES)]
    floor = float(sample.y.min() * sample.y.max() < 0)

    def stand_in(X: np.ndarray) -> np.ndarray:
        values = evaluate(sample.law, X, sample.signed)
        return values + error * np.sqrt(values**2 + floor) * np.sin(X @ frequencies + phases).sum(1)

    return stand_in
