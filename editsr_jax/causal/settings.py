"""How a graph is searched for. Importing this does not import JAX."""

from dataclasses import dataclass
from numbers import Integral

MECHANISMS = ("auto", "linear", "nonlinear")
METHODS = ("auto", "both", "local", "policy")
REWARDS = ("dense", "episodic")

MAX_COLUMNS = 500


@dataclass(frozen=True)
class CausalSettings:
    mechanisms: str = "auto"
    equal_variance: bool = False
    method: str = "auto"
    rounds: int | None = None  # Restarts of the local search, or iterations of the policy.
    reward: str = "dense"
    policy: str | None = None  # A file that train.py wrote, in place of the shipped one.
    bootstrap: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in {
            "mechanisms": MECHANISMS,
            "method": METHODS,
            "reward": REWARDS,
        }.items():
            if (choice := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {choice!r}")
        rounds = 1 if self.rounds is None else self.rounds
        counts = ("rounds", rounds, 1), ("bootstrap", self.bootstrap, 0), ("the seed", self.seed, 0)
        for name, count, least in counts:
            if isinstance(count, bool) or not isinstance(count, Integral) or count < least:
                raise ValueError(f"{name} must be a whole number from {least} up, not {count!r}")
        if self.equal_variance and self.mechanisms == "nonlinear":
            raise ValueError("equal variance is for linear mechanisms: leave out one of the two")
