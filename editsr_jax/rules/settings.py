"""What a user may choose about training. It imports quickly, for the command line."""

from dataclasses import dataclass
from numbers import Real

from editsr_jax.checks import check_count

DEFAULT_EPOCHS = 12
DEFAULT_NEW_RULES = 500
MAX_SPARE_RULES = 5000

_ENOUGH_STEPS = 1500


@dataclass(frozen=True)
class Training:
    beta: float = 0.5
    spare_rules: int = 64
    epochs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.beta, Real) and 0 <= float(self.beta) <= 1):
            raise ValueError(f"beta must be from 0 to 1, not {self.beta!r}")
        if self.spare_rules not in range(MAX_SPARE_RULES + 1):
            raise ValueError(f"give from 0 to {MAX_SPARE_RULES} spare rules")
        if self.epochs is not None:
            check_count("epochs", self.epochs, 1)
        check_count("the seed", self.seed, 0)

    def steps(self, per_epoch: int) -> int:
        """Unless told, a large data set gets fewer epochs, but at least two."""
        if self.epochs:
            return self.epochs * per_epoch
        return max(min(DEFAULT_EPOCHS * per_epoch, _ENOUGH_STEPS), 2 * per_epoch)
