"""Other causal-discovery methods. This file runs alone, under a Python that has them installed.

python peers.py NAME FOLDER reads FOLDER/table.npy and writes FOLDER/result.npz.
"""

import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Method = Callable[[np.ndarray], np.ndarray]  # From a table to a graph, indexed [effect, cause].


def dagma() -> Method:
    from dagma.linear import DagmaLinear

    return lambda X: DagmaLinear("l2").fit(X, lambda1=0.02).T != 0


def boss() -> Method:
    from causallearn.search.PermutationBased.BOSS import boss

    return lambda X: boss(X, verbose=False).graph.T == -1


def lingam() -> Method:
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    return lambda X: DirectLiNGAM().fit(X).adjacency_matrix_ != 0


def gcastle(iterations: str) -> Method:
    from castle.algorithms import CORL

    def learn(X: np.ndarray) -> np.ndarray:
        model = CORL(iteration=int(iterations))
        model.learn(X)
        return np.asarray(model.causal_matrix).T != 0

    return learn


def main(name: str, folder: Path) -> None:
    name, *arguments = name.split(":")
    peers: dict[str, Callable[..., Method]] = {
        f.__name__: f for f in (dagma, boss, lingam, gcastle)
    }
    method, X = peers[name](*arguments), np.load(folder / "table.npy")
    random.seed(0)
    began = time.process_time()
    graph = method(X)
    np.savez(folder / "result.npz", graph=graph, seconds=time.process_time() - began)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
