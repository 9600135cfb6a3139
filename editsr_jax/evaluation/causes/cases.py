"""Tables whose causal graph is known, by name: `KIND-GRAPH-NODES`, such as `equal-ER2-30`."""

import re
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from editsr_jax.causal.graphs import Mask, equivalence_class
from editsr_jax.causal.simulation import linear_data, random_graph, shuffled

ROWS = 3000
_GP_ROWS = 1000


class Case(NamedTuple):
    X: np.ndarray
    truth: Mask  # As much of the graph as the data can show.
    equal_variance: bool = False


def _gaussian_process_data(rng: np.random.Generator, graph: Mask) -> np.ndarray:
    """As in GraN-DAG (Lachapelle et al., 2020): one function of all parents, of bandwidth 1."""
    X = np.zeros((_GP_ROWS, len(graph)))
    for variable, parents in enumerate(graph):
        variance = rng.uniform(0.4, 0.8) if parents.any() else rng.uniform(1, 2)
        kernel = np.exp(-cdist(X[:, parents], X[:, parents], "sqeuclidean") / 2) * parents.any()
        factor = np.linalg.cholesky(kernel + variance * np.eye(_GP_ROWS))
        X[:, variable] = factor @ rng.standard_normal(_GP_ROWS)
    return X


def generate(name: str, seed: int, rows: int = ROWS) -> Case:
    if not (match := re.fullmatch(r"(equal|scaled|uniform|gp)-((ER|SF)(\d+)-(\d+))", name)):
        raise ValueError(f"no case {name!r}: write it like equal-ER2-30, or give laws or sachs")
    kind, shape, family, degree, count = match.groups()
    rng, size = np.random.default_rng([seed, zlib.crc32(shape.encode())]), (rows, int(count))
    graph = random_graph(rng, int(count), int(degree), family == "SF")
    if kind == "gp":
        return Case(*shuffled(rng, _gaussian_process_data(rng, graph), graph))
    noise = rng.uniform(-1, 1, size) if kind == "uniform" else rng.standard_normal(size)
    X, graph = shuffled(rng, linear_data(rng, graph, noise), graph)
    if kind == "equal":
        return Case(X, graph, equal_variance=True)
    return Case(X / X.std(axis=0), equivalence_class(graph) if kind == "scaled" else graph)


def read_sachs(folder: Path) -> Case:
    table, edges = (pd.read_csv(folder / f"{name}.csv") for name in ("sachs", "sachs_edges"))
    truth = np.zeros((table.shape[1],) * 2, bool)
    truth[table.columns.get_indexer(edges.effect), table.columns.get_indexer(edges.cause)] = True
    return Case(table.to_numpy(float), truth)


def compare(found: Mask, truth: Mask) -> dict[str, float]:
    """A pair of variables is right if its link is absent, directed or undecided as in `truth`."""
    is_right, is_linked = np.triu((found == truth) & (found == truth).T, 1), truth | truth.T
    correct = np.sum(is_right & is_linked)
    return {
        "SHD": float(len(truth) * (len(truth) - 1) / 2 - is_right.sum()),
        "TPR": float(2 * correct / max(is_linked.sum(), 1)),
        "correct": float(correct),
        "edges": float(np.sum(found | found.T) / 2),
    }
