"""The compiled scores and moves, and the graph algebra, against slow and obvious versions."""

from functools import cache, partial
from itertools import combinations, permutations

import jax
import numpy as np
import pytest
from scipy.stats import multivariate_normal

from editsr_jax.causal.cues import cues, observe, sweep
from editsr_jax.causal.gaussian_process import marginal_cost
from editsr_jax.causal.graphs import ancestors, equivalence_class, no_edges
from editsr_jax.causal.local_search import cost_of, fitted, graph_of, linear_problem, polish
from editsr_jax.causal.policy import initial_policy, load_policy
from editsr_jax.causal.regression import shape_credit
from editsr_jax.causal.reinforcement import DISCOUNT, policy_orders, returns_of
from editsr_jax.causal.simulation import linear_data, random_graph, shuffled
from editsr_jax.causal.units import standardise

pytestmark = pytest.mark.usefixtures("float64")
untrained = cache(partial(initial_policy, seed=0))


def linear_table(seed, count, degree=2, rows=500, edges=None):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, count, degree, is_scale_free=seed % 2)
    X, graph = shuffled(rng, linear_data(rng, graph, rng.standard_normal((rows, count))), graph)
    Z = standardise(X)
    return rng, Z, graph, linear_problem(X, Z, edges or no_edges(count), is_equal=False)[0]


def plain_cost(Z, problem, target, parents):
    inputs = Z[:, sorted(parents)]
    residual = Z[:, target] - inputs @ np.linalg.lstsq(inputs, Z[:, target])[0]
    return len(Z) / 2 * np.log(np.mean(residual**2)) + problem.penalty * len(parents)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_polished", [False, True])
def test_each_regression_is_a_least_squares_fit_that_no_toggle_improves(seed, is_polished):
    rng, Z, _, problem = linear_table(seed, 11)
    state = fitted(problem, rng.permutation(11))
    state = polish(problem, state, rng) if is_polished else state
    places = np.asarray(state.places)
    assert sorted(places) == list(range(16)) and list(places[11:]) == list(range(11, 16))
    for target, row in enumerate(graph_of(problem, state)):
        parents, earlier = {*np.flatnonzero(row)}, {*np.flatnonzero(places < places[target])}
        cost = plain_cost(Z, problem, target, parents)
        assert parents <= earlier and state.fits.cost[target] == pytest.approx(cost, abs=1e-3)
        assert all(plain_cost(Z, problem, target, parents ^ {j}) > cost - 1e-3 for j in earlier)


@pytest.mark.parametrize("seed", range(5))
def test_polishing_finds_the_best_of_all_orders_of_four(seed):
    rng, _, _, problem = linear_table(seed, 4, degree=1)
    best = min(cost_of(fitted(problem, np.array(places))) for places in permutations(range(4)))
    assert cost_of(polish(problem, fitted(problem, rng.permutation(4)), rng)) < best + 0.1


def colliders(dag):
    pairs = [
        (v, a, b) for v, row in enumerate(dag) for a, b in combinations(np.flatnonzero(row), 2)
    ]
    return {(v, a, b) for v, a, b in pairs if not (dag[a, b] or dag[b, a])}


@pytest.mark.parametrize("seed", range(60))
def test_the_equivalence_class_is_the_union_of_the_equivalent_graphs(seed):
    rng = np.random.default_rng(seed)
    dag = random_graph(rng, 5, rng.uniform(0.8, 1.9), is_scale_free=False)
    settled = dag & (rng.random(dag.shape) < 0.25 * (seed % 2))
    turned = [(dag | dag.T) & np.greater.outer(p, p) for p in permutations(range(5))]
    alike = [g for g in turned if colliders(g) == colliders(dag) and np.all(g >= settled)]
    np.testing.assert_array_equal(equivalence_class(dag, settled), np.any(alike, axis=0))


def test_ancestors_reach_along_a_chain():
    np.testing.assert_array_equal(ancestors(np.eye(9, k=-1, dtype=bool)), np.tri(9, k=-1))


@pytest.mark.parametrize("tuning", [(0, 0), (2, -6)])
def test_the_gaussian_process_cost_is_the_marginal_likelihood(tuning):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((40, 2)), rng.standard_normal(40)
    kernel = np.exp(-((X[:, None] - X) ** 2).sum(-1) / 2 / 2 ** tuning[0]) + 0.15 * X @ X.T
    kernel += 2.5 ** tuning[1] * np.eye(40)
    scale = y @ np.linalg.solve(kernel, y) / 40
    expected = -multivariate_normal(cov=scale * kernel).logpdf(y) - 20 * np.log(2 * np.pi * np.e)
    assert marginal_cost(X, y, tuning)[0] == pytest.approx(expected, abs=1e-3)


def test_only_noise_that_is_not_gaussian_earns_credit():
    rng = np.random.default_rng(0)
    assert np.mean([shape_credit(rng.standard_normal(1000)) > 0 for _ in range(300)]) < 0.03
    entropy_gap = np.log(2 * np.pi * np.e / 12) / 2
    assert 0.7 < shape_credit(rng.random(5000)) / 5000 / entropy_gap < 1


def test_sweeping_regresses_and_the_cues_follow_the_columns():
    _, Z, _, problem = linear_table(0, 6)
    scene, is_placed = observe(problem)[1], np.isin(np.arange(16), [1, 4])
    swept = sweep(sweep(jax.numpy.asarray(scene.correlation), 4), 1)
    weights = np.linalg.lstsq(Z[:, [1, 4]], Z[:, 2])[0]
    np.testing.assert_allclose(np.asarray(swept)[[1, 4], 2], weights, atol=1e-6)

    mirrored = observe(linear_problem(Z[:, ::-1], Z[:, ::-1], no_edges(6), False)[0])[1]
    other = sweep(sweep(jax.numpy.asarray(mirrored.correlation), 4), 1)
    seen = np.asarray(jax.jit(cues)(scene, swept, is_placed))[:6]
    np.testing.assert_allclose(seen[::-1], jax.jit(cues)(mirrored, other, is_placed)[:6], atol=1e-4)


def test_dense_returns_are_discounted_and_episodic_ones_are_the_total():
    rewards = np.array([[1.0, 2.0, 4.0]])
    dense = [1 + 2 * DISCOUNT + 4 * DISCOUNT**2, 2 + 4 * DISCOUNT, 4]
    np.testing.assert_allclose(returns_of(rewards, "dense")[0], dense)
    np.testing.assert_allclose(returns_of(rewards, "episodic")[0], [7, 7, 7])


@pytest.mark.parametrize("reward", ["dense", "episodic"])
def test_an_untrained_policy_learns_and_the_shipped_one_needs_no_learning(reward):
    rng, _, _, problem = linear_table(2, 16, degree=3, rows=2000)
    config, shipped = load_policy()
    by_chance = min(cost_of(fitted(problem, rng.permutation(16))) for _ in range(640))
    learning = policy_orders(problem, config, untrained(config), reward, rng)
    costs = [cost_of(next(learning)) for _ in range(100)]
    assert np.mean(costs[-10:]) < by_chance < np.mean(costs[:3])
    assert cost_of(next(policy_orders(problem, config, shipped, reward, rng))) < by_chance


def test_the_policy_puts_known_causes_first():
    edges = no_edges(8)
    edges.known[[0, 1, 2], [1, 2, 7]] = True
    rng, _, _, problem = linear_table(0, 8, edges=edges)
    places = np.asarray(next(policy_orders(problem, *load_policy(), "dense", rng)).places)
    assert places[7] < places[2] < places[1] < places[0]
