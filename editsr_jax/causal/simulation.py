"""Random causal graphs, and linear data from them, as in the NOTEARS and CORL papers."""

import numpy as np

from editsr_jax.causal.graphs import Mask


def random_graph(rng: np.random.Generator, count: int, degree: float, is_scale_free: bool) -> Mask:
    """About `degree` edges for each variable. Causes have lower numbers than their effects."""
    graph = np.zeros((count, count), bool)
    if is_scale_free:  # Each newcomer drives older variables, and prefers those with many causes.
        for cause in reversed(range(count - 1)):
            appeal, size = 1.0 + graph[cause + 1 :].sum(axis=1), count - cause - 1
            effects = rng.choice(size, min(round(degree), size), False, appeal / appeal.sum())
            graph[cause + 1 + effects, cause] = True
    else:
        pairs = np.transpose(np.tril_indices(count, -1))
        graph[*rng.permutation(pairs)[: round(degree * count)].T] = True
    return graph


def linear_data(
    rng: np.random.Generator,
    graph: Mask,
    noise: np.ndarray,
    weights: tuple[float, float] = (0.5, 2),
) -> np.ndarray:
    effects = graph * rng.uniform(*weights, graph.shape) * rng.choice([-1, 1], graph.shape)
    return noise @ np.linalg.inv(np.eye(len(graph)) - effects).T


def shuffled(rng: np.random.Generator, X: np.ndarray, graph: Mask) -> tuple[np.ndarray, Mask]:
    columns = rng.permutation(len(graph))
    return X[:, columns], graph[np.ix_(columns, columns)]
