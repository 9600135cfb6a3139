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
    options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
    handler = ocp.PyTreeCheckpointHandler()
    return ocp.CheckpointManager(folder.resolve(), options=options, item_handlers=handler)


def save(checkpoints: ocp.CheckpointManager, state: State, position: Position) -> None:
    checkpoints.save(position.step, args=ocp.args.PyTreeSave(state | {"seconds": position.seconds}))


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def restore(checkpoints: ocp.CheckpointManager, fresh: State) -> tuple[State, Position]:
    """The latest checkpoint. Layers that are newer than it keep their fresh, silent, weights."""
    if (step := checkpoints.latest_step()) is None:
        return fresh, Position()
    as_numpy = ocp.RestoreArgs(restore_type=np.ndarray)
    arguments = jax.tree.map(lambda _: as_numpy, checkpoints.item_metadata(step).tree)
    tree = checkpoints.restore(step, args=ocp.args.PyTreeRestore(restore_args=arguments))
    saved = {_name(path): value for path, value in jax.tree.leaves_with_path(tree)}

    def recall(path: tuple, value: Any) -> Any:
        return jax.device_put(saved[_name(path)], on_mesh()) if _name(path) in saved else value

    return jax.tree.map_with_path(recall, fresh), Position(step, float(saved.get("seconds", 0)))
