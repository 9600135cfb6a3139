"""How a graph is searched for. Importing this does not import JAX."""

from dataclasses import dataclass

from editsr_jax.checks import check_choice, check_count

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
        check_choice("mechanisms", self.mechanisms, MECHANISMS)
        check_choice("method", self.method, METHODS)
        check_choice("reward", self.reward, REWARDS)
        if self.rounds is not None:
            check_count("rounds", self.rounds, 1)
        if self.bootstrap is True:
            raise ValueError("bootstrap must be a whole number of resamples, such as 100, not True")
        check_count("bootstrap", self.bootstrap, 0)
        check_count("the seed", self.seed, 0)
        if self.equal_variance and self.mechanisms == "nonlinear":
            raise ValueError("equal variance is for linear mechanisms: leave out one of the two")
