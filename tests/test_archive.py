import pytest

from editsr_jax.search import archive
from editsr_jax.search.archive import Archive
from editsr_jax.search.objective import Candidate
from editsr_jax.trees.node import leaf


def candidate(exponent, loss, size, coefficient=1.0):
    return Candidate(leaf(coefficient, [float(exponent)]), loss, size, 1)


def filled(*candidates):
    result = Archive()
    for item in candidates:
        result.add(item)
    return result


def test_one_shape_keeps_its_best_fit():
    better = candidate(1, 0.01, 5, coefficient=2.0)
    assert filled(candidate(1, 0.1, 5), better, candidate(1, 0.05, 5)).candidates == [better]


def test_one_function_keeps_its_smallest_spelling():
    smaller = candidate(2, 0.01, 6)
    assert filled(candidate(1, 0.01, 9), smaller, candidate(3, 0.01, 7)).candidates == [smaller]


def test_the_front_ends_at_the_smallest_exact_formula():
    rough, exact = candidate(1, 0.1, 3), candidate(3, 1e-28, 9)
    front = filled(rough, candidate(2, 0.2, 5), exact, candidate(4, 1e-31, 12)).front()
    assert front == [rough, exact]


def test_visits_favour_the_best_within_the_cap_but_reach_the_others():
    kept = filled(candidate(1, 1e-9, 5), candidate(2, 0.1, 5), candidate(3, 1e-15, 40))
    visits = [kept.visit(10, 1.0)[0].powers[0] for _ in range(20)]
    assert visits.count(1) > visits.count(2) > visits.count(3) == 0


def test_a_full_archive_forgets_its_worst(monkeypatch):
    monkeypatch.setattr(archive, "_CAPACITY", 10)
    kept = filled(*(candidate(k, 0.001 * k, 5) for k in range(1, 40)))
    assert len(kept.candidates) <= 10
    assert [c.loss for c in kept.best(2)] == pytest.approx([0.001, 0.002])
