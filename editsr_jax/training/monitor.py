"""What a run reports: log lines, TensorBoard curves, and recovery on generated problems."""

import logging
from functools import partial
from pathlib import Path
from statistics import fmean

import jax
from tensorboardX import SummaryWriter

from editsr_jax.training.checkpoints import Position
from editsr_jax.training.config import TrainConfig
from editsr_jax.training.feed import Workers
from editsr_jax.training.mistakes import is_solved

logger = logging.getLogger(__name__)

History = list[dict[str, float]]  # What each log line said.


class Monitor:
    """Only the first process writes. The others hold the same numbers."""

    def __init__(self, config: TrainConfig, folder: Path, workers: Workers) -> None:
        self.config, self.workers = config, workers
        self.history: History = []
        self._recent: History = []
        self._board = SummaryWriter(str(folder / "board")) if jax.process_index() == 0 else None

    def record(self, stage: str, at: Position, metrics: dict[str, float], is_last: bool) -> None:
        self._recent.append(metrics)
        if at.step % self.config.log_every == 0 or is_last:
            means = {name: fmean(step[name] for step in self._recent) for name in metrics}
            self._report(stage, at, means)
            self._recent = []

    def validate(self, stage: str, at: Position, weights: Path, method: str) -> None:
        """Search the same problems each time. No step of training draws them."""
        seeds = [f"validation/{number}" for number in range(self.config.validation_problems)]
        if self._board and seeds:
            solved = self.workers.pool.map(partial(is_solved, str(weights), method), seeds)
            self._report(stage, at, {f"recovery/{method}": fmean(solved)})

    def _report(self, stage: str, at: Position, values: dict[str, float]) -> None:
        self.history.append(values)
        if self._board:
            shown = ", ".join(f"{name} {value:.5g}" for name, value in values.items())
            logger.info("%s step %d, %.1f min: %s", stage, at.step, at.seconds / 60, shown)
            for name, value in values.items():
                self._board.add_scalar(f"{stage}/{name}", value, at.step)
            self._board.flush()

    def close(self) -> None:
        if self._board:
            self._board.close()
