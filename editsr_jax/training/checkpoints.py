"""A stage's Orbax checkpoints, which restore on any number of devices."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from editsr_jax.training.step import State, on_mesh


class Position(NamedTuple):
    step: int = 0
    seconds: float = 0.0


def open_checkpoints(folder: Path) -> ocp.CheckpointManager:
    # A save in the background would report a full disk late, and from several threads.
    options = ocp.CheckpointManagerOptions(
        max_to_keep=2, cleanup_tmp_directories=True, enable_async_checkpointing=False
    )
    handler = ocp.PyTreeCheckpointHandler()
    return ocp.CheckpointManager(folder.resolve(), options=options, item_handlers=handler)


def save(checkpoints: ocp.CheckpointManager, state: State, position: Position) -> None:
    content = ocp.args.PyTreeSave(state | {"seconds": position.seconds})
    try:
        checkpoints.save(position.step, args=content)
    except (OSError, ValueError) as error:
        raise OSError(
            f"cannot save a checkpoint in {checkpoints.directory}: is the disk full? The earlier"
            " ones are kept, and the same command resumes from them"
        ) from error


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def restore(checkpoints: ocp.CheckpointManager, fresh: State) -> tuple[State, Position]:
    """The latest checkpoint. Layers that are newer than it keep their fresh, silent, weights."""
    if (step := checkpoints.latest_step()) is None:
        return fresh, Position()
    as_numpy = ocp.RestoreArgs(restore_type=np.ndarray)
    try:
        arguments = jax.tree.map(lambda _: as_numpy, checkpoints.item_metadata(step).tree)
        tree = checkpoints.restore(step, args=ocp.args.PyTreeRestore(restore_args=arguments))
    except Exception as error:  # Orbax passes on whatever its readers raise.
        raise ValueError(
            f"{checkpoints.directory / str(step)} is damaged: delete that folder, and the same"
            " command resumes from the checkpoint before it"
        ) from error
    saved = {_name(path): value for path, value in jax.tree.leaves_with_path(tree)}

    def recall(path: tuple, value: Any) -> Any:
        return jax.device_put(saved[_name(path)], on_mesh()) if _name(path) in saved else value

    return jax.tree.map_with_path(recall, fresh), Position(step, float(saved.get("seconds", 0)))
