"""Running one method on one case, and keeping the results."""

import subprocess
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from editsr_jax.causal.pipeline import find_graph
from editsr_jax.causal.graphs import Edges
from editsr_jax.causal.graphs import Mask
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.evaluation.causal.cases import Case, compare

Scores = dict[str, float]


class Trial(msgspec.Struct, frozen=True):
    case: str
    method: str
    seed: int


class Result(msgspec.Struct):
    trial: Trial
    scores: Scores


def run_peer(python: Path, name: str, X: np.ndarray) -> tuple[Mask, float]:
    """The graph and the seconds, without those of starting and importing."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "table.npy"), X)
        command = [str(python), "-I", str(Path(__file__).with_name("peers.py")), name, folder]
        if (process := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise ValueError(f"{name} failed under {python}: {process.stderr.strip()[-200:]}")
        with np.load(Path(folder, "result.npz")) as result:
            return result["graph"], float(result["seconds"])


def score_peer(python: Path, name: str, case: Case) -> Scores:
    graph, seconds = run_peer(python, name, case.X)
    return compare(graph, case.truth) | {"seconds": seconds}
