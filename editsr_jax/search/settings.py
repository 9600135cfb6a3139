"""What a user can set about a search. Importing this does not import JAX."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

METHODS = ("full", "plain", "chain", "decoder")


@dataclass(frozen=True)
class Settings:
    max_time: float = 10.0
    n_jobs: int = 2
    method: str = "full"
    seed: int = 0
    weights: str | None = None  # A file that train.py wrote, in place of the shipped one.

    def __post_init__(self) -> None:
        if not isinstance(self.max_time, Real) or not 0 < self.max_time < math.inf:
            raise ValueError(
                f"max_time must be a positive number of seconds, not {self.max_time!r}"
            )
        if not isinstance(self.n_jobs, Integral) or self.n_jobs < 1:
            raise ValueError(f"n_jobs must be a positive whole number, not {self.n_jobs!r}")
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.seed < 0:
            raise ValueError(f"the seed must not be negative, but is {self.seed}")
