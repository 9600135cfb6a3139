"""How a search is run. Importing this does not import JAX."""

import math
from dataclasses import dataclass
from numbers import Real

from editsr_jax.checks import check_choice, check_count

METHODS = ("full", "plain", "chain", "decoder")
DEFAULT_SECONDS = 10.0

_EVALS_PER_SECOND = 10_000  # Roughly. It only sets how long a search waits for a better answer.


@dataclass(frozen=True)
class Settings:
    max_time: float | None = None
    n_jobs: int = 2
    method: str = "full"
    seed: int = 0
    weights: str | None = None  # A file that train.py wrote, in place of the shipped one.
    max_evals: int | None = None

    def __post_init__(self) -> None:
        seconds = self.max_time
        if seconds is not None and not (isinstance(seconds, Real) and 0 < seconds < math.inf):
            raise ValueError(f"max_time must be a positive number of seconds, not {seconds!r}")
        if self.max_evals is not None:
            check_count("max_evals", self.max_evals, 1)
        check_count("n_jobs", self.n_jobs, 1)
        check_count("the seed", self.seed, 0)
        check_choice("method", self.method, METHODS)

    @property
    def time_limit(self) -> float:
        return self.max_time or (math.inf if self.max_evals else DEFAULT_SECONDS)

    @property
    def effort(self) -> float:
        """The budget in seconds, whichever way it is counted."""
        return min(self.time_limit, (self.max_evals or math.inf) / _EVALS_PER_SECOND)
