"""What a search found. Saved models hold these records, so their fields are a stored format."""

from typing import Literal

from msgspec import Struct

from editsr_jax.trees.formula import Formula


class Equation(Struct, frozen=True):
    formulas: tuple[Formula, ...]  # One for each group of rows. They differ only in constants.
    size: int
    rmse: float
    r2: float

    @property
    def formula(self) -> Formula:
        return self.formulas[0]


class Constant(Struct, frozen=True):
    place: tuple[int, int]  # The node, in prefix order, and the slot.
    group: int
    value: float
    # None for a tidy number, and for one that the data cannot tell from the other constants.
    error: float | None
    margin: float | None  # Half of the 95% interval.


class Verdict(Struct, frozen=True):
    kind: Literal["exact", "fits to the noise", "approximation only", "nothing fits"]
    held_out_rmse: float  # Each row is predicted by constants fitted without it.
    held_out_r2: float
    structure: float  # In the residuals, in standard deviations of chance.
    reduced_chi2: float | None


class Rival(Struct, frozen=True):
    equation: Equation
    point: dict[int, float]  # Where one more measurement would decide, by column.
    predictions: tuple[float, float]  # There, of the chosen formula and of this one.


class Step(Struct, frozen=True):
    """One edit on the way from a guess. The first step is the guess itself, fitted."""

    action: str
    old: Formula | None  # The subtree that was edited, and what it became.
    new: Formula | None
    equation: Equation


class Answer(Struct, frozen=True):
    equations: list[Equation]  # The front of error against size, smallest first.
    chosen: int
    verdict: Verdict
    constants: list[Constant]
    rivals: list[Rival]
    steps: list[Step]
    was_interrupted: bool = False
    outlier_share: float = 0.0  # Of the rows. They count only in the front's errors.

    @property
    def equation(self) -> Equation:
        return self.equations[self.chosen]
