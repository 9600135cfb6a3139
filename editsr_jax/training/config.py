"""A training run's settings, read from YAML."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from editsr_jax.files import write_atomically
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


def with_steps(config: TrainConfig, steps: int) -> TrainConfig:
    first, second = (
        replace(stage, steps=steps) for stage in (config.first_layer, config.rectifier)
    )
    return replace(config, first_layer=first, rectifier=second)


def claim_folder(folder: Path, config: TrainConfig) -> None:
    """Record a run's config, so that no other run resumes from its checkpoints."""
    record = folder / "config.yaml"
    if record.exists() and read_config(record) != config:
        raise FileExistsError(f"{folder} holds a run with another config: choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(record, msgspec.yaml.encode(config))


def read_config(path: Path) -> TrainConfig:
    return msgspec.yaml.decode(path.read_bytes(), type=TrainConfig)
