"""A training run's settings, read from YAML."""

from pathlib import Path
from typing import Annotated

import msgspec

from editsr_jax.networks.config import NetworkConfig, Positive


class StageConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    steps: Positive
    batch_size: Positive  # Tables.
    batches_per_step: Positive  # Their gradients are averaged. Small batches suit a CPU's cache.
    learning_rate: Annotated[float, msgspec.Meta(gt=0)]


class TrainConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    network: NetworkConfig
    first_layer: StageConfig
    rectifier: StageConfig
    max_corruptions: Positive
    log_every: Positive
    checkpoint_every: Positive
    seed: int = 0


def read_config(path: Path) -> TrainConfig:
    return msgspec.yaml.decode(path.read_bytes(), type=TrainConfig)
