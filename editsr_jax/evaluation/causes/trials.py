"""Running one method on one case, and keeping the results."""

import subprocess
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from editsr_jax.app.causes.estimator import CausalDiscovery
from editsr_jax.causal.graphs import Mask
from editsr_jax.evaluation.causes.ablation import score_search
from editsr_jax.evaluation.causes.cases import Case, compare, generate, read_sachs
from editsr_jax.evaluation.causes.systems import score_laws
from editsr_jax.evaluation.ledger import Ledger

Scores = dict[str, float]


class Trial(msgspec.Struct, frozen=True):
    case: str
    method: str
    seed: int


class Result(msgspec.Struct):
    trial: Trial
    scores: Scores


def run_peer(python: Path, name: str, X: np.ndarray) -> tuple[Mask, float]:
    """The graph and the processor seconds, without those of starting and importing."""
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


def score_editsr(case: Case, seed: int) -> Scores:
    """The first table of a size pays for compiling, or for loading from the cache."""
    began = time.process_time()
    model = CausalDiscovery(equal_variance=case.equal_variance, random_state=seed).fit(case.X)
    return compare(model.adjacency_.T == 1, case.truth) | {"seconds": time.process_time() - began}


class Bench:
    """Runs each trial once, and adds its result to the file `out`."""

    def __init__(self, peers: Path, sachs: Path, out: Path | None) -> None:
        self.peers, self.sachs, self.ledger = peers, sachs, Ledger(out, Result)

    def _run(self, name: str, method: str, seed: int) -> Scores:
        if name == "laws":
            return score_laws(seed)
        case = read_sachs(self.sachs) if name == "sachs" else generate(name, seed)
        match method.split():
            case [search, seconds]:
                return score_search(search, case, seed, float(seconds.removesuffix("s")))
            case ["editsr"]:
                return score_editsr(case, seed)
        return score_peer(self.peers, method, case)

    def scores(self, trial: Trial) -> Scores:
        if trial not in self.ledger.results:
            self.ledger.add(Result(trial, self._run(trial.case, trial.method, trial.seed)))
        return self.ledger.results[trial].scores
