"""A training run's settings, read from YAML."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from editsr_jax.causal.policy import PolicyConfig
from editsr_jax.files import write_atomically
from editsr_jax.networks.config import NetworkConfig, Positive

STAGES = ("first_layer", "rectifier", "mistakes", "ordering")

PositiveFloat = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class StageConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    batch_size: Positive  # Tables.
    batches_per_step: Positive  # Shared out among the devices. Small batches suit a CPU's cache.
    learning_rate: PositiveFloat
    steps: Positive | None = None
    minutes: PositiveFloat | None = None

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("a stage needs either `steps` or `minutes`")

    def progress(self, steps: float, seconds: float) -> float:
        """The share of the stage that is done."""
        return seconds / 60 / self.minutes if self.minutes else steps / (self.steps or 1)


class TrainConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    log_every: Positive
    checkpoint_every: Positive
    network: NetworkConfig | None = None
    policy: PolicyConfig | None = None  # In place of `network`: the policy of `editsr causes`.
    max_corruptions: Positive = 4
    first_layer: StageConfig | None = None
    rectifier: StageConfig | None = None
    mistakes: StageConfig | None = None
    ordering: StageConfig | None = None
    start_from: str | None = None  # A file of weights, or "shipped".
    validation_problems: Annotated[int, msgspec.Meta(ge=0)] = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.stages:
            raise ValueError(f"give at least one of the stages {', '.join(STAGES)}")
        if self.policy or self.ordering:
            if self.network or not self.policy or [*self.stages] != ["ordering"]:
                raise ValueError(
                    "`policy` and `ordering` go together, with no other network or stage"
                )
            if self.validation_problems:
                raise ValueError("`validation_problems` are formulas: leave it out for a `policy`")
        elif not self.network:
            raise ValueError("give the sizes of the `network`")

    @property
    def sizes(self) -> Any:
        return self.network or self.policy

    @property
    def stages(self) -> dict[str, StageConfig]:
        return {name: stage for name in STAGES if (stage := getattr(self, name))}


def with_steps(config: TrainConfig, steps: int) -> TrainConfig:
    stages = {name: replace(s, steps=steps, minutes=None) for name, s in config.stages.items()}
    return replace(config, **stages)


def claim_folder(folder: Path, config: TrainConfig) -> None:
    """Record a run's config, so that no other run resumes from its checkpoints."""
    record = folder / "config.yaml"
    if record.exists() and read_config(record) != config:
        raise FileExistsError(
            f"{folder} holds a run with another config:"
            f" choose another --out, or resume it with --config {record}"
        )
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(record, msgspec.yaml.encode(config))


def read_config(path: Path) -> TrainConfig:
    return msgspec.yaml.decode(path.read_bytes(), type=TrainConfig)
