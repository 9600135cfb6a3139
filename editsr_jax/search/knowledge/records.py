"""What the user knows besides the table. Columns are counted as in the user's `X`."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from editsr_jax.search.knowledge.rulebook import Rulebook


class Limits(NamedTuple):
    operators: frozenset[str] | None = None  # By PySR's names. None allows all.
    max_size: float = math.inf
    required: tuple[int, ...] = ()
    monotonic: Mapping[int, int] = {}  # By column: 1 for increasing, -1 for decreasing.
    rules: Rulebook | None = None


class Guess(NamedTuple):
    """Formula text in which `x3` is column 3, `c0` a constant to fit, and `h0` a hole."""

    text: str
    as_typed: str
    columns: tuple[int, ...]
    num_constants: int
    num_holes: int


class Knowledge(NamedTuple):
    limits: Limits = Limits()
    guesses: tuple[Guess, ...] = ()
    dimensions: np.ndarray | None = None  # [columns and then the target, base dimensions]
    weights: np.ndarray | None = None  # Of each row's squared error. All are positive.
    are_weights_absolute: bool = False  # They are 1/sigma**2, and not only in proportion to it.
    groups: np.ndarray | None = None  # Each row's group, counted from 0.

    @property
    def named_columns(self) -> list[int]:
        guessed = (column for guess in self.guesses for column in guess.columns)
        ruled = self.limits.rules.named_columns if self.limits.rules else ()
        return sorted({*self.limits.required, *guessed, *ruled})
