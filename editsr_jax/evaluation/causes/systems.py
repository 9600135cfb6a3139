"""Systems of equations with noise, and how many of their mechanisms `--laws` recovers."""

from typing import NamedTuple

import numpy as np
import sympy

from editsr_jax.app.causes.estimator import CausalDiscovery
from editsr_jax.evaluation.causes.cases import ROWS, compare
from editsr_jax.evaluation.problems import column_symbols, compute
from editsr_jax.evaluation.scoring import is_recovered

NOISE = 0.05  # Of each mechanism's root mean square, as in the other suites.

_SOURCES, _VARIABLES = 2, 6
# Each takes a constant between 1 and 3, and then its parents.
_MECHANISMS = (
    lambda c, x: x**2,
    lambda c, x: c / x,
    lambda c, x: x / (c + x),
    lambda c, x: sympy.exp(-x / (c + 1)),
    lambda c, x: c + 1 + sympy.sin(x),
    lambda c, x, y: x * y,
    lambda c, x, y: x / y,
    lambda c, x, y: x + c * y,
    lambda c, x, y: x * sympy.sqrt(y),
    lambda c, x, y: x**2 + c * y,
    lambda c, x, y: x / (c + y),
    lambda c, x, y: sympy.sqrt(x**2 + y**2),
    lambda c, x, y, z: x * y / z,
    lambda c, x, y, z: x * y + c * z,
)


class System(NamedTuple):
    X: np.ndarray
    laws: dict[int, sympy.Expr]  # Over x0, x1, ...


def draw_system(seed: int) -> System:
    """Two uniform sources and four mechanisms, each scaled to a mean of 3 and kept above 0."""
    rng, symbols = np.random.default_rng(seed), column_symbols(_VARIABLES)
    X, order = rng.uniform(1, 5, (ROWS, _VARIABLES)), rng.permutation(_VARIABLES).tolist()
    laws: dict[int, sympy.Expr] = {}
    while (place := _SOURCES + len(laws)) < _VARIABLES:
        mechanism = _MECHANISMS[rng.integers(len(_MECHANISMS))]
        if (arity := mechanism.__code__.co_argcount - 1) <= place:
            parents = [symbols[j] for j in rng.choice(order[:place], arity, replace=False)]
            law = mechanism(rng.uniform(1, 3), *parents)
            clean = compute(law := law * (3 / compute(law, X).mean()), X)
            noisy = clean + rng.normal(0, NOISE * np.sqrt(np.mean(clean**2)), ROWS)
            if np.mean(noisy > 0) == 1:
                X[:, order[place]], laws[order[place]] = noisy, law
    return System(X, laws)


def score_laws(seed: int) -> dict[str, float]:
    (X, laws), symbols = draw_system(seed), column_symbols(_VARIABLES)
    model = CausalDiscovery(laws=True, max_time=3, random_state=seed).fit(X)
    truth, found = np.zeros((_VARIABLES, _VARIABLES), bool), model.laws_
    recovered = []
    for effect, law in laws.items():
        truth[effect] = [symbol in law.free_symbols for symbol in symbols]
        answer, rows = found.get(f"x{effect}"), X[:400]
        recovered.append(answer is not None and is_recovered(answer, law, rows, compute(law, rows)))
    return compare(model.adjacency_.T == 1, truth) | {"recovered": float(np.mean(recovered))}
